"""Amounts in settings and headers, read as people write them: `30`, "30s", "1h 30m", "8 MiB", "1000/s"."""

import datetime
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator

from policies.pasted import plain

_DAY = 86400
_SECONDS = {
    name: Decimal(size)
    for size, names in {
        "0.001": "ms msec msecs millis millisecond milliseconds 毫秒",
        "1": "s sec secs second seconds 秒 秒钟",
        "60": "m min mins minute minutes 分 分钟",
        "3600": "h hr hrs hour hours 时 小时",
        "86400": "d day days 天 日",
        "604800": "w week weeks 周",
        "31536000": "y year years 年",
    }.items()
    for name in names.split()
}
_BYTES = {name: Decimal(1) for name in ("b", "byte", "bytes")} | {
    letter + ending: Decimal(base**power)
    for power, letter in enumerate("kmgt", 1)
    for ending, base in {"": 1000, "b": 1000, "i": 1024, "ib": 1024}.items()
}
_NUMBER = re.compile(r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)(e[-+]?\d+)?")
_TERM = re.compile(r"(\d+(?:\.\d+)?|\.\d+) *([^\W\d]+) *")


def _amount(text: str, units: Mapping[str, Decimal], expected: str, unit: int = 1) -> float:
    """The sum of the terms in `text`, as a multiple of `unit`. A bare number is that already."""
    if _NUMBER.fullmatch(text):
        return float(text)
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text) or any(name not in units for _, name in terms):
        raise ValueError(f"must be {expected}")
    return float(sum(Decimal(number) * units[name] for number, name in terms) / unit)


def _duration(value: object, expected: str, unit: int = 1) -> object:
    if not isinstance(value, str | datetime.time):  # TOML reads a bare 00:01:30 as a time.
        return value
    text = plain(str(value))
    if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", text):
        text = "{}h{}m{}s".format(*clock.groups())
    elif iso := re.fullmatch(r"p((?:[\d.]+[ywd])*)(?:t(.+))?", text):  # An M before the T would be months.
        text = "".join(iso.groups(""))
    return _amount(text, _SECONDS, expected, unit)


def _seconds(value: object) -> object:
    return _duration(value, 'a number of seconds, or a duration such as "2.5s", "5m" or "1h30m"')


def read_seconds(typed: str) -> float:
    """A span in a header, where it may stand in quotes. An underscore groups digits only in TOML."""
    if "_" in typed:
        raise ValueError("must be a number of seconds")
    return float(str(_duration(typed.strip().strip("\"'"), "a number of seconds")))


def _days(value: object) -> object:
    return _duration(value, 'a number of days, or a duration such as "90d", "12w" or "1y"', _DAY)


def _ungrouped(value: object) -> object:
    """A whole number without its thousands separators. In a fraction they could be decimal commas."""
    if not isinstance(value, str):
        return value
    text = plain(value)
    return re.sub("[, ]", "", text) if re.fullmatch(r"[1-9]\d{0,2}([, ]\d{3})+", text) else text


def _bytes(value: object) -> object:
    if not isinstance(text := _ungrouped(value), str):
        return value
    return _amount(text, _BYTES, 'a number of bytes, or a size such as "8MiB"') // 1


def _rate(value: object) -> object:
    if not isinstance(value, str):
        return value
    expected = 'a number for each second, or a rate such as "600/min"'
    count, slash, period = (part.strip() for part in plain(value).partition("/"))
    if slash and period not in _SECONDS:
        raise ValueError(f"must be {expected}")
    return _amount(str(_ungrouped(count)), {}, expected) / float(_SECONDS[period or "s"])


Seconds = Annotated[float, BeforeValidator(_seconds)]
Days = Annotated[float, BeforeValidator(_days)]
Bytes = Annotated[int, BeforeValidator(_bytes)]
Count = Annotated[int, BeforeValidator(_ungrouped)]
Rate = Annotated[float, BeforeValidator(_rate)]

AnyCase = BeforeValidator(lambda value: plain(value) if isinstance(value, str) else value)
"""For a choice among words."""
Listed = BeforeValidator(
    lambda value: re.split("[,;]", plain(value).strip("[]")) if isinstance(value, str) else value
)
"""For a list of amounts or choices, which may also be one text with commas."""
