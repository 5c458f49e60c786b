"""From a caller's JSON to a validated model, or to faults that each name a field and a cause."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)

# A caller in signature mode adds these. The gateway signs for itself, so they are dropped.
_SIGNATURE_FIELDS = frozenset({"appKey", "timestamp", "nonce", "sign", "secretKey"})
MAX_FAULTS = 20
_LOST_QUOTES = ". Its names have no double quotes: a Windows shell removes them, so send the body from a file"
_GIVEN_TWICE = object()
"""The value of a field that has two. `validate` refuses it."""


class Fault(NamedTuple):
    field: str
    message: str


class Invalid(Exception):
    def __init__(self, *faults: Fault) -> None:
        super().__init__("; ".join(f"{field} {message}" for field, message in faults))
        self.faults = faults


def printable(name: object) -> str:
    text = str(name)[:80]
    return text if text.isascii() else text.encode(errors="replace").decode()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for typed, value in pairs:
        name = printable(typed)
        if name in fields and fields[name] != value:
            value = _GIVEN_TWICE
        fields[name] = value
    return fields


_decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_float=Decimal, parse_constant=Decimal)


def read_object(text: str) -> dict[str, Any]:
    """Parse a body. An empty one is an object without fields."""
    try:
        fields = _decoder.decode(text.removeprefix("\ufeff").strip() or "{}")
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        hint = _LOST_QUOTES if re.match(r"\s*'?\{\s*\w", text) else ""
        raise Invalid(Fault("body", f"is not JSON: {error.msg} ({where}){hint}")) from None
    except RecursionError:
        raise Invalid(Fault("body", "is nested too deeply; it must be one flat object")) from None
    except (ValueError, ArithmeticError):
        raise Invalid(Fault("body", "holds a number that is too long")) from None
    if fields is None:  # What a generated Java client sends for no body.
        return {}
    if not isinstance(fields, dict):
        raise Invalid(Fault("body", "must be a JSON object"))
    return {name: value for name, value in fields.items() if name not in _SIGNATURE_FIELDS}


def validate(model: type[Model], fields: dict[str, Any]) -> Model:
    """Validate `fields`, where null means "not given"."""
    given = {name: value for name, value in fields.items() if value is not None}
    if twice := [name for name, value in given.items() if value is _GIVEN_TWICE]:
        raise Invalid(Fault(twice[0], "is given twice, with different values"))
    if len(given) > MAX_FAULTS and len(given) > len(model.model_fields) + MAX_FAULTS:
        raise Invalid(Fault("body", f"has {len(given)} fields, far more than this call takes"))
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Invalid(*_faults(model, error)) from None


def _faults(model: type[BaseModel], error: ValidationError) -> Iterator[Fault]:
    known = [field.alias or name for name, field in model.model_fields.items()]
    for detail in error.errors(include_input=False)[:MAX_FAULTS]:
        field = printable(".".join(map(str, detail["loc"])) or "body")
        match detail["type"]:
            case "missing":
                yield Fault(field, "is required")
            case "extra_forbidden":
                nearest = get_close_matches(field, known, n=1, cutoff=0)
                hint = f"the nearest known one is {nearest[0]}" if nearest else "this call takes none"
                yield Fault(field, f"is not a known field; {hint}")
            case _:
                yield Fault(
                    field, detail["msg"].removeprefix("Value error, ").replace("Input should", "must")
                )
