"""Reading the platform's `{success, code, msg, data}` replies."""

import codecs
import re
from collections.abc import Sequence
from typing import Any, TypedDict

import msgspec

from gateway.masking import REDACTED, Mask
from gateway.platform.errors import Unreadable
from gateway.platform.json_text import decoder, first_object, text_of
from policies.entry import Envelope
from policies.envelopes import code_of, said
from policies.fields import MAX_CODE

_LABELLED_SECRET = re.compile(
    r"""(?i)(\w*(?:password|token|secret\w*|appKey|sign|authorization)["']?\s*[=:]\s*)"""
    r"""(?:"[^"]*"?|'[^']*'?|(?:Bearer\s+)?[^\s&;,}\]]+)"""
)
_URL_LOGIN = re.compile(r"(?<=://)\S*@")
_MAX_MESSAGE = 500
_SAYS_SUCCESS = re.compile(r'"success"\s*:\s*"?true')
_PIECE = 256 * 1024
_AS_TEXT = decoder(integer=str, decimal=str)


class _Head(TypedDict, total=False):
    success: Any
    code: Any


_HEAD: msgspec.json.Decoder[Any] = msgspec.json.Decoder(_Head)
"""Checks the syntax of a whole reply without building its data, which would take many times its size."""


def _check_utf8(body: bytes) -> None:
    if not body.isascii():
        pieces = (body[start : start + _PIECE] for start in range(0, len(body), _PIECE))
        for _ in codecs.iterdecode(pieces, "utf-8"):
            pass


def _head(body: bytes) -> dict[str, Any] | None:
    """The `success` and `code` of the usual reply, which is one JSON object in UTF-8. None for any other."""
    try:
        head: dict[str, Any] = _HEAD.decode(body)
        _check_utf8(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return head


def is_plain(body: bytes, mask: Mask, stamps: Sequence[str]) -> bool:
    """Whether it is a success that `masked` would leave as it is. That can be told without taking it apart."""
    return bool(said(_head(body) or {})) and not mask.may_be_quoted_in(body, stamps)


def masked(body: bytes, charset: str | None, mask: Mask, stamps: Sequence[str]) -> tuple[bytes, bool | None]:
    """What was `received`, without the gateway's credentials."""
    body, success = received(body, charset)
    return mask.json(body, failed=not success, stamps=stamps), success


def received(body: bytes, charset: str | None) -> tuple[bytes, bool | None]:
    """A reply as one JSON object in UTF-8, which is `body` itself where it can be, and what it `said`.

    A body that ends with its connection can be cut short unnoticed, so every reply is parsed.
    """
    if (head := _head(body)) is not None:
        return body, said(head)
    text = text_of(body, charset)
    reply, end = first_object(text)
    success = said(reply)
    if not success and _SAYS_SUCCESS.search(text, end):  # As from a filter that refuses, yet lets it through.
        raise Unreadable("The platform's reply holds a failure and then a success.")
    return text[:end].encode(), success


def parse(body: bytes) -> dict[str, Any]:
    """A body that was `received`, with every code's digits intact and only text that can be stored."""
    return first_object(body.decode())[0]


def parse_as_text(body: bytes) -> dict[str, Any]:
    """The same with every number as text, so that a reading of 45.00 keeps its digits."""
    return first_object(body.decode(), _AS_TEXT)[0]


def keepable(body: bytes) -> Envelope:
    """The part of a command's `masked` reply that the ledger may hold."""
    success = said(reply := parse(body))
    if success is None:
        raise Unreadable("The platform's reply says neither success nor failure.")
    message, data = reply.get("msg"), reply.get("data")
    text = str(data).strip() if success and type(data) in (str, int) else ""
    is_code = text and text.isprintable() and len(text) <= MAX_CODE and REDACTED not in text
    return {
        "success": success,
        "code": code_of(reply),
        "msg": _redact(message) if isinstance(message, str) else None,
        "data": text if is_code else None,
    }


def _redact(message: str) -> str:
    """Shorten a message, and remove what looks like anyone else's secret."""
    message = message[:_MAX_MESSAGE].replace("\0", "")
    return _LABELLED_SECRET.sub(rf"\1{REDACTED}", _URL_LOGIN.sub("", message))
