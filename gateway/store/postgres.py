"""The driver's connections. Only this module needs the extra "postgres"."""

import asyncio
from collections.abc import Mapping
from typing import Any

import asyncpg  # type: ignore[import-untyped]


class _Connection(asyncpg.Connection):  # type: ignore[misc]
    async def close(self, *, timeout: float | None = None) -> None:
        """At once. After a cancelled statement, asyncpg's own waits for a hanging server without limit."""
        self.terminate()


class Sessions:
    """Opens connections, and sees that each is closed whenever its user is cancelled."""

    def __init__(self, url: str, timeout: float) -> None:
        """asyncpg reads the URL itself, so libpq's parameters work: `sslmode`, `sslrootcert` and the rest."""
        self._url = url
        self._timeout = timeout
        self._made: list[asyncio.Task[Any]] = []

    async def open(self, settings: Mapping[str, str]) -> Any:
        connecting = asyncio.create_task(
            asyncpg.connect(
                self._url, timeout=self._timeout, server_settings=settings, connection_class=_Connection
            )
        )
        self._made = [*(made for made in self._made if not made.done() or _is_open(made)), connecting]
        try:
            return await asyncio.shield(connecting)  # Cancelled in its handshake, asyncpg logs an error.
        except asyncio.CancelledError:
            connecting.add_done_callback(_terminate)
            raise

    async def close(self) -> None:
        """Also those that a cancelled user is still giving back to a pool."""
        made, self._made = self._made, []
        if made:
            await asyncio.wait(made)
        for each in made:
            _terminate(each)


def _is_open(made: asyncio.Task[Any]) -> bool:
    return not made.cancelled() and made.exception() is None and not made.result().is_closed()


def _terminate(made: asyncio.Task[Any]) -> None:
    if _is_open(made):
        made.result().terminate()
