"""What the gateway and a receiver must agree on: how a delivery is sealed and signed, and why one is refused."""

from typing import Literal, get_args

ALGORITHM, ENCRYPTION = "ECDH-ES+A256KW", "A256GCM"
CONTENT_TYPE = "application/jose+json"
SIGNATURE_PREFIX, SIGNING_KEY_PREFIX = "v1a,", "whpk_"

Reason = Literal["signature", "skew", "no_wrap", "unwrap", "aead", "parse"]
REASONS: dict[str, Reason] = {reason: reason for reason in get_args(Reason)}
REFUSAL_HEADER = "Webhook-Refusal"
"""In a receiver's answer: its `Reason`."""

IS_PRIVATE = (
    'is a private key, which must stay with the receiver. Make a new pair, and give its JWK without "d"'
)


def context(webhook_id: str, event_id: str, key_id: str) -> bytes:
    """A JWE's `aad`, so that it cannot pass for another webhook's, event's or key's."""
    if not (webhook_id and event_id and key_id) or "." in webhook_id + event_id:
        raise ValueError("sealing and opening need the ids of the webhook, the event and the key")
    return f"{webhook_id}.{event_id}.{key_id}".encode()


def signed_content(event_id: str, sent_at: int, body: bytes) -> bytes:
    """What `v1a` signs: https://github.com/standard-webhooks/standard-webhooks, "Signature scheme"."""
    return f"{event_id}.{sent_at}.".encode() + body
