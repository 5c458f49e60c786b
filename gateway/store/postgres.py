"""The driver's connection. Only this module needs the extra "postgres"."""

from collections.abc import Mapping
from typing import Any

import asyncpg  # type: ignore[import-untyped]


class _Connection(asyncpg.Connection):  # type: ignore[misc]
    async def close(self, *, timeout: float | None = None) -> None:
        """At once. After a cancelled statement, asyncpg's own waits for a hanging server without limit."""
        self.terminate()


async def connect(url: str, timeout: float, settings: Mapping[str, str]) -> Any:
    """asyncpg reads the URL itself, so libpq's parameters work: `sslmode`, `sslrootcert` and the rest."""
    return await asyncpg.connect(url, timeout=timeout, server_settings=settings, connection_class=_Connection)
