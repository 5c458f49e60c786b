"""Loading confirmers, and running them so that none can harm the gateway."""

import asyncio
import contextlib
import copy
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

import orjson
import structlog
from pydantic import ValidationError

from confirmers import CameraStatus, Case, Command, Confirmer, Judgement, NoEvidence, Site
from confirmers.protocol import Disturbed, Incomplete
from confirmers.settings import ConfirmSettings
from gateway.tasks import done_within
from policies.actions import ACTIONS
from policies.entry import say
from policies.judgement import NoLook

T = TypeVar("T")
log = structlog.get_logger()

GROUP = "station_gateway.confirmers"
_MAX_BYTES = 256 * 1024
"""Of a baseline, or of a judgement with its evidence, for each 1,000 codes that the command names."""
_TOO_SLOW = NoLook(say("The confirmer did not answer in time."))


def _room(command: Command) -> int:
    return _MAX_BYTES * (1 + (len(command.codes) - 1) // 1000)


class BadPlugin(Exception):
    """Its text names the confirmer."""


@dataclass(frozen=True, slots=True)
class _RemoteSite:
    """The site, as seen from a plugin's own thread."""

    _site: Site
    _loop: asyncio.AbstractEventLoop

    @property
    def settings(self) -> ConfirmSettings:
        return self._site.settings

    async def query(self, operation: str, **fields: Any) -> Any:
        return await _on(self._loop, self._site.query(operation, **fields))

    async def camera(self, code: str) -> CameraStatus | None:
        return await _on(self._loop, self._site.camera(code))


def _on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class Plugin:
    """A loaded confirmer. A site's own gets a thread to itself, so that even a blocking call holds up nothing."""

    def __init__(self, name: str, confirmer: Confirmer, *, built_in: bool) -> None:
        self.name = name
        self.built_in = built_in
        self.overlaps = getattr(confirmer, "baseline_overlaps", False) is True
        """Its baseline is read while the command is sent."""
        self._confirmer = confirmer
        self._loop: asyncio.AbstractEventLoop | None = None

    async def baseline(self, command: Command, site: Site, seconds: float) -> Any:
        """A command's baseline, or None if there is none to be had."""
        command = self._isolated(command)
        value = await self._run(lambda site: self._confirmer.baseline(command, site), site, seconds)
        if value is None or isinstance(value, NoLook):
            return None
        try:
            json = orjson.dumps(value)
        except TypeError:
            log.warning("baseline is not JSON", confirmer=self.name)
            return None
        return orjson.loads(json) if len(json) <= _room(command) else None

    async def judge(self, case: Case, site: Site, seconds: float) -> Judgement | NoLook:
        case = self._isolated(case)
        value = await self._run(lambda site: self._confirmer.judge(case, site), site, seconds)
        if isinstance(value, NoLook):
            return value
        try:
            if isinstance(value, Judgement):
                judgement = Judgement.model_validate(value)
                if len(orjson.dumps(judgement.model_dump())) <= _room(case.command):
                    return judgement
        except (ValidationError, TypeError):
            pass
        return NoLook(say("The confirmer returned something that is not a judgement."), type(value).__name__)

    def _isolated(self, value: T) -> T:
        """A copy for a site's plugin, which must not be able to edit a command that is about to be sent."""
        return value if self.built_in else copy.deepcopy(value)

    async def _run(self, step: Callable[[Site], Awaitable[object]], site: Site, seconds: float) -> object:
        if self.built_in:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    return await self._guarded(step, site)
            return _TOO_SLOW
        running = _on(self._own_loop(), self._guarded(step, _RemoteSite(site, asyncio.get_running_loop())))
        try:
            answered = await done_within(running, seconds) and not running.cancelled()
            return running.result() if answered else _TOO_SLOW
        finally:
            running.cancel()

    async def _guarded(self, step: Callable[[Site], Awaitable[object]], site: Site) -> object:
        try:
            return await step(site)
        except NoEvidence as error:
            detail = str(error)[:300].encode(errors="replace").decode().replace("\0", "")
            incomplete, disturbed = isinstance(error, Incomplete), isinstance(error, Disturbed)
            return NoLook(say("A read failed, which is no evidence."), detail, incomplete, disturbed)
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            log.warning("confirmer raised", confirmer=self.name, exc_info=error)
            return NoLook(say("The confirmer raised an error."), type(error).__name__)

    def _own_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[self._loop], name=self.name, daemon=True).start()
        return self._loop

    def close(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._loop = None


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()


def load_plugins(points: Iterable[EntryPoint] | None = None) -> dict[str, Plugin]:
    """The confirmer for each action. A site's own comes before a built-in one."""
    chosen: dict[str, Plugin] = {}
    for point in entry_points(group=GROUP) if points is None else points:
        try:
            confirmer = point.load()()
            covers = set(confirmer.covers)
            if not (callable(confirmer.baseline) and callable(confirmer.judge)):
                raise TypeError("baseline and judge must be methods")
        except (Exception, SystemExit) as error:
            raise BadPlugin(f"confirmer {point.name} cannot load: {type(error).__name__}: {error}") from None
        plugin = Plugin(point.name, confirmer, built_in=point.module.startswith("confirmers."))
        for action in covers:
            if action not in ACTIONS or ACTIONS[action].unlisted:
                raise BadPlugin(f"confirmer {point.name} covers {action!r}, which is not a listed action")
            other = chosen.get(action)
            if other and other.built_in == plugin.built_in:
                raise BadPlugin(f"confirmers {other.name} and {point.name} both cover {action}: remove one")
            if not other or other.built_in:
                chosen[action] = plugin
    return chosen
