"""Putting changed settings into effect in a running gateway: all of them, or none."""

import asyncio
import ssl
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn

import structlog
from pydantic import BaseModel

from gateway.open_files import Shares, share_open_files
from gateway.platform.cameras import Cameras, MissingExtra
from gateway.platform.connections import Trust, trust_of
from gateway.server import Server
from gateway.settings import Settings
from gateway.settings_file import BadSettings
from gateway.tasks import giving_way

log = structlog.get_logger()

RELOADED = frozenset(
    {
        "platform.access_token",
        "platform.app_key",
        "platform.secret_key",
        "platform.ca_file",
        "tls.certificate",
        "tls.key",
        "cameras",
        "limits.rate",
        "limits.query_connections",
        "limits.download_connections",
        "limits.command_connections",
        "limits.stop_connections",
        "limits.confirmation_reads",
        "limits.confirmation_rate",
        "limits.reply_bytes",
        "limits.cache_bytes",
        "limits.connections",
        "limits.buffer_bytes",
        "limits.caller_timeout",
        "limits.idle_timeout",
    }
)
"""The settings that a reload puts into effect. Any other needs a restart, as does adding or removing `[tls]`."""
_PATIENCE = 10.0
"""Seconds for reading the files. One on a disk that hangs must not keep every later reload waiting."""


class _Prepared(NamedTuple):
    """New settings, and all that could fail in using them."""

    settings: Settings
    changed: list[str]
    tls: ssl.SSLContext | None
    trust: Trust
    cameras: Cameras
    files: Shares


class Reloader:
    def __init__(self, server: Server, read: Callable[[], Settings]) -> None:
        """`read` gives the settings as they are now, or raises `BadSettings`. It runs on a thread."""
        self._server = server
        self._read = read
        self._failed = server.gateway.metrics.reload_failed

    async def run(self, wanted: asyncio.Event) -> NoReturn:
        """Reload whenever `wanted` is set. Any number of requests during one reload make one more."""
        while True:
            await wanted.wait()
            wanted.clear()
            await self.reload()

    async def reload(self) -> None:
        try:
            async with asyncio.timeout(_PATIENCE):
                prepared = await asyncio.to_thread(giving_way, self._prepare)
        except (BadSettings, MissingExtra) as error:
            self._refuse(str(error))
        except TimeoutError:
            self._refuse(f"the settings, or a file that they name, could not be read in {_PATIENCE:g} s")
        except Exception as error:  # Such as a certificate that was replaced between its check and its use.
            self._refuse("the settings, or a file that they name, could not be used", error)
        else:
            self._apply(prepared)
            self._failed.set(0)
            log.info("settings reloaded", changed=prepared.changed)

    def _refuse(self, cause: str, error: Exception | None = None) -> None:
        self._failed.set(1)
        log.error("settings not reloaded, and nothing has changed", cause=cause, exc_info=error)

    def _prepare(self) -> _Prepared:
        settings = self._read()
        changed = [*_differences(self._server.gateway.settings, settings)]
        if fixed := [name for name in changed if name not in RELOADED]:
            raise BadSettings(f"only a restart can change {', '.join(fixed)}")
        tls = settings.tls.context() if settings.tls else None
        trust, cameras = trust_of(settings.platform), Cameras(settings.cameras)
        return _Prepared(settings, changed, tls, trust, cameras, share_open_files(settings))

    def _apply(self, new: _Prepared) -> None:
        """One step of the event loop, in which nothing can fail."""
        gateway, settings, limits = self._server.gateway, new.settings, new.settings.limits
        if limits != gateway.settings.limits:
            gateway.reads.set_limits(limits)
        gateway.settings = settings
        gateway.mask.add(settings.platform)
        gateway.platform.reconfigure(settings.platform, limits, new.trust)
        gateway.platform.most_stops = new.files.stops
        gateway.queries.kept.reset(limits.cache_bytes)  # Another credential may be shown other things.
        gateway.cameras.change_to(new.cameras)
        self._server.middleware.rate_limit.set_rate(limits.rate)
        self._server.listener.tls = new.tls
        self._server.listener.connections.set_limits(new.files.callers, limits)


def _differences(old: BaseModel, new: BaseModel, prefix: str = "") -> Iterator[str]:
    """The dotted names of the settings that differ."""
    for name, before in old:
        after = getattr(new, name)
        if isinstance(before, BaseModel) and isinstance(after, BaseModel):
            yield from _differences(before, after, f"{prefix}{name}.")
        elif before != after:
            yield prefix + name
