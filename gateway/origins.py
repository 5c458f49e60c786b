"""Web origins as people type them, in the form in which browsers send them."""

import re

from yarl import URL

from policies.pasted import plain, unquoted

_FORM = "must each start with http:// or https:// and name a host, such as https://hmi.example.com:8443"


def read_origins(given: object) -> object:
    """A list of addresses, or one text with several. A page's whole address stands for its origin."""
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return given
    listed = (re.sub(r"^\[(.*)\]$", r"\1", plain(text)) for text in texts)
    words = (unquoted(word) for text in listed for word in re.split(r"[,;、\s]", text))
    return list(dict.fromkeys(_origin(word) for word in words if word))


def _origin(typed: str) -> str:
    if "*" in typed:
        raise ValueError("must name each origin, with no wildcard")
    try:
        url = URL(typed)
        origin = str(url.origin())
    except ValueError:
        raise ValueError(_FORM) from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError(_FORM)
    return origin
