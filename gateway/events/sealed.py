"""Delivers events that only the receiver can read: each is a JWE (RFC 7516), signed with Ed25519."""

import asyncio
import base64
from collections.abc import Mapping

import orjson
from joserfc import jwe

from gateway.events.keys import Key
from gateway.events.standard import StandardCourier
from policies import jwks, sealing
from policies.webhooks import Webhook

_LARGE = 64 * 1024
"""Bytes above which a thread seals an event, so that no stop waits for it."""
_REGISTRY = jwe.JWERegistry(algorithms=[sealing.ALGORITHM, sealing.ENCRYPTION])


class SealedCourier(StandardCourier):
    """Seals each try afresh, so the events that wait are for whichever key the webhook has by then."""

    async def _wrapped(
        self, key: Key, event_id: str, sent_at: int, event: bytes
    ) -> tuple[bytes, dict[str, str]]:
        hook, now = self.hook, self._depot.clock.now()

        def wrap() -> tuple[bytes, dict[str, str]]:
            body = seal(event, hook, event_id)
            content = sealing.signed_content(event_id, sent_at, body)
            signatures = (key.signer(secret_id).sign(content) for secret_id in hook.signing(now))
            listed = " ".join(
                sealing.SIGNATURE_PREFIX + base64.b64encode(each).decode() for each in signatures
            )
            return body, {"webhook-signature": listed, "Content-Type": sealing.CONTENT_TYPE}

        return await asyncio.to_thread(wrap) if len(event) > _LARGE else wrap()


def seal(event: bytes, hook: Webhook, event_id: str) -> bytes:
    """The JWE in flattened JSON form."""
    jwk: Mapping[str, str] = hook.public_key or {}
    aad = sealing.context(hook.id, event_id, jwk.get("kid", ""))
    protected = {"alg": sealing.ALGORITHM, "enc": sealing.ENCRYPTION}
    message = jwe.FlattenedJSONEncryption(protected, event, aad=aad)
    message.add_recipient(key=jwks.imported(jwk))  # joserfc puts its `kid` in the recipient's header.
    return orjson.dumps(jwe.encrypt_json(message, None, registry=_REGISTRY))
