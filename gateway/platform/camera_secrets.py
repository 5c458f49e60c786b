"""Removing camera passwords, and logins inside stream URLs, from a reply."""

import re
from typing import Any
from urllib.parse import unquote

import orjson

# A token can go by any name, so only query parameters that are known to choose a stream are kept.
_STREAM_CHOICE = re.compile(
    r"(?i)(channel|subtype|stream|streamtype|profile|transportmode|unicast|proto)=\w*"
)
_LOGIN_IN_PATH = re.compile(r"(?i)(user(name)?|pass(word|wd)?|pwd|token|auth|secret|key|sign)=")


def without_camera_secrets(body: bytes) -> bytes:
    """`body` itself where it holds none."""
    reply = orjson.loads(body)
    cleaned = _clean(reply)
    return body if cleaned == reply else orjson.dumps(cleaned)


def _clean(value: Any) -> Any:
    if isinstance(value, list):
        return [_clean(item) for item in value]
    if not isinstance(value, dict):
        return value
    record = {name: _clean(item) for name, item in value.items() if not (item and "password" in name.lower())}
    for name, item in record.items():
        if isinstance(item, str) and (name == "streamUrl" or "://" in item):
            record[name] = _public_url(item, str(value.get("password") or ""))
    return record


def _public_url(url: str, password: str) -> str | None:
    """Passwords are often not escaped and may hold any character, so a login runs to the last `@`."""
    scheme, slashes, rest = url.partition("://") if "://" in url else ("", "", url)
    login, _, rest = rest.rpartition("@")
    if "?" in login and "=" in login:  # That `@` may be inside a query's password, with the host before it.
        return None
    address, _, query = rest.partition("#")[0].partition("?")
    path = unquote(address.partition("/")[2])
    if _LOGIN_IN_PATH.search(path) or (password and password in path):
        return None
    kept = "&".join(pair for pair in query.split("&") if _STREAM_CHOICE.fullmatch(pair))
    return f"{scheme}{slashes}{address}{'?' if kept else ''}{kept}"
