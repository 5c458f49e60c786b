"""What the platform answers: envelopes, files, and their broken forms."""

from typing import Any, NamedTuple

import orjson

from .station.files import File
from .station.refusal import Refusal


class Reply(NamedTuple):
    body: bytes | File
    status: int = 200
    media_type: str = "application/json"
    """Of a body that is no file."""
    cut: bool = False
    """The connection closes after `after_bytes` of the body, or half of it."""
    after_bytes: int | None = None


GARBLED = Reply(b'{"success":tr\xff\x00')
TIMED_OUT = Reply(b'{"success":false,"code":500,"msg":"Read timed out","data":null}')


def success(data: Any) -> Reply:
    return Reply(orjson.dumps({"success": True, "code": 200, "msg": "操作成功", "data": data}))


def failure(refusal: Refusal, status: int = 200) -> Reply:
    return Reply(
        orjson.dumps({"success": False, "code": refusal.code, "msg": str(refusal), "data": None}), status
    )


def proxy_error(status: int) -> Reply:
    return Reply(f"<html><body><h1>{status}</h1></body></html>".encode(), status, "text/html")
