"""The platform's two credential checks: a token in a header, or an MD5 signature in the body."""

import hashlib
from collections import deque
from typing import Any

from .options import Options

CREDENTIAL_FIELDS = frozenset({"appKey", "timestamp", "nonce", "sign", "secretKey"})
REMEMBERED_NONCES = 500_000

# Hutool's blank characters, which differ from those of `str.isspace`.
_BLANK = "".join(map(chr, [0, *range(0x09, 0x0E), *range(0x1C, 0x21), *range(0x2000, 0x200B)]))
_BLANK += "\u00a0\u1680\u2028\u2029\u202a\u202f\u205f\u3000\ufeff"


def is_blank(text: str) -> bool:
    return not text.strip(_BLANK)


def _java_text(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list):
        return f"[{', '.join(map(_java_text, value))}]"
    return str(value)


def _signature(body: dict[str, Any], secret_key: str) -> str:
    signed = body | {"secretKey": secret_key, "sign": None}
    texts = {key: _java_text(value) for key, value in signed.items() if value is not None}
    joined = "&".join(f"{key}={texts[key]}" for key in sorted(texts) if not is_blank(texts[key]))
    return hashlib.md5(joined.encode(errors="replace"), usedforsecurity=False).hexdigest().upper()


class Credentials:
    """Checks each call, and remembers the nonces that it has accepted."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._nonces: set[str] = set()
        self._oldest_first: deque[str] = deque()

    def objection(self, token: str | None, body: dict[str, Any]) -> str | None:
        """Why the call is not let in, or None if it is."""
        options = self._options
        if token is not None:
            return None if token == options.access_token else "wrong access token"
        if any(body.get(name) is None for name in ("appKey", "timestamp", "nonce", "sign")):
            return "no credentials"
        if body["appKey"] != options.app_key or options.secret_key is None:
            return "unknown app key"
        if body["sign"] != _signature(body, options.secret_key):
            return "wrong signature"
        timestamp, nonce = str(body["timestamp"]), str(body["nonce"])
        now = options.clock() + options.clock_offset_seconds
        if not timestamp.isdecimal() or abs(float(timestamp) / 1000 - now) > options.max_skew_seconds:
            return "timestamp out of range"
        if nonce in self._nonces:
            return "nonce already used"
        self._nonces.add(nonce)
        self._oldest_first.append(nonce)
        if len(self._oldest_first) > REMEMBERED_NONCES:
            self._nonces.remove(self._oldest_first.popleft())
        return None
