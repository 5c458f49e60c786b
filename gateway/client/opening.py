"""Checking and opening a sealed delivery. Its libraries are slow to import, so only a sealed receiver does."""

import base64
import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap
from joserfc import jwe
from joserfc.errors import JoseError
from joserfc.util import urlsafe_b64encode

from gateway.client.event import MAX_SEALED_BYTES
from policies import jwks, sealing
from policies.pasted import unquoted
from policies.sealing import Reason

_MOST_SIGNATURES = 16
"""More than a rotation leaves. Each costs a pass over the body, and anyone can send them."""
_CAUSES: dict[type, Reason] = {InvalidUnwrap: "unwrap", InvalidTag: "aead"}
"""joserfc raises one error for both."""


class _Registry(jwe.JWERegistry):
    max_ciphertext_length = MAX_SEALED_BYTES


_REGISTRY = _Registry(algorithms=[sealing.ALGORITHM, sealing.ENCRYPTION])


class _Refused(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Opener:
    """One webhook's signing keys and private keys. The first private key is the present one."""

    def __init__(self, signing_keys: Sequence[str], private_keys: Sequence[object], webhook_id: str) -> None:
        self._verifiers = [_verifier(each) for each in signing_keys]
        self._webhook_id = webhook_id
        try:
            keys = [jwks.private_key(each) for each in private_keys]
        except ValueError as error:
            raise ValueError(f"private_key {error}") from None
        if not keys or len({key.kid for key in keys}) < len({key.thumbprint() for key in keys}):
            raise ValueError("private_key must be one key, or several that each have a kid of their own")
        self._keys = {name: key for key in keys for name in (key.thumbprint(), key.kid)}
        self.public_key = jwks.public_half(keys[0])

    def is_signed(self, event_id: str, sent_at: int, body: bytes, signatures: Sequence[str]) -> bool:
        content = sealing.signed_content(event_id, sent_at, body)
        ours = [each for each in signatures if each.startswith(sealing.SIGNATURE_PREFIX)]
        for signature in ours[:_MOST_SIGNATURES]:
            for verifier in self._verifiers:
                with contextlib.suppress(InvalidSignature, ValueError):
                    verifier.verify(
                        base64.b64decode(signature.removeprefix(sealing.SIGNATURE_PREFIX)), content
                    )
                    return True
        return False

    def open(self, event_id: str, body: bytes) -> bytes | Reason:
        """The event in a body whose signature is good."""
        try:
            message = json.loads(body)
            opened = jwe.decrypt_json(
                message,
                lambda to: self._key_for(to.headers(), message.get("aad"), event_id),
                registry=_REGISTRY,
            )
        except _Refused as refused:
            return refused.reason
        except (JoseError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            return _CAUSES.get(type(error.__cause__), "parse")
        return opened.plaintext or "parse"

    def _key_for(self, header: Mapping[str, Any], aad: object, event_id: str) -> jwks.AgreementKey:
        """The context comes before the key, so that a receiver never publishes its key to another's webhook."""
        if (header["alg"], header["enc"]) != (sealing.ALGORITHM, sealing.ENCRYPTION) or "zip" in header:
            raise _Refused("parse")
        if aad != urlsafe_b64encode(sealing.context(self._webhook_id, event_id, header["kid"])).decode():
            raise _Refused("aead")
        if (key := self._keys.get(header["kid"])) is None:
            raise _Refused("no_wrap")
        if header["epk"]["crv"] != key.curve_name:
            raise _Refused("unwrap")
        return key


def _verifier(signing_key: str) -> Ed25519PublicKey:
    before, _, encoded = unquoted(signing_key).partition(sealing.SIGNING_KEY_PREFIX)
    with contextlib.suppress(ValueError):
        if not before:
            return Ed25519PublicKey.from_public_bytes(base64.b64decode(encoded))
    raise ValueError("With a private_key, give the webhook's whole signingKey, which starts with whpk_")
