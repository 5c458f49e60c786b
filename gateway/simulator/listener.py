"""A loopback port that can stop listening, so that connections are refused, and start again."""

import asyncio
import socket

from aiohttp import web

HOST = "127.0.0.1"


class Listener:
    """One port. It accepts by hand: asyncio's servers cannot start without an `await` or keep a closed port."""

    def __init__(self, server: web.Server, port: int) -> None:
        self._server = server
        self._loop = asyncio.get_running_loop()
        self._socket = _bind(port)
        self._accepting: set[asyncio.Task[None]] = set()
        self._listening = False
        self.port: int = self._socket.getsockname()[1]

    def listen(self) -> None:
        self._socket.listen(4096)
        self._loop.add_reader(self._socket.fileno(), self._accept)
        self._listening = True

    def refuse(self, spare: asyncio.BaseTransport | None = None) -> None:
        """Break every connection but `spare`. The port stays bound, so that nothing else is given it."""
        self._stop()
        self._socket = _bind(self.port)
        self._break_connections(spare)

    async def close(self) -> None:
        self._stop()
        await asyncio.gather(*self._accepting)
        self._break_connections(None)

    def _stop(self) -> None:
        self._listening = False
        self._loop.remove_reader(self._socket.fileno())
        self._socket.close()

    def _break_connections(self, spare: asyncio.BaseTransport | None) -> None:
        for handler in self._server.connections:
            if handler.transport is not None and handler.transport is not spare:
                handler.transport.abort()

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._socket.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            task = self._loop.create_task(self._serve(connection))
            self._accepting.add(task)
            task.add_done_callback(self._accepting.discard)

    async def _serve(self, connection: socket.socket) -> None:
        transport, _ = await self._loop.connect_accepted_socket(self._server, connection)
        if not self._listening:
            transport.abort()


def _bind(port: int) -> socket.socket:
    bound = socket.socket()
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((HOST, port))
    except OSError:
        bound.close()
        raise
    bound.setblocking(False)
    return bound
