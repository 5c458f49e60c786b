"""The client for code that is not async. It has no logic of its own: each call goes to a `Client`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from ssl import SSLContext
from typing import Self

from gateway.client.client import Client
from gateway.client.commands import SyncCommands
from gateway.client.drive import Drive
from gateway.client.errors import Closed, keyed
from gateway.client.event import Event
from gateway.client.outcome import Outcome
from gateway.client.portal import Blocking, Portal, blocking, blocking_as, iterating, wrapping
from gateway.client.queries import SyncQueries
from gateway.client.run import Run
from gateway.client.stream import EventStream, Status
from gateway.client.views import LockoutDetail, RunView


class SyncRun(Blocking):
    """A `Run` whose calls block."""

    _inner: Run
    state = blocking(Run.state)
    wait = blocking(Run.wait)
    watch = iterating(Run.watch)
    results = blocking(Run.results)

    @property
    def code(self) -> str | None:
        return self._inner.code

    @property
    def outcome(self) -> Outcome | None:
        return self._inner.outcome

    @property
    def last(self) -> RunView | None:
        return self._inner.last


class SyncDrive(Blocking):
    """A `Drive` whose calls block."""

    _inner: Drive
    step = blocking(Drive.step)
    stop = blocking(Drive.stop)
    close = blocking(Drive.close)

    @property
    def id(self) -> str:
        return self._inner.id

    @property
    def robot(self) -> str:
        return self._inner.robot


class SyncEventStream(Blocking):
    """An `EventStream` for a plain `for`."""

    _inner: EventStream

    def __iter__(self) -> Iterator[Event]:
        with suppress(Closed):
            yield from self._portal.iterate(aiter(self._inner))

    @property
    def cursor(self) -> str | None:
        return self._inner.cursor

    @property
    def status(self) -> Status:
        return self._inner.status


class SyncClient(SyncQueries, SyncCommands):
    """`with SyncClient(url, token) as site:` has the methods of `Client`, and they block.

    Threads may share one, and it works where an event loop is running, as in a notebook.
    """

    _inner: Client

    def __init__(self, url: str, token: str, *, ssl: SSLContext | None = None) -> None:
        client = Client(url, token, ssl=ssl)
        super().__init__(Portal(client.close), client)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """As `Client.close`. One that is dropped, or still open when Python ends, is closed too."""
        self._portal.close()

    query = blocking(Client.query)
    command = blocking(Client.command)
    download = blocking(Client.download)
    entry = blocking(Client.entry)
    results = blocking(Client.results)
    place_lockout = blocking(Client.place_lockout)
    lockouts = blocking(Client.lockouts)
    release_lockout = blocking(Client.release_lockout)
    drives = blocking(Client.drives)
    end_drive = blocking(Client.end_drive)

    create_webhook = blocking(Client.create_webhook)
    recover_webhook = blocking(Client.recover_webhook)
    rotate_webhook = blocking(Client.rotate_webhook)
    replace_webhook_key = blocking(Client.replace_webhook_key)
    delete_webhook = blocking(Client.delete_webhook)

    patrol = blocking_as(SyncRun, Client.patrol)
    begin_drive = blocking_as(SyncDrive, Client.begin_drive)
    run = wrapping(SyncRun, Client.run)
    events = wrapping(SyncEventStream, Client.events)

    @contextmanager
    def lockout(
        self, robot: str | None, reason: str, *, stop: bool = False, key: str | None = None
    ) -> Iterator[LockoutDetail]:
        """A lockout for the length of a block. An exception or Ctrl-C leaves it in force."""
        with ExitStack() as block:
            with keyed(key) as key:
                placed = block.enter_context(
                    self._portal.enter(self._inner.lockout(robot, reason, stop=stop, key=key))
                )
            yield placed

    @contextmanager
    def drive(self, robot: str) -> Iterator[SyncDrive]:
        """A drive for the length of a block. However that is left, the robot is stopped and the drive ended."""
        with self._portal.enter(self._inner.drive(robot)) as drive:
            yield SyncDrive(self._portal, drive)
