"""Removing camera passwords, and logins inside stream URLs, from a reply."""

import re
from typing import Any
from urllib.parse import unquote

import orjson

from gateway.platform.errors import Unreadable
from gateway.platform.json_text import decoder, first_object

_LOGIN_IN_PATH = re.compile(r"(?i)(user(name)?|pass(word|wd)?|pwd|token|auth|secret|key|sign)=")
_SECRET_NAME = re.compile(
    r"(?i)pass|pwd|psw|psk|token|secret|auth|sig|key(?!_?frame)|cred|session|ticket|cookie|jwt|hash|hmac|nonce"
    r"|user|usr|login|account|verif|vcode|mima|access|^(.|pw|tk|sk|ak|sid|pin|otp|code)$"
)
_STREAM_NAME = re.compile(
    r"(?i)(channel|chn?|stream|camera|cam|device|dev|profile|track|app|vhost)[_-]?(id|no|name|code|type)?"
    r"|profile[_-]?token|id|w|h|width|height|bitrate|subtype|transportmode|unicast|proto|src|source|path|name|domain|(start|end)[_-]?time"
)
_STREAM_VALUE = re.compile(r"[\w .,:/+*-]*")
_WORD = r"[a-z]{3,12}[A-Z][a-z]{2,12}|[A-Z]?[a-z]{1,12}|[A-Z]{1,6}"
_PLAIN_PART = r"(?:[0-9]{1,5}(?:x[0-9]{1,5}|[A-Za-z]{1,4})?|(?:" + _WORD + r")(?:[0-9]{1,4}[a-z]?)?)"
_PLAIN_VALUE = re.compile(rf"(?:{_PLAIN_PART}(?:[_.,:/*-]{_PLAIN_PART}){{0,2}})?")
"""Up to three short words or numbers, such as `h264`, `1920x1080` or `rtp_over_tcp`: too plain for a token."""


class _Number(str):
    """A JSON number, which is written back as it was spelled."""


def without_camera_secrets(body: bytes) -> bytes:
    """`body` itself where it holds none."""
    has_changed = False

    def clean(members: list[tuple[str, Any]]) -> dict[str, Any]:
        """Every member is looked at, since a name may come twice."""
        nonlocal has_changed
        secret = [(name, item) for name, item in members if item and "password" in name.lower()]
        passwords = [item for _, item in secret if isinstance(item, str)]
        public = [
            (name, _public(name, item, passwords)) for name, item in members if (name, item) not in secret
        ]
        has_changed |= public != members
        return dict(public)

    reply, _ = first_object(body.decode(), decoder(integer=_Number, decimal=_Number, members=clean))
    if not has_changed:
        return body
    try:
        return orjson.dumps(
            reply, lambda number: orjson.Fragment(str(number)), orjson.OPT_PASSTHROUGH_SUBCLASS
        )
    except orjson.JSONEncodeError:
        raise Unreadable("The platform's list of cameras is nested too deeply.") from None


def _public(name: str, item: Any, passwords: list[str]) -> Any:
    is_url = type(item) is str and (name == "streamUrl" or "://" in item)
    return _public_url(item, passwords) if is_url else item


def _public_url(url: str, passwords: list[str]) -> str | None:
    """Passwords are often not escaped and may hold any character, so a login runs to the last `@`."""
    scheme, slashes, rest = url.partition("://") if "://" in url else ("", "", url)
    login, _, rest = rest.rpartition("@")
    if "?" in login and "=" in login:  # That `@` may be inside a query's password, with the host before it.
        return None
    address, _, query = rest.partition("#")[0].partition("?")
    path = unquote(address.partition("/")[2])
    if _LOGIN_IN_PATH.search(path) or any(password in path for password in passwords):
        return None
    kept = "&".join(pair for pair in query.split("&") if _is_public(pair, passwords))
    return f"{scheme}{slashes}{address}{'?' if kept else ''}{kept}"


def _is_public(parameter: str, passwords: list[str]) -> bool:
    """Whether a part of a query is no secret. A token can go by any name, so its value is judged too."""
    text = unquote(parameter)
    name, has_value, value = text.partition("=")
    # A password as short as `1` is bound to equal some channel's number.
    if any(password in form for password in passwords if len(password) > 3 for form in (parameter, text)):
        return False
    if _STREAM_NAME.fullmatch(name):
        return bool(_STREAM_VALUE.fullmatch(value))
    if not name or ":" in name or _SECRET_NAME.search(name) or (value if has_value else name) in passwords:
        return False
    return bool(_STREAM_VALUE.fullmatch(name) and _PLAIN_VALUE.fullmatch(value if has_value else name))
