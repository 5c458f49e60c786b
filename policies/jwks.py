"""A sealed webhook's key, from a JWK (RFC 7517) as people paste it. No message quotes any part of it."""

import json
from collections.abc import Mapping
from typing import Any

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from joserfc.errors import JoseError
from joserfc.jwk import ECKey, OKPKey

from policies.pasted import unquoted
from policies.sealing import ALGORITHM, IS_PRIVATE

AgreementKey = ECKey | OKPKey

_TYPES: dict[str, type[AgreementKey]] = {"X25519": OKPKey, "P-256": ECKey, "P-384": ECKey, "P-521": ECKey}
_LONGEST_TEXT, _LONGEST_ID = 16 * 1024, 64
_NO_JWK = 'must be a JWK: a JSON object such as {"kty": "OKP", "crv": "X25519", "x": "..."}'
_FOR_SIGNING = "is a key for signatures. Make one for encryption, on the curve X25519"
_URL_SAFE = str.maketrans("+/", "-_", "= \t\r\n")
_PROBE = X25519PrivateKey.from_private_bytes(bytes(32))
"""Any private key shows a point of low order, with which every secret would be zero."""


def public_jwk(given: object) -> dict[str, str]:
    """A public key in its one spelling, with a `kid`. Raises `ValueError` for anything else."""
    jwk = _jwk_in(given)
    if jwk.keys() & {"d", "k"}:
        raise ValueError(IS_PRIVATE)
    return public_half(_key_of(jwk))


def private_key(given: object) -> AgreementKey:
    """Raises `ValueError` unless it is a private key that can open a delivery."""
    key = _key_of(_jwk_in(given))
    if not key.is_private:
        raise ValueError('is a public key: it has no "d"')
    return key


def public_half(key: AgreementKey) -> dict[str, str]:
    return {name: str(value) for name, value in key.as_dict(private=False).items()}


def imported(jwk: Mapping[str, str]) -> AgreementKey:
    """The key of a JWK that has been checked."""
    return _TYPES[jwk["crv"]].import_key(dict(jwk))


def _jwk_in(given: object) -> Mapping[str, Any]:
    """It may be JSON text, and the only key of a set."""
    if isinstance(given, bytes):
        given = given.decode(json.detect_encoding(given), errors="replace")
    if isinstance(given, str):
        given = _parsed(given)
    if isinstance(given, Mapping) and isinstance(keys := given.get("keys"), list):
        if len(keys) != 1:
            raise ValueError(f"is a set of {len(keys)} keys; give one")
        given = keys[0]
    if not isinstance(given, Mapping):
        raise ValueError(_NO_JWK)
    return {name: value for name, value in given.items() if value is not None}


def _parsed(text: str) -> object:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"must be at most {_LONGEST_TEXT} characters")
    if "-----BEGIN" in text:
        raise ValueError(f"is PEM, but {_NO_JWK}")
    try:
        return json.loads(unquoted(text))
    except (ValueError, RecursionError):
        raise ValueError(f"is not JSON, but {_NO_JWK}") from None


def _key_of(jwk: Mapping[str, Any]) -> AgreementKey:
    """Only its numbers and its id are kept. Without a `kid`, the id is its thumbprint (RFC 7638)."""
    kind, kid = _kind_of(jwk), jwk.get("kid", "")
    if not (isinstance(kid, str) and kid.isprintable() and len(kid) <= _LONGEST_ID):
        raise ValueError(f"must have no kid, or one of at most {_LONGEST_ID} printable characters")
    numbers = {
        name: jwk[name].translate(_URL_SAFE) for name in ("x", "y", "d") if isinstance(jwk.get(name), str)
    }
    try:
        raw: Any = imported({"kty": kind.key_type, "crv": jwk["crv"], **numbers}).raw_value
        if isinstance(raw, X25519PublicKey):
            _PROBE.exchange(raw)
    except (JoseError, ValueError):
        raise ValueError(f"is not a usable point of the curve {jwk['crv']}. Copy it again, whole") from None
    key = kind.import_key(raw, {"kid": kid} if kid else None)
    key.ensure_kid()
    return key


def _kind_of(jwk: Mapping[str, Any]) -> type[AgreementKey]:
    curve, uses = str(jwk.get("crv")), jwk.get("key_ops")
    if "kty" not in jwk:
        raise ValueError(_NO_JWK)
    signs = isinstance(uses, list) and ("sign" in uses or "verify" in uses)
    if signs or jwk.get("use") == "sig" or curve in ("Ed25519", "Ed448"):
        raise ValueError(_FOR_SIGNING)
    if curve not in _TYPES or jwk["kty"] != _TYPES[curve].key_type:
        raise ValueError("must be an OKP key on X25519, or an EC key on P-256, P-384 or P-521")
    if jwk.get("alg", ALGORITHM) != ALGORITHM:
        raise ValueError(f"is for another algorithm: its alg must be {ALGORITHM}, or left out")
    return _TYPES[curve]
