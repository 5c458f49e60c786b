"""One TCP connection to a server. Requests share it, and replies come in any order."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Container, Mapping
from contextlib import asynccontextmanager

from . import frames
from .errors import Garbled, Refused, RocketMQError, Unavailable
from .frames import Credentials, Frame
from .source import Address

_MEMBERS_CHANGED = 40  # A request from the broker.
_NOT_SUPPORTED = 3
_PASSING = {2: "busy", 14: "not ready", 17: "no such topic", 215: "flow control", 1500: "shutting down"}
_LASTING = {16: "no permission", 26: "the group does not exist; create it on the broker"}


class Connection:
    """Get one from `connect`. Once it has failed, every request raises the same error."""

    def __init__(
        self, address: Address, writer: asyncio.StreamWriter, credentials: Credentials | None, timeout: float
    ) -> None:
        self.changed = asyncio.Event()
        """Set when the group's members change or the connection fails."""
        self._address = address
        self._writer = writer
        self._credentials = credentials
        self._timeout = timeout
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Frame | RocketMQError]] = {}
        self._failure: RocketMQError | None = None

    async def request(
        self,
        code: int,
        fields: Mapping[str, object],
        body: bytes = b"",
        *,
        accept: Container[int] = (0,),
        held: float = 0,
    ) -> Frame:
        """The reply, if its code is in `accept`. The server may hold the request for `held` seconds."""
        if self._failure:
            raise self._failure
        request = Frame(code, next(self._ids) % 2**31, {name: str(v) for name, v in fields.items()}, body)
        answer = self._waiting[request.opaque] = asyncio.Future[Frame | RocketMQError]()
        # No drain: each caller waits for its reply, which bounds what is buffered.
        self._writer.write(frames.encode(self._credentials.sign(request) if self._credentials else request))
        try:
            async with asyncio.timeout(self._timeout + held):
                reply = await answer
        except TimeoutError:
            reply = self._fail(Unavailable(f"{self._address} did not answer in {self._timeout + held:g} s"))
        finally:
            del self._waiting[request.opaque]
        if isinstance(reply, RocketMQError):
            raise reply
        if reply.code not in accept:
            raise self._refusal(request, reply)
        return reply

    async def listen(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                size = int.from_bytes(await reader.readexactly(4))
                if size > frames.MAX_FRAME:
                    raise Garbled("a frame is over 16 MiB")
                self._receive(frames.decode(await reader.readexactly(size)))
        except (OSError, EOFError):
            self._fail(Unavailable(f"{self._address} closed the connection"))
        except Garbled as error:
            self._fail(Garbled(f"{self._address} does not speak RocketMQ's remoting protocol: {error}"))

    def _receive(self, frame: Frame) -> None:
        if frame.flag & frames.RESPONSE:
            answer = self._waiting.get(frame.opaque)
            if answer and not answer.done():
                answer.set_result(frame)
        elif frame.code == _MEMBERS_CHANGED:
            self.changed.set()
        elif not frame.flag & frames.ONE_WAY:
            self._writer.write(frames.encode(Frame(_NOT_SUPPORTED, frame.opaque, flag=frames.RESPONSE)))

    def _fail(self, error: RocketMQError) -> RocketMQError:
        self._failure = self._failure or error
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_result(self._failure)
        self.changed.set()
        return self._failure

    def _refusal(self, request: Frame, reply: Frame) -> RocketMQError:
        remark = reply.remark
        if self._credentials:  # Brokers quote the access key when they turn it down.
            remark = remark.replace(self._credentials.access_key, "***")
        # Some remarks go on with a Java stack trace.
        reasons = (_PASSING.get(reply.code), _LASTING.get(reply.code), remark.partition("\n")[0][:200])
        text = f"{self._address} answered request {request.code} with code {reply.code}"
        return (Unavailable if reply.code in _PASSING else Refused)(": ".join(filter(None, (text, *reasons))))


@asynccontextmanager
async def connect(
    address: Address, credentials: Credentials | None, timeout: float
) -> AsyncIterator[Connection]:
    """`timeout` is the seconds allowed for connecting, and for each reply."""
    try:
        async with asyncio.timeout(timeout):
            reader, writer = await asyncio.open_connection(address.host, address.port)
    except (OSError, UnicodeError) as error:  # The resolver raises the latter for an impossible name.
        raise Unavailable(f"cannot connect to {address}: {str(error) or 'timed out'}") from None
    connection = Connection(address, writer, credentials, timeout)
    listening = asyncio.create_task(connection.listen(reader))
    try:
        yield connection
    finally:
        listening.cancel()
        writer.transport.abort()
        await asyncio.wait([listening])
