"""Masking the gateway's platform credentials wherever the platform quotes them."""

import html
import json
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:  # It would double the size of the process that masks large replies.
    from gateway.settings import PlatformSettings

REDACTED = "<redacted>"
_MOST_CREDENTIALS = 8
"""Each costs a search of every reply, so those of long ago are forgotten."""

_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_JSON_TOKEN = re.compile(rb"(" + _STRING + rb"|-?\d[\d.eE+-]*+)(\s*+:)?|[,{]", re.DOTALL)
_MESSAGE = re.compile(rb'"msg"\s*:\s*' + _STRING)

_LABEL = r"(?i:token|app[-_]?key|secret(?:[-_]?key)?|authorization|bearer)"
_LABEL_PARTS = (b"token", b"key", b"secret", b"authorization", b"bearer")
_IS_LABEL = re.compile(rf"{_LABEL}\Z")
_AFTER_LABEL = r"""(?:[\s"'\\=:\[：]|(?i:%3D|%3A|%22|%20|\\u003d|&quot;)){1,12}"""
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9A-Fa-f]{4}))"
_WORD_END = r"(?![A-Za-z0-9])"
_DIGEST = re.compile(rf"{_WORD_START}[0-9A-Fa-f]{{32}}{_WORD_END}")
_NAMED_SIGNATURE = re.compile(rf"((?:(?<![A-Za-z])sign|Sign|SIGN|签名).{{0,40}}?){_DIGEST.pattern}")


def _spellings(char: str) -> str:
    """A pattern for one character: as it is, or escaped for JSON, a URL or HTML, once or repeatedly."""
    units = char.encode("utf-16-be").hex(" ", 2).split()
    escaped = [
        "".join(rf"\\{{1,8}}u{unit}" for unit in units),
        "".join(f"%(?:25){{0,2}}{byte:02x}" for byte in char.encode()),
    ]
    if not char.isalnum():
        escaped += [f"&#(?:0?{ord(char)}|x{ord(char):x});", re.escape(html.escape(char))]
    if char in "\"'/\\":
        escaped.insert(0, rf"\\{{1,7}}{re.escape(char)}")
    if char == " ":
        escaped.append(r"\+|%2B")
    return f"(?:(?i:{'|'.join(escaped)})|{re.escape(char)})"


class _Secret:
    """One credential, and where it can be told from ordinary data.

    A distinctive one is masked everywhere. One that could be a word or a number, such as `admin`, is masked
    after a label and in prose. One as short as `1` is masked only after a label.
    """

    def __init__(self, text: str) -> None:
        is_plain = (text.isascii() and text.isalpha()) or not any(map(str.isalpha, text))
        self.is_distinctive = len(text) >= (14 if is_plain else 6)
        self._is_told_in_prose = len(text) >= 4
        spelled = "".join(map(_spellings, text))
        is_long = self.is_distinctive and len(text) >= 8
        self._itself = re.compile(spelled if is_long else _WORD_START + spelled + _WORD_END)
        self._labelled = re.compile(f"({_LABEL}{_AFTER_LABEL}){spelled}{_WORD_END}")
        # Letters and digits are seldom escaped, so a run of them is what to search for.
        self._anchor = max(re.findall(rb"[A-Za-z0-9]+", text.encode()), key=len, default=b"")[:32]
        codes = b"(?i:%s)" % b"|".join(b"%x" % byte for byte in sorted(set(self._anchor)))
        self._in_json, self._in_url = re.compile(rb"\\u00" + codes), re.compile(rb"%(?:25){0,2}" + codes)

    def may_be_in(self, body: bytes) -> bool:
        """A quick search that never misses: the anchor is there, or one of its characters is escaped."""
        return bool(
            self._anchor in body
            or (b"\\" in body and self._in_json.search(body))
            or (b"%" in body and self._in_url.search(body))
        )

    def may_be_quoted_in(self, body: bytes) -> bool:
        """The same for JSON that reports no failure, where a common word alone is no reason to look closer."""
        if not self.may_be_in(body):
            return False
        if self.is_distinctive or any(map(self.may_be_in, _MESSAGE.findall(body))):
            return True
        lowered = body.lower()
        return any(label in lowered for label in _LABEL_PARTS)

    def masked(self, text: str, name: str, is_prose: bool) -> str:
        """`text`, the value of the member `name`, without this credential."""
        if self.is_distinctive or (is_prose and self._is_told_in_prose) or _IS_LABEL.search(name):
            return self._itself.sub(REDACTED, text)
        return self._labelled.sub(rf"\1{REDACTED}", text)


