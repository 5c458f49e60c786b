"""Reading the platform's `{success, code, msg, data}` replies."""

import re
from typing import Any

import orjson

from gateway.masking import REDACTED
from gateway.platform.errors import Unreadable
from policies.entry import Envelope
from policies.fields import MAX_CODE

_LABELLED_SECRET = re.compile(
    r"""(?i)(\w*(?:password|token|secret\w*|appKey|sign|authorization)["']?\s*[=:]\s*)"""
    r"""(?:"[^"]*"?|'[^']*'?|(?:Bearer\s+)?[^\s&;,}\]]+)"""
)
_URL_LOGIN = re.compile(r"(?<=://)\S*@")
_MAX_MESSAGE = 500


def parse(body: bytes) -> dict[str, Any]:
    """A body that ends with its connection can be cut short unnoticed, so every reply is parsed."""
    try:
        reply = orjson.loads(body)
    except orjson.JSONDecodeError:
        reply = None
    if not isinstance(reply, dict):
        raise Unreadable("The platform's reply is not a JSON object.")
    return reply


def said(reply: dict[str, Any]) -> bool | None:
    """Yes, no, or None where the envelope is incomplete or contradicts itself."""
    success, code = str(reply.get("success")).lower(), str(reply.get("code"))
    if success in ("true", "1") and code == "200":
        return True
    if success in ("false", "0") and code != "200":
        return False
    return None


def keepable(reply: dict[str, Any]) -> Envelope:
    """The part of a command's masked reply that the ledger may hold."""
    success = said(reply)
    if success is None:
        raise Unreadable("The platform's reply says neither success nor failure.")
    code, message, data = str(reply.get("code")), reply.get("msg"), reply.get("data")
    text = str(data).strip() if success and type(data) in (str, int) else ""
    is_code = text and text.isprintable() and len(text) <= MAX_CODE and REDACTED not in text
    return {
        "success": success,
        "code": int(code) if re.fullmatch(r"-?[0-9]{1,18}", code) else None,
        "msg": _redact(message) if isinstance(message, str) else None,
        "data": text if is_code else None,
    }


def _redact(message: str) -> str:
    """Shorten a message, and remove what looks like anyone else's secret."""
    message = message[:_MAX_MESSAGE].replace("\0", "")
    return _LABELLED_SECRET.sub(rf"\1{REDACTED}", _URL_LOGIN.sub("", message))
