"""A token, an address or an id as it arrives from a clipboard, a file or a variable."""

import re
import unicodedata

ENTRY_ID = "[0-9a-f]{20}"
_UNSEEN = r"[\s\u200b-\u200f\u202a-\u202e\u2060\ufeff]+"
_AROUND = re.compile(rf"\A{_UNSEEN}|{_UNSEEN}\Z")


def pasted(text: str) -> str:
    """Without the line end, byte order mark and other unseen characters around it."""
    line = _AROUND.sub("", text)
    if not line or not line.isprintable():
        raise ValueError("must be one line of text, and not blank")
    if line.endswith(("\\n", "\\r", "^M")):
        raise ValueError("must not end in a line end that is written out, as \\n or ^M; remove it")
    return line


def plain(typed: str) -> str:
    """Text in lower case, without wide characters, doubled spaces, and the invisible marks that Windows copies."""
    if not typed.isascii():
        typed = unicodedata.normalize("NFKC", typed).replace("\u2212", "-")
        typed = "".join(each for each in typed if unicodedata.category(each) != "Cf")
    return " ".join(typed.lower().split())


def unquoted(text: str) -> str:
    """Without the quotes that cmd.exe's `set` keeps, and the unseen characters outside them."""
    return _AROUND.sub("", text).strip("\"'")


def entry_id_in(typed: str) -> str | None:
    """An entry's id in its own spelling, if that is what was typed."""
    entry_id = unquoted(plain(typed))
    return entry_id if re.fullmatch(ENTRY_ID, entry_id) else None


def language_in(typed: str) -> str:
    """A language's code, without the script or region of a tag such as `zh_CN`."""
    return plain(typed).replace("_", "-").partition("-")[0]
