"""The kinds of column that every table shares."""

from typing import Any

from sqlalchemy import Double, String
from sqlmodel import Field

# Ids are compared as bytes, in Python and in SQL alike, whatever the database's locale.
Id = String().with_variant(String(collation="C"), "postgresql")


def seconds(**options: Any) -> Any:
    return Field(sa_type=Double, **options)
