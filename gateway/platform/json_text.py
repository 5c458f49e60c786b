"""JSON as a Java service writes it, and as Jackson, the reader in the vendor's SDK, takes it."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from gateway.platform.errors import Unreadable

_NOT_AN_OBJECT = "The platform's reply is not a JSON object."

_HIGH, _LOW = r"\\u[dD][89abAB]\w\w", r"\\u[dD][c-fC-F]\w\w"
_LONE_SURROGATE = re.compile(rf"\\\\|{_HIGH}{_LOW}|({_HIGH}|{_LOW})")
"""Its group matches only the escape of half a character, as is left where Java has cut a string."""


def text_of(body: bytes, charset: str | None) -> str:
    """Decode a reply. Like Jackson it knows Unicode by its bytes; only other bytes are read by `charset`."""
    try:
        text = body.decode(json.detect_encoding(body), "surrogatepass")
    except UnicodeError:
        try:
            text = body.decode(charset or "utf-8")
        except (ValueError, LookupError):
            # Guessing would garble names, and a confirmer would take their rows for absent.
            raise Unreadable("The platform's reply is neither Unicode nor in the charset it names.") from None
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _integer(text: str) -> int | str:
    return int(text) if len(text) <= 20 and -(2**63) <= int(text) < 2**64 else text


def _decimal(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _no_constant(text: str) -> None:
    raise ValueError("NaN and Infinity are not JSON")


def decoder(
    *,
    integer: Callable[[str], Any] = _integer,
    decimal: Callable[[str], Any] = _decimal,
    members: Callable[[list[tuple[str, Any]]], Any] | None = None,
) -> json.JSONDecoder:
    """By default a number that 64 bits cannot hold becomes text, and the last of two equal names wins."""
    return json.JSONDecoder(
        parse_int=integer, parse_float=decimal, parse_constant=_no_constant, object_pairs_hook=members
    )


_DECODER = decoder()


def first_object(text: str, reader: json.JSONDecoder = _DECODER) -> tuple[dict[str, Any], int]:
    """The object that `text` starts with, and where it ends. Half a character becomes U+FFFD."""
    if "\\ud" in text or "\\uD" in text:
        text = _LONE_SURROGATE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    try:
        value, end = reader.raw_decode(text, len(text) - len(text.lstrip(" \t\r\n")))
    except (ValueError, RecursionError):
        raise Unreadable(_NOT_AN_OBJECT) from None
    if not isinstance(value, dict):
        raise Unreadable(_NOT_AN_OBJECT)
    return value, end
