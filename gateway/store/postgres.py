"""The driver's connections. Only this module needs the extra "postgres"."""

import asyncio
from collections.abc import Mapping
from typing import Any

import asyncpg  # type: ignore[import-untyped]
from sqlalchemy import URL


class _Connection(asyncpg.Connection):  # type: ignore[misc]
    async def close(self, *, timeout: float | None = None) -> None:
        """At once. After a cancelled statement, asyncpg's own waits for a hanging server without limit."""
        self.terminate()


class Sessions:
    """Opens connections, and sees that each is closed whenever its user is cancelled."""

    def __init__(self, url: URL, timeout: float) -> None:
        """`url` is as `postgres_url` gives it. `timeout` is for all its hosts together."""
        self._url = url.difference_update_query(["connect_timeout"]).render_as_string(hide_password=False)
        self._hosts = _hosts(url)
        asked = float(str(url.query.get("connect_timeout", 0)))
        self._timeout = min(timeout / len(self._hosts), asked if asked > 0 else timeout)
        self._made: list[asyncio.Task[Any]] = []

    async def open(self, settings: Mapping[str, str]) -> Any:
        connecting = asyncio.create_task(self._connect(settings))
        self._made = [*(made for made in self._made if not made.done() or _is_open(made)), connecting]
        try:
            return await asyncio.shield(connecting)  # Cancelled in its handshake, asyncpg logs an error.
        except asyncio.CancelledError:
            connecting.add_done_callback(_terminate)
            raise

    async def _connect(self, settings: Mapping[str, str]) -> Any:
        """To the first host that takes writes. Given all at once, asyncpg would spend its time on a silent one."""
        untried = iter(hosts := self._hosts)
        while True:
            host = next(untried)
            try:
                connection = await asyncpg.connect(
                    self._url,
                    timeout=self._timeout,
                    server_settings=settings,
                    connection_class=_Connection,
                    **host,
                )
            except (OSError, asyncpg.CannotConnectNowError, asyncpg.TargetServerAttributeNotMatched):
                if host is hosts[-1]:
                    raise
            else:
                # It is tried first next time.
                self._hosts = sorted(hosts, key=lambda other: other is not host)
                return connection

    async def close(self) -> None:
        """Also those that a cancelled user is still giving back to a pool."""
        made, self._made = self._made, []
        if made:
            await asyncio.wait(made)
        for each in made:
            _terminate(each)


def _hosts(url: URL) -> list[dict[str, Any]]:
    """For each host, the arguments that choose it. A replica would grant the instance's lock a second time."""
    hosts, ports = (str(url.query.get(name, "")).split(",") for name in ("host", "port"))
    if len(hosts) == 1:
        return [{}]
    return [
        {"host": host, "port": int(port), "target_session_attrs": "read-write"}
        for host, port in zip(hosts, ports, strict=True)
    ]


def _is_open(made: asyncio.Task[Any]) -> bool:
    return not made.cancelled() and made.exception() is None and not made.result().is_closed()


def _terminate(made: asyncio.Task[Any]) -> None:
    if _is_open(made):
        made.result().terminate()
