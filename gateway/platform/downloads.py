"""Passing a file on in constant memory, over as many attempts as it gets."""

import secrets
from typing import Protocol

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from gateway.platform import memory
from gateway.platform.connections import Response, was_reset
from gateway.platform.errors import ConnectionLost, Unreadable

_PIECE = 256 * 1024
_CHANGED = "The file changed on the platform between two attempts."


class Sink(Protocol):
    """Where a file goes. Its errors must not be `OSError`s, which would be taken for the platform's."""

    async def start(self, length: int | None) -> None: ...

    async def write(self, piece: bytes) -> None: ...


class _Digest:
    """GMAC. While its key is secret it tells two files apart as a hash would, at a tenth of SHA-256's cost."""

    def __init__(self, key: bytes) -> None:
        # The nonce can be fixed, since no tag leaves the process.
        self._mac = Cipher(algorithms.AES(key), modes.GCM(bytes(12))).encryptor()
        self.update = self._mac.authenticate_additional_data

    def end(self) -> bytes:
        self._mac.finalize()
        return self._mac.tag


class Transfer:
    """One file on its way to a sink. The second attempt must begin with the bytes that the first passed on."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._length: int | None = None
        self._sent = 0
        self._key = secrets.token_bytes(16)
        self._digest = _Digest(self._key)
        self.started = False
        memory.reuse_freed_blocks()

    async def take(self, response: Response) -> None:
        """Pass on what the sink does not have yet. The platform is not known to support ranges."""
        headers = response.headers
        if "Content-Type" not in headers or response.content_type != "application/octet-stream":
            raise Unreadable("The platform answered a download with neither a file nor an envelope.")
        is_chunked = "chunked" in headers.get("Transfer-Encoding", "").lower()
        ends_by_closing = response.content_length is None and not is_chunked
        length = None if "Content-Encoding" in headers else response.content_length
        if is_second := self.started:
            await self._skip_what_was_sent(response, length)
        while piece := await response.content.readany():
            await self._start(length)
            self._sent += len(piece)
            if not is_second:
                self._digest.update(piece)
            await self._sink.write(piece)
        if ends_by_closing and was_reset():
            raise ConnectionLost("The connection to the platform broke.")
        await self._start(length)

    async def _start(self, length: int | None) -> None:
        """Not before the first byte, so that a failure until then can still be answered with a problem."""
        if not self.started:
            self.started, self._length = True, length
            await self._sink.start(length)

    async def _skip_what_was_sent(self, response: Response, length: int | None) -> None:
        if self._length not in (None, length):
            raise Unreadable(_CHANGED)
        digest, left = _Digest(self._key), self._sent
        while left and (piece := await response.content.read(min(left, _PIECE))):
            digest.update(piece)
            left -= len(piece)
        if digest.end() != self._digest.end():
            raise Unreadable(_CHANGED)
