"""Request field types: each accepts what people type, and changes it only where the platform needs another form."""

import re
from datetime import time
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema

from policies.moments import Moment, read_moment, read_time
from policies.pasted import plain

MAX_ITEMS = 1000
"""In a page of the gateway's own lists."""
MAX_CODES = 10_000
"""In a caller's list. They are the parameters of one statement, of which a database takes 32,766."""
MAX_CODE = 255
MAX_TEXT = 1024
MAX_NOTE = 4000

# The platform's own idea of blank (Hutool 5.7.20), which is not `str.isspace`.
BLANK = "".join(
    map(chr, [0, *range(0x09, 0x0E), *range(0x1C, 0x21), 0xA0, 0x1680, *range(0x2000, 0x200B)])
) + ("\u2028\u2029\u202a\u202f\u205f\u3000\ufeff")
_TRIMMED = BLANK + "".join(map(chr, range(0x21)))
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
"""What Java reads as a number."""
_LAST_SECOND = time(23, 59, 59)
_LOCAL = "must be in the platform's local time, without an offset: {}"


def _text(value: object, limit: int = MAX_TEXT) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | Decimal):
        raise ValueError("must be text")
    if isinstance(value, Decimal) and not value.is_finite():
        raise ValueError("must not be NaN or infinite")
    text = str(value)
    if len(text) > limit:
        raise ValueError(f"must be at most {limit} characters long")
    if _UNSTORABLE.search(text):
        raise ValueError("must not contain a NUL character or half of a surrogate pair")
    return text


def _code(value: object) -> str:
    if code := _text(value, MAX_CODE).strip(_TRIMMED):
        return code
    raise ValueError("must not be blank")


def _note(value: object) -> str:
    """What a person writes for the record. A browser's line ends are those of any other caller."""
    if note := _text(value.replace("\r\n", "\n") if isinstance(value, str) else value, MAX_NOTE).strip(BLANK):
        return note
    raise ValueError("must not be blank")


def _number(value: object) -> Decimal:
    try:
        text = repr(value) if isinstance(value, float) else plain(_code(value))
        number = Decimal(text if _DECIMAL.fullmatch(text) else "NaN")
    except (InvalidOperation, ValueError):
        number = Decimal("NaN")
    if not number.is_finite():
        raise ValueError("must be a number such as 2 or 0.5 (not NaN, and with a point, not a comma)")
    if number and not -20 <= number.adjusted() <= 12:
        raise ValueError("is too large, or too close to zero")
    return number


def decimal_text(value: object) -> str:
    """The shortest plain spelling, so that `0.50` and `.5` make the same command."""
    return format(_number(value).normalize() + 0, "f")


def quantity(value: object) -> str:
    """A number as text, spelt as it came if the platform can read that."""
    shortest, text = decimal_text(value), str(value).strip(_TRIMMED)
    is_own_spelling = isinstance(value, str) or "E" not in text  # A JSON number's exponent is not kept.
    return text if is_own_spelling and _DECIMAL.fullmatch(text) else shortest


def _integer(value: object) -> int:
    if type(value) is int and -(2**31) < value < 2**31:
        return value
    number: int | Decimal = value if type(value) is int else _number(value)
    if number != int(number) or abs(int(number)) >= 2**31:
        raise ValueError("must be a whole number that fits in 32 bits")
    return int(number)


def _flag(value: object) -> int:
    if isinstance(value, str):
        value = {"true": True, "false": False}.get(plain(value), value)
    flag = int(value) if isinstance(value, bool) else _integer(value)
    if flag not in (0, 1):
        raise ValueError("must be 0 or 1")
    return flag


def choice(value: object) -> str:
    """A code that the platform wants as text. `2`, `2.0` and `"02"` are all `"2"`."""
    try:
        return str(_integer(value))
    except ValueError:
        return _code(value)


def keyword(value: object) -> str:
    """One of the gateway's own names, such as a state. `Needs review` and `needs-review` are `needs_review`."""
    return re.sub("[- ]", "_", plain(_code(value)))


def _codes(value: object) -> list[str]:
    """A list, or text with commas or a spreadsheet's cells. As in the vendor's SDK, blanks go and repeats stay."""
    if isinstance(value, str | int | Decimal):
        value = re.split("[,，\t\n]", _text(value, MAX_CODES * (MAX_CODE + 2)))
    if not isinstance(value, list):
        raise ValueError('must be a list, such as ["A", "B"]')
    if len(value) > MAX_CODES:
        raise ValueError(f"must have at most {MAX_CODES} items")
    given = (item for item in value if item is not None and _text(item).strip(_TRIMMED))
    if codes := list(map(_code, given)):
        return codes
    raise ValueError("must have at least one item that is not blank")


