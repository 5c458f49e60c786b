"""Frames of the remoting protocol, without I/O. All integers are big-endian."""

import base64
import hmac
import json
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .errors import Garbled

MAX_FRAME = 16 * 1024 * 1024  # Bytes; the servers' own limit.
RESPONSE, ONE_WAY = 1, 2  # Bits of `flag`.
_JSON, _BINARY = 0, 1
_OUR_VERSION = 401  # 4.9.4, the first that is sent routes as standard JSON.
# Strings are matched only to step over them. The closing quote is optional to keep the scan linear.
_STRING_OR_BARE_KEY = re.compile(rb'"(?:[^"\\]|\\.)*+"?|(?<=[{,])\s*+(-?\d++)(?=\s*+:)', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Frame:
    """A request or a reply. `opaque` pairs the two, and `version` is the sender's release."""

    code: int
    opaque: int
    fields: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes = field(default=b"", repr=False)
    flag: int = 0
    version: int = _OUR_VERSION
    remark: str = field(default="", repr=False)

    def number(self, name: str) -> int:
        try:
            return int(self.fields[name])
        except (KeyError, ValueError):
            raise Garbled(f"a reply has no number in {name}") from None


@dataclass(frozen=True, slots=True)
class Credentials:
    access_key: str = field(repr=False)
    secret_key: str = field(repr=False)

    def sign(self, request: Frame) -> Frame:
        fields = {**request.fields, "AccessKey": self.access_key}
        content = "".join(fields[name] for name in sorted(fields)).encode() + request.body
        signature = base64.b64encode(hmac.digest(self.secret_key.encode(), content, "sha1"))
        return replace(request, fields={**fields, "Signature": signature.decode()})


class Cursor:
    """Reads bytes from left to right, and raises `Garbled` at the end."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    @property
    def remaining(self) -> int:
        return len(self._data) - self._at

    def take(self, size: int) -> bytes:
        if not 0 <= size <= self.remaining:
            raise Garbled("a length points outside the data")
        self._at += size
        return self._data[self._at - size : self._at]

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def sized(self, width: int) -> bytes:
        """Takes as many bytes as the next `width` bytes say."""
        return self.take(int.from_bytes(self.take(width)))

    def text(self, width: int) -> str:
        return self.sized(width).decode(errors="replace")


def encode(frame: Frame) -> bytes:
    """The frame as it goes on the wire, with its size in front and a JSON header."""
    header = json.dumps(
        {
            "code": frame.code,
            "language": "PYTHON",
            "version": frame.version,
            "opaque": frame.opaque,
            "flag": frame.flag,
            "extFields": dict(frame.fields),
        }
    ).encode()
    return struct.pack(">II", 4 + len(header) + len(frame.body), len(header)) + header + frame.body


def decode(data: bytes) -> Frame:
    """Reads what follows a frame's size. A 5.x server picks the header format, whatever the request used."""
    cursor = Cursor(data)
    (kind,) = cursor.take(1)
    header = cursor.sized(3)
    body = cursor.take(cursor.remaining)
    if kind == _JSON:
        return _with_json_header(header, body)
    if kind == _BINARY:
        return _with_binary_header(Cursor(header), body)
    raise Garbled(f"unknown header format {kind}")


def parse_json(data: bytes) -> Any:
    """Parses the servers' JSON, in which a map's integer keys may lack quotes."""
    quoted = _STRING_OR_BARE_KEY.sub(lambda found: b'"%s"' % found[1] if found[1] else found[0], data)
    try:
        return json.loads(quoted)
    except (ValueError, RecursionError):
        raise Garbled("a reply is not JSON") from None


def _with_json_header(header: bytes, body: bytes) -> Frame:
    match parse_json(header):
        case {"code": int(code), "opaque": int(opaque), "flag": int(flag), "version": int(version)} as found:
            fields = found.get("extFields") or {}
            if isinstance(fields, dict):
                texts = {name: str(value) for name, value in fields.items()}
                return Frame(code, opaque, texts, body, flag, version, str(found.get("remark") or ""))
    raise Garbled("a header has the wrong shape")


def _with_binary_header(header: Cursor, body: bytes) -> Frame:
    code, _language, version, opaque, flag = header.unpack(">hbhii")
    remark = header.text(4)
    entries = Cursor(header.sized(4))
    fields = {}
    while entries.remaining:
        name = entries.text(2)
        fields[name] = entries.text(4)
    return Frame(code, opaque, fields, body, flag, version, remark)
