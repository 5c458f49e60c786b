"""A server that answers with whatever bytes a test gives it."""

import asyncio
import contextlib
import re
import socket
import struct


def http(body=b"", *headers, status="200 OK"):
    return (
        "\r\n".join([f"HTTP/1.1 {status}", *headers, f"Content-Length: {len(body)}", "", ""]).encode() + body
    )


def reset(writer):
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


@contextlib.asynccontextmanager
async def raw_server(answer):
    """Gives its URL. `answer(writer)` is awaited for each request."""
    connections = {}

    async def serve(reader, writer):
        connections[asyncio.current_task()] = writer
        with contextlib.suppress(asyncio.IncompleteReadError, OSError), contextlib.closing(writer):
            while not writer.is_closing():
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                await answer(writer)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            for writer in connections.values():
                writer.transport.abort()
            await asyncio.gather(*connections)


def answering(data):
    """A server that gives every request `data`, and then closes the connection without notice."""

    async def answer(writer):
        writer.write(data)
        writer.close()

    return raw_server(answer)