class Mask:
    """Replaces credentials with `REDACTED`. What holds none is returned as the same object."""

    def __init__(self, credentials: Iterable[str] = ()) -> None:
        self._know([*credentials])

    def _know(self, newest_first: list[str]) -> None:
        self._credentials = newest_first
        # The longest first, since one may hold another. A new list, since threads may be reading the old one.
        self._secrets = [_Secret(text) for text in sorted(newest_first, key=len, reverse=True)]

    @classmethod
    def of(cls, settings: "PlatformSettings") -> Self:
        (mask := cls()).add(settings)
        return mask

    def add(self, settings: "PlatformSettings") -> None:
        """Mask these credentials too. Earlier ones may still be valid, and quoted in replies that are on their way."""
        given = (settings.access_token, settings.app_key, settings.secret_key)
        texts = [secret.get_secret_value() for secret in given if secret]
        self._know([*dict.fromkeys(texts + self._credentials)][:_MOST_CREDENTIALS])

    def text(self, text: str) -> str:
        """Mask a text that is data, such as a code."""
        encoded = text.encode(errors="replace")
        for secret in self._secrets:
            if secret.may_be_in(encoded):
                text = secret.masked(text, "", is_prose=False)
        return text

    def may_be_quoted_in(self, body: bytes, stamps: Sequence[str]) -> bool:
        """Whether `json` has to take apart an envelope that has not failed."""
        for secret in self._secrets:
            if secret.may_be_quoted_in(body):
                return True
        return bool(stamps and _echoed(body, stamps))

    def json(self, body: bytes, *, failed: bool = False, stamps: Sequence[str] = ()) -> bytes:
        """Mask a JSON document. Only the strings and numbers that change are written anew.

        A `msg` is prose, and so is every string of an envelope that has `failed`. `stamps` are the
        signature and nonce of the request that it answers.
        """
        suspects = [secret for secret in self._secrets if failed or secret.may_be_quoted_in(body)]
        echoed = _echoed(body, stamps)
        if not suspects and not echoed:
            return body
        name = ""

        def mask_token(token: re.Match[bytes]) -> bytes:
            nonlocal name
            literal, colon = token.groups(b"")
            if not literal:
                name = ""
                return token[0]
            text = masked = _decoded(literal)
            is_text = not colon and literal.startswith(b'"') and name not in ("success", "code")
            is_prose = is_text and (failed or name == "msg")
            for secret in suspects:
                if secret.may_be_in(literal):
                    masked = secret.masked(masked, name, is_prose)
            for stamp in echoed:
                masked = masked.replace(stamp, REDACTED)
            if failed and stamps:  # The signature that it expected would let the same request in.
                if name.lower().endswith(("sign", "signature")):
                    masked = _DIGEST.sub(REDACTED, masked)
                masked = _NAMED_SIGNATURE.sub(rf"\1{REDACTED}", masked)
            if colon:
                name = text
            if masked == text:
                return token[0]
            return json.dumps(masked, ensure_ascii=False).encode(errors="replace") + colon

        masked = _JSON_TOKEN.sub(mask_token, body)
        return body if masked == body else masked


def _echoed(body: bytes, stamps: Sequence[str]) -> list[str]:
    return [form for each in stamps for form in (each, each.swapcase()) if form.encode() in body]


def _decoded(literal: bytes) -> str:
    """The text of a JSON string or number. A platform's message may hold one that is not well formed."""
    text = literal.decode(errors="replace")
    if "\\" not in text:
        return text.strip('"')
    try:
        return str(json.loads(text, strict=False))
    except ValueError:
        return text[1:-1]
