"""Reading a request body as the Java backend does: `2` and `"2"` are the same, unknown fields are ignored."""

import math
from datetime import datetime
from typing import Any

from .auth import is_blank
from .station.refusal import Invalid
from .station.timeline import DATE_TIME, parse_stamp


class Fields:
    """A request's body. A getter raises `Invalid`, naming the field, for what the backend could not bind."""

    def __init__(self, body: dict[str, Any]) -> None:
        self._body = body

    def text(self, name: str) -> str | None:
        """None if absent or blank."""
        if (value := self._body.get(name)) is None:
            return None
        if isinstance(value, dict | list):
            raise Invalid(f"{name} must be text")
        return None if is_blank(text := str(value)) else text

    def required(self, name: str) -> str:
        if (value := self.text(name)) is None:
            raise Invalid(f"{name} is required")
        return value

    def integer(self, name: str) -> int | None:
        return None if self.text(name) is None else self.required_integer(name)

    def required_integer(self, name: str) -> int:
        try:
            return int(self.required(name))
        except ValueError:
            raise Invalid(f"{name} must be an integer") from None

    def decimal(self, name: str) -> float:
        try:
            value = float(self.required(name))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise Invalid(f"{name} must be a number")
        return value

    def flag(self, name: str) -> bool:
        return self._body.get(name) in (True, "true")

    def codes(self, name: str) -> list[str]:
        value = self._body.get(name)
        if not isinstance(value, list) or not value:
            raise Invalid(f"{name} must be a list of at least one code")
        return [str(code) for code in value]

    def stamp(self, name: str, form: str = DATE_TIME) -> float | None:
        """A date or time, as seconds on the platform's local clock."""
        if (value := self.text(name)) is None:
            return None
        try:
            return parse_stamp(value, form)
        except ValueError:
            raise Invalid(f"{name} must look like {datetime(2026, 1, 31, 8, 30).strftime(form)}") from None
