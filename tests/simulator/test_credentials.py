import pytest

from gateway.simulator import Options

SIGNED = {"appKey": "app", "timestamp": "1000", "nonce": "nonce"}
BLANK = "092E362BD812EDEDE5886DF91A24A27E"


@pytest.fixture(autouse=True)
def keys(sim):
    sim.options.app_key, sim.options.secret_key = "app", "synthetic-key"


@pytest.mark.parametrize(
    ("fields", "sign"),
    [
        *(({"dogName": blank}, BLANK) for blank in ["", " \t\r\n", *"\u00a0\u202f\u3000\ufeff\u202a\0"]),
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
async def test_a_known_signature_is_accepted_once(api, sim, fields, sign):
    for _ in range(2):
        await api.envelope("time", {}, **fields, **SIGNED, sign=sign)
    assert [arrival.refusal for arrival in sim.log] == [None, "nonce already used"]
    assert sim.log[0].fields == fields


@pytest.mark.parametrize(
    ("headers", "fields", "reason"),
    [
        ({}, {}, "no credentials"),
        ({"X-Access-Token": "other"}, {}, "wrong access token"),
        ({}, SIGNED | {"sign": BLANK}, "wrong signature"),
        ({}, SIGNED | {"sign": BLANK, "appKey": "other"}, "unknown app key"),
    ],
)
@pytest.mark.parametrize(("switch", "status"), [("http_401", 401), ("envelope", 200)])
async def test_a_bad_credential_does_nothing(api, sim, headers, fields, reason, switch, status):
    sim.options.bad_credential = switch
    async with api.post("issue", headers, taskCode="TM-001", **fields) as response:
        assert (response.status, (await response.json())["success"]) == (status, False)
    assert (sim.log[0].acted, sim.log[0].refusal, sim.patrols("TM-001")) == (False, reason, [])


async def test_an_old_timestamp_is_refused_when_skew_is_limited(api, sim):
    sim.options.max_skew_seconds = 300
    assert (await api.envelope("time", {}, **SIGNED, sign=BLANK))["msg"] == "timestamp out of range"


def test_options_do_not_print_secrets():
    assert "sim-secret" not in repr(Options())