def _joined(value: object) -> str:
    return ",".join(_codes(value))


def _local(value: object) -> Moment:
    """The platform's time zone is not known, so a time in another cannot be converted."""
    moment = read_moment(_code(value))
    if moment.zone:
        raise ValueError(_LOCAL.format("yyyy-MM-dd HH:mm:ss, and not a count of seconds or milliseconds"))
    return moment


def _date_time(value: object, otherwise: time = time.min) -> str:
    day, clock, _ = _local(value)
    return f"{day} {clock or otherwise:%H:%M:%S}"


def _date(value: object) -> str:
    day, clock, _ = _local(value)
    if re.search(r"(?<![\d:])24:00", str(value)) or (clock and time.min < clock < _LAST_SECOND):
        raise ValueError("must be a whole day, as yyyy-MM-dd: the platform takes no time of day here")
    return str(day)


def _time(value: object) -> str:
    clock = read_time(_code(value))
    if clock.tzinfo:
        raise ValueError(_LOCAL.format("HH:mm:ss"))
    return f"{clock:%H:%M:%S}"


def _file_path(value: object) -> str:
    path = _text(value).strip(BLANK)
    unquoted = unquote(path)
    if not path:
        raise ValueError("must not be blank")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", unquoted):
        raise ValueError("must not contain a control character")
    if ".." in re.split(r"[/\\]", unquoted):
        raise ValueError("must not contain a '..' segment")
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:", unquoted):  # One letter is a Windows drive.
        raise ValueError("must be a path on the platform, not a URL with a scheme")
    return path


def _blank_as_none(value: object) -> object:
    return None if isinstance(value, str) and not value.strip(BLANK) else value


def _string(**schema: Any) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", **schema})


Unset = BeforeValidator(_blank_as_none)
"""On an optional field that is not free text: a form's empty string means "not given"."""

Text = Annotated[str, PlainValidator(lambda value: _text(value)), _string(maxLength=MAX_TEXT)]
Note = Annotated[str, PlainValidator(_note), _string(maxLength=MAX_NOTE)]
Code = Annotated[str, PlainValidator(_code), _string(minLength=1, maxLength=MAX_CODE)]
Choice = Annotated[str, PlainValidator(choice), _string(minLength=1, maxLength=MAX_CODE)]
Quantity = Annotated[str, PlainValidator(quantity), _string(examples=["0.5"])]
Integer = Annotated[int, BeforeValidator(_integer)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_integer)]
Repeats = Annotated[int, Field(ge=1, le=5), BeforeValidator(_integer)]
FileKind = Annotated[int, Field(ge=1, le=2), BeforeValidator(_integer)]
Flag = Annotated[int, Field(ge=0, le=1), BeforeValidator(_flag)]
TextFlag = Annotated[str, PlainValidator(lambda value: str(_flag(value))), _string(pattern="^[01]$")]
PageSize = Annotated[Integer, AfterValidator(lambda size: min(size, 100) if size > 0 else 10)]
Codes = Annotated[list[str], Field(min_length=1, max_length=MAX_CODES), BeforeValidator(_codes)]
DistinctCodes = Annotated[Codes, AfterValidator(lambda codes: [*dict.fromkeys(codes)])]
"""For a stop. A batch halts at its first failure, which a repeat would be, and the rest would go on running."""
Joined = Annotated[str, PlainValidator(_joined), _string(minLength=1, description="Comma-separated")]
FilePath = Annotated[str, PlainValidator(_file_path), _string(minLength=1, maxLength=MAX_TEXT)]
DateTime = Annotated[
    str, PlainValidator(lambda value: _date_time(value)), _string(examples=["2026-03-02 08:00:00"])
]
EndDateTime = Annotated[
    str,
    PlainValidator(lambda value: _date_time(value, _LAST_SECOND)),
    _string(examples=["2026-03-02 18:00:00"], description="A day without a time counts to its end"),
]
Date = Annotated[str, PlainValidator(_date), _string(examples=["2026-03-02"])]
Time = Annotated[str, PlainValidator(_time), _string(examples=["08:00:00"])]

OptionalChoice = Annotated[Choice | None, Unset]
OptionalQuantity = Annotated[Quantity | None, Unset]
OptionalInteger = Annotated[Integer | None, Unset]
OptionalFlag = Annotated[Flag | None, Unset]
OptionalTextFlag = Annotated[TextFlag | None, Unset]
OptionalJoined = Annotated[Joined | None, Unset]
OptionalDateTime = Annotated[DateTime | None, Unset]
OptionalEndDateTime = Annotated[EndDateTime | None, Unset]
OptionalDate = Annotated[Date | None, Unset]
OptionalTime = Annotated[Time | None, Unset]
