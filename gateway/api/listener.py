"""Accepting callers, up to their share of the open files."""

import asyncio
import contextlib
import errno
import os
import socket
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from gateway.api.connections import Connection, Connections
from gateway.settings import Settings
from gateway.settings_file import BadSettings
from gateway.tasks import Tasks
from gateway.telemetry import Metrics

_AT_ONCE = 16
_TCP_NOTSENT_LOWAT = getattr(socket, "TCP_NOTSENT_LOWAT", 25)
"""A Python that was built for old systems, as conda's is, lacks the name. This is Linux's number."""


@dataclass(slots=True)
class Listener:
    port: int
    connections: Connections
    tls: ssl.SSLContext | None
    """For new connections. Those that are open keep the one that they began with."""


def _bind(listen: str, exits: contextlib.AsyncExitStack) -> list[socket.socket]:
    host, _, port = listen.rpartition(":")
    sockets: list[socket.socket] = []
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        for family, _, _, _, address in dict.fromkeys(found):
            number = sockets[0].getsockname()[1] if sockets else int(port)
            try:
                bound = socket.create_server((address[0], number, *address[2:]), family=family, backlog=4096)
            except OSError as error:
                if len(found) == 1 or error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    raise
                continue  # Such as localhost's ::1, where IPv6 is off.
            bound.setblocking(False)
            # Connections inherit these. They bound what the kernel holds, and what one turn of the loop reads.
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 * 1024)
            bound.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, 256 * 1024)
            sockets.append(exits.enter_context(bound))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise BadSettings(f"setting listen: cannot use {listen}: {cause}") from None
    if not sockets:
        raise BadSettings(f"setting listen: cannot use {listen}: it is not an address of this machine")
    return sockets


@contextlib.asynccontextmanager
async def listening(
    server: web.Server, settings: Settings, most_callers: int, metrics: Metrics
) -> AsyncIterator[Listener]:
    """Take connections. It accepts by itself, since the event loop would hide connections in a TLS handshake."""
    loop, tasks = asyncio.get_running_loop(), Tasks(OSError)
    connections = Connections(most_callers, settings.limits, metrics)

    def accept(bound: socket.socket) -> None:
        for _ in range(_AT_ONCE):
            try:
                accepted, _address = bound.accept()
            except OSError:
                return
            connection = Connection(connections, server, connections.limits.idle_timeout)
            connection.task = tasks.spawn(take_up(accepted, connection))
            connection.task.add_done_callback(partial(clean_up, accepted, connection))
            connections.add(connection)

    async def take_up(accepted: socket.socket, connection: Connection) -> None:
        # The transport owns this object. `accepted` is left holding nothing, so it is never closed twice.
        own = socket.socket(accepted.family, accepted.type, socket.IPPROTO_TCP, accepted.detach())
        await loop.connect_accepted_socket(lambda: connection, own, ssl=listener.tls)

    def clean_up(accepted: socket.socket, connection: Connection, task: asyncio.Task[None]) -> None:
        accepted.close()
        if task.cancelled() or task.exception():
            connections.forget(connection)

    async with contextlib.AsyncExitStack() as exits:
        exits.push_async_callback(tasks.close)
        sockets = _bind(settings.listen, exits)
        tls = settings.tls.context() if settings.tls else None
        listener = Listener(sockets[0].getsockname()[1], connections, tls)
        for bound in sockets:
            loop.add_reader(bound.fileno(), accept, bound)
            exits.callback(loop.remove_reader, bound.fileno())
        tasks.spawn(connections.drop_dawdlers())
        yield listener
