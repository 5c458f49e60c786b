"""A sealed webhook's key as people paste it, and the context that an event is sealed in."""

import base64
import json

import pytest
from jwcrypto.common import base64url_decode, base64url_encode

from policies.jwks import private_key, public_half, public_jwk
from policies.sealing import context
from tests.events.sealed import new_key, public

X = "3p7bfXt9wbTTW2HC7OQ1Nz-DQ8hbeGdNrfx-FG-IK08"
KEY = {"kty": "OKP", "crv": "X25519", "x": X}
TEXT = json.dumps(KEY, indent=2)
EC = public(new_key("P-256"))
ORDER_8 = bytes.fromhex("e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800")
LOW_ORDER = [bytes(32), (1).to_bytes(32, "little"), ORDER_8, (2**255 - 19).to_bytes(32, "little")]


@pytest.mark.parametrize(
    "pasted",
    [
        TEXT,
        f"\ufeff {TEXT}\r\n",
        f"'{TEXT}'",
        TEXT.encode("utf-16"),
        {"keys": [KEY]},
        KEY | {"key_ops": [], "ext": True},  # From a browser.
        KEY | {"use": "enc", "alg": "ECDH-ES+A256KW", "kid": "", "d": None, "comment": "planted"},
        KEY | {"x": base64.b64encode(base64url_decode(X)).decode()},
    ],
)
def test_every_spelling_of_a_key_gives_the_same(pasted):
    assert public_jwk(pasted) == public_jwk(KEY)


@pytest.mark.parametrize("curve", ["X25519", "P-256", "P-384", "P-521"])
@pytest.mark.parametrize("named", [{}, {"kid": "东站 2026.1"}])
def test_both_halves_have_one_id_which_is_the_thumbprint_unless_it_is_given(curve, named):
    key = new_key(curve, **named)
    wanted = {"kid": key.thumbprint()} | public(key)
    assert public_jwk(public(key)) == public_half(private_key(key.export_private())) == wanted


def test_a_number_with_javas_sign_byte_is_the_same_number():
    assert public_jwk(EC | {"x": base64url_encode(b"\0" + base64url_decode(EC["x"]))}) == public_jwk(EC)


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        (KEY | {"d": "planted"}, "is a private key"),
        (json.dumps({"keys": [EC | {"d": "planted"}]}), "is a private key"),
        ({"kty": "RSA", "n": "AQAB", "e": "AQAB", "d": "planted"}, "is a private key"),
        ({"kty": "oct", "k": "planted"}, "is a private key"),
        ("-----BEGIN PRIVATE KEY-----\nplanted", "is PEM"),
        ("{'d': 'planted'}", "is not JSON"),
        ("", "is not JSON"),
        ("[" * 10_000, "is not JSON"),
        ("planted" * 3000, "at most 16384"),
        *((wrong, "must be a JWK") for wrong in ({}, [], 1, False, "null", {"x": X})),
        ({"keys": [KEY, EC]}, "set of 2 keys"),
        ({"kty": "RSA", "n": "AQAB", "e": "AQAB"}, "OKP key on X25519"),
        *((KEY | {"crv": curve}, "OKP key on X25519") for curve in ("P-256", "X448", "planted", [])),
        (EC | {"crv": "secp256k1"}, "OKP key on X25519"),
        (KEY | {"crv": "Ed25519"}, "for signatures"),
        (EC | {"use": "sig"}, "for signatures"),
        (EC | {"key_ops": ["verify"]}, "for signatures"),
        (EC | {"alg": "ES256"}, "another algorithm"),
        *((KEY | {"kid": kid}, "printable") for kid in (1, "a\nb", "planted" * 30)),
        *((KEY | {"x": x}, "not a usable point") for x in (X[:-4], "", None, 1, "钥" * 43)),
        *((KEY | {"x": base64url_encode(x)}, "not a usable point") for x in LOW_ORDER),
        *((EC | {"y": y}, "not a usable point") for y in (EC["x"], "", None)),
    ],
    ids=lambda _: "",
)
def test_a_refusal_names_its_cause_and_quotes_nothing(pasted, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        public_jwk(pasted)
    assert "planted" not in str(refusal.value)


@pytest.mark.parametrize("ids", [("", "e", "k"), ("w", "", "k"), ("w", "e", ""), ("w.e", "e", "k")])
def test_a_context_needs_all_three_ids(ids):
    with pytest.raises(ValueError, match="need the ids"):
        context(*ids)
