"""Which spellings of a credential are masked, and which data is left alone."""

import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.masking import Mask

SPELLINGS = {
    "plain": str,
    "JSON": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "JSON twice": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "every character escaped": lambda text: "".join(f"\\u{ord(char):04X}" for char in text),
    "percent": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "percent twice": lambda text: quote(quote(text, safe="")),
    "every byte in percent": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "HTML": html.escape,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("secret", ["0f8a7c6e5d4b3a29", "aB3/x+Y9==", 'a "b" \\c&\'%1', "密钥-口令-很长"])
@pytest.mark.parametrize("ascii_only", [True, False])
def test_each_spelling_is_masked_in_names_and_values(secret, spelling, ascii_only):
    text = f"t={SPELLINGS[spelling](secret)};"
    body = json.dumps({"data": [{text: text}]}, ensure_ascii=ascii_only).encode()
    assert json.loads(Mask([secret]).json(body)) == {"data": [{"t=<redacted>;": "t=<redacted>;"}]}


def test_all_else_stays_byte_for_byte():
    body = b'{ "a": 45.00, "b": 123456789012345678901234567890, "c": "\\u4e2d\\/", "d": "%s" }'
    assert Mask(["the-token"]).json(body % b"\\u0074he-token") == body % b"<redacted>"
    assert Mask(["the-token"]).json(body) is body


def test_a_credential_that_is_quoted_as_a_number_becomes_a_string():
    assert Mask(["1234567890123456"]).json(b"[1234567890123456]") == b'["<redacted>"]'
    assert Mask(["42"]).json(b'{"appKey": 42, "total": 42}') == b'{"appKey": "<redacted>", "total": 42}'


def test_a_credential_that_holds_the_other_is_masked_whole():
    assert Mask(["site-key", "site-key-9f8e"]).text("site-key-9f8e") == "<redacted>"


@pytest.mark.parametrize(
    ("secret", "failed", "given", "masked"),
    [
        ("1", True, {"code": 1, "msg": "1 run of TM-001", "data": "1"}, None),
        ("1", True, {"msg": "appKey=1&n=1, token: 12"}, {"msg": "appKey=<redacted>&n=1, token: 12"}),
        ("1", False, {"data": {"X-Access-Token": "1"}}, {"data": {"X-Access-Token": "<redacted>"}}),
        ("1", False, {"data": '{"appKey":"1"}'}, {"data": '{"appKey":"<redacted>"}'}),
        ("admin", False, {"msg": "OK", "data": {"admin": "admin", "url": "rtsp://admin:x@h"}}, None),
        ("admin", False, {"msg": "令牌admin无效 administrator"}, {"msg": "令牌<redacted>无效 administrator"}),
        ("admin", True, {"admin": ["who is admin?"]}, {"admin": ["who is <redacted>?"]}),
        ("false", True, {"success": "false"}, None),
        ("abc123", False, {"data": ["0abc123f", "abc123"]}, {"data": ["0abc123f", "<redacted>"]}),
    ],
)
def test_a_credential_that_could_be_data_is_masked_only_where_it_is_quoted(secret, failed, given, masked):
    body = json.dumps(given).encode()
    assert json.loads(Mask([secret]).json(body, failed=failed)) == (masked or given)


def test_a_signature_that_the_platform_expected_is_masked():
    body, digest = b'{"msg": "cannot assign %s; bad sign, expected %s", "expectedSign": "%s"}', b"AB12" * 8
    masked = Mask(["the-key"]).json(body % ((digest,) * 3), failed=True, stamps=["CD34" * 8])
    assert masked == body % (digest, b"<redacted>", b"<redacted>")


SOUP = st.text('a1"\\/%:, nu0', max_size=12)


@given(SOUP.filter(str.strip), SOUP, SOUP, st.booleans())
def test_json_stays_json(secret, before, after, failed):
    text = before + secret + after
    body = json.dumps({"msg": text, "token": text, "n": [1, 10.01, None]}).encode()
    assert json.loads(Mask([secret]).json(body, failed=failed))["n"] == [1, 10.01, None]
