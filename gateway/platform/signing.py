"""The platform's two ways to authenticate a request."""

import hashlib
import secrets
import time

import orjson

from gateway.settings import PlatformSettings
from policies.classification import Fields
from policies.fields import BLANK


def signature(fields: Fields, secret_key: str) -> str:
    """Sign `fields`, which include `appKey`, `timestamp` and `nonce`. Values are written as Java prints them."""
    texts = {name: _java_text(value) for name, value in {**fields, "secretKey": secret_key}.items()}
    signed = "&".join(f"{name}={text}" for name, text in sorted(texts.items()) if text.strip(BLANK))
    return hashlib.md5(signed.encode(), usedforsecurity=False).hexdigest().upper()


def _java_text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def request_body(fields: Fields, settings: PlatformSettings) -> tuple[bytes, tuple[str, ...]]:
    """The body of one attempt, and its signature and nonce if it has them.

    The platform refuses a nonce that it has seen, so each attempt is signed afresh.
    """
    if not settings.app_key or not settings.secret_key:
        return orjson.dumps(fields), ()
    nonce = secrets.token_hex(16)
    stamped = {
        **fields,
        "appKey": settings.app_key.get_secret_value(),
        "timestamp": str(time.time_ns() // 1_000_000),
        "nonce": nonce,
    }
    sign = signature(stamped, settings.secret_key.get_secret_value())
    return orjson.dumps({**stamped, "sign": sign}), (sign, nonce)
