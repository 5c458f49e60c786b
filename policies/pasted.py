"""A token or an address as it arrives from a clipboard, a file or a variable."""

import re

_UNSEEN = r"[\s\u200b-\u200f\u202a-\u202e\u2060\ufeff]+"


def pasted(text: str) -> str:
    """Without the line end, byte order mark and other unseen characters around it."""
    line = re.sub(rf"\A{_UNSEEN}|{_UNSEEN}\Z", "", text)
    if not line or not line.isprintable():
        raise ValueError("must be one line of text, and not blank")
    if line.endswith(("\\n", "\\r", "^M")):
        raise ValueError("must not end in a line end that is written out, as \\n or ^M; remove it")
    return line
