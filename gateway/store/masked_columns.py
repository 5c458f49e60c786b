"""Columns that hold the platform's words, and so are read without the gateway's platform credentials.

New rows are masked before they are written. This is for those that release 0.1.0 wrote.
"""

from sqlalchemy import Dialect, String, TypeDecorator
from sqlalchemy.ext.asyncio import AsyncEngine

from gateway.masking import Mask


def read_through(mask: Mask, engine: AsyncEngine) -> None:
    """Apply `mask` to what `engine` reads. A column's type sees nothing of an engine but its own dialect."""
    vars(engine.dialect)["mask"] = mask


class MaskedText(TypeDecorator[str]):
    impl = String
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        mask: Mask | None = vars(dialect).get("mask")
        return mask.text(value) if mask and value else value


class MaskedJson(TypeDecorator[str]):
    impl = String
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        mask: Mask | None = vars(dialect).get("mask")
        if mask and value and mask.may_be_quoted_in(encoded := value.encode(), ()):
            return mask.json(encoded).decode()
        return value
