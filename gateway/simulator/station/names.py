"""What a search by `taskName` finds. The SDK says only "fuzzy", so each reading of that word is here."""

import re
from collections.abc import Callable

from ..options import NameSearch


def name_filter(search: NameSearch, wanted: str) -> Callable[[str], bool]:
    """Whether a search for `wanted` finds a name. An empty one is no filter."""
    if not wanted or search == "ignored":
        return lambda name: True
    if search == "misses" or (search == "ascii_only" and not wanted.isascii()):
        return lambda name: False
    if search == "comma_list" and "," in wanted:
        return wanted.split(",").__contains__
    if search == "lower_case":
        return lambda name: wanted.lower() in name
    if search == "no_spaces":
        return lambda name: "".join(wanted.split()).lower() in name.lower()
    if search in ("sql_like", "regex"):
        try:
            pattern = re.compile(wanted if search == "regex" else _like(wanted), re.IGNORECASE)
        except re.error:
            return lambda name: False
        return lambda name: pattern.search(name) is not None
    return lambda name: wanted.lower() in name.lower()


def _like(wanted: str) -> str:
    """SQL's `LIKE` as a regular expression: `%` and `_` are wild, and a backslash escapes what follows."""
    pieces = re.findall(r"\\.|.", wanted, re.DOTALL)
    return "".join({"%": ".*", "_": "."}.get(piece) or re.escape(piece[-1]) for piece in pieces)
