"""Whether one of the platform's envelopes says yes or no, in any spelling that the vendor's SDK reads."""

import re
from typing import Any

_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def said(reply: dict[str, Any]) -> bool | None:
    """Yes, no, or None where the envelope is neither.

    The vendor's SDK takes all but a yes for a no. Here a no needs `success` false or an error's code, since
    a caller sends again after it, and `{"success": true, "code": 0}` may well follow the work.
    """
    success, code = _flag(reply.get("success")), code_of(reply)
    if success and code == 200:
        return True
    if success is False or (code is not None and not 0 <= code < 300):
        return False
    return None


def _flag(value: object) -> bool | None:
    if isinstance(value, str):
        return _FLAGS.get(value.strip().lower())
    return bool(value) if isinstance(value, int) else None


def code_of(reply: dict[str, Any]) -> int | None:
    """Its `code`, if that is a number."""
    if type(value := reply.get("code")) is int and 0 <= value < 1000:  # The usual one.
        return value
    text = f"{value // 1:.0f}" if isinstance(value, float) else str(value).strip()
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else None
