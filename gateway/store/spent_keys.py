"""What is kept of an `Idempotency-Key` when its entry is removed: 8 bytes of a hash, for ever."""

import hashlib

import orjson


def digest_of(caller: str, key: str) -> int:
    """The number that stands for a caller's key. It is part of the ledger's format."""
    return int.from_bytes(hashlib.sha256(orjson.dumps([caller, key])).digest()[:8], signed=True)
