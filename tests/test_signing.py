"""The vendor's known-answer vectors."""

import pytest

from gateway.platform.signing import signature

STAMP = {"appKey": "app", "timestamp": "1000", "nonce": "nonce"}
BLANKS = ["", " \t\r\n", "\u00a0", "\u202f", "\u3000", "\ufeff", "\u202a", "\u0000"]


@pytest.mark.parametrize(
    ("fields", "digest"),
    [
        *(({"dogName": blank}, "092E362BD812EDEDE5886DF91A24A27E") for blank in BLANKS),
        ({"dogName": "\u0001"}, "B4D68C86AA9AC2C5A96A8163305281D9"),
        ({"dogName": "A\u3000"}, "6CCE89CC24DEAC07113893E5C94AE5D7"),
        ({"dogCode": "001", "type": 2, "command": 4, "value": "0.6"}, "DFBA9588B834A143C5BBC38644FFEB18"),
        (
            {"dogName": "测试", "deviceMode": "X30", "pageNo": 1, "pageSize": 15},
            "3DF38E1CF3471BB0278E460F1733B5BB",
        ),
        ({"taskCodes": ["T001", "T002"]}, "3EF22A282FABAF4B866F4F6631D176AB"),
    ],
)
def test_known_answers(fields, digest):
    assert signature(fields | STAMP, "synthetic-key") == digest


def test_a_character_that_only_python_calls_blank_is_signed():
    assert signature({"dogName": "\u0085"} | STAMP, "synthetic-key") != signature(STAMP, "synthetic-key")
