"""Following a patrol: waiting for its end, and reading what it found."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar
from urllib.parse import quote

from gateway.client.errors import BusinessError, GatewayError, RunFailed, TransportError, WaitTimeout
from gateway.client.outcome import Outcome
from gateway.client.record import text
from gateway.client.records import Template
from gateway.client.views import EntryDetail, ResultPage, RunView, TaskResult
from gateway.client.wire import Answer

T = TypeVar("T")
Call = Callable[..., Awaitable[Answer]]
"""`Calls._call`."""

LONGEST_RUN = 6 * 3600.0
_LONG_POLL = 25.0
"""Shorter than a proxy's usual patience."""
_READ_TIMEOUT = 35.0
"""Longer than the gateway's two attempts at a query."""
_SETTLING = 120.0
"""Longer than the gateway, with its defaults, looks for a run's code, or awaits its last analysis."""
_PAUSE = 1.0
_GRACE = 2.0
_SCHEDULED = (2, 3, 4)
"""Each `executeType` but the immediate one."""
_ENDINGS = {
    "terminated": "was terminated before its end",
    "dispatch_failed": "could not be dispatched to its robot. The platform may still start it",
    "overdue": "is overdue. The platform may still start it",
    "removed": "has left the platform's lists, as a cancelled run does",
}


class Run:
    """A patrol, from `Client.patrol` or `Client.run`."""

    def __init__(self, call: Call, code: str | None, outcome: Outcome | None = None) -> None:
        self.code = (text(code) or "").strip() or None
        """Its `taskExecuteCode`. If the platform's answer had none, None until the gateway has found it."""
        self.outcome = outcome
        """Of the command that started it."""
        self.last: RunView | None = None
        """How it stood when it was last read."""
        self._call = call

    def __repr__(self) -> str:
        return f"<Run {self.code}>"

    async def state(self) -> RunView:
        """How it stands now."""
        return await self._read(await self._code(_SETTLING), 0, _READ_TIMEOUT)

    async def wait(self, timeout: float | None = LONGEST_RUN) -> RunView:
        """Wait until it has finished, through any outage. Raises `RunFailed` if it ends otherwise, or `WaitTimeout`."""
        return [state async for state in self.watch(timeout, every=_LONG_POLL)][-1]

    async def watch(self, timeout: float | None = LONGEST_RUN, *, every: float = 2) -> AsyncIterator[RunView]:
        """As `wait`, but gives its state at once and then at each change, the end included."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        before = None
        try:
            code = await self._code(deadline - time.monotonic())
            async for state in _polling(partial(self._read, code), deadline, every):
                if state != before:
                    yield (before := state)
                if state.ended and state.status == "finished":
                    return
                if state.ended:
                    raise _failure(state)
        except TransportError as error:
            raise WaitTimeout(f"The time is up, and the run could not be read: {error}") from error
        raise WaitTimeout(f"The time is up, and run {code} is still {state.status}. Nothing has stopped it.")

    async def results(self) -> list[TaskResult]:
        """One for each point so far. Once it has ended, this waits for analyses that are still to come."""
        code, found = await self._code(_SETTLING), list[TaskResult]()
        polls = _polling(partial(read_results, self._call, code), time.monotonic() + _SETTLING, _LONG_POLL)
        async for found, page in polls:
            if not page.incomplete and (page.settled or not (await self._latest()).ended):
                return found
        if page.incomplete:
            raise TransportError(f"The results of run {code} are not complete: the platform cannot be read.")
        return found

    async def _latest(self) -> RunView:
        return self.last if self.last and self.last.ended else await self.state()

    async def _read(self, code: str, wait: float, timeout: float) -> RunView:
        answer = await self._call("GET", f"/v1/runs/{quote(code, safe='')}", timeout, _prefer(wait))
        self.last = RunView(answer.json)
        return self.last

    async def _code(self, patience: float) -> str:
        """Where the platform named no run, the gateway looks for it, and puts it in the command's entry."""
        if self.code:
            return self.code
        outcome = self.outcome
        assert outcome
        path = f"/v1/ledger/{outcome.ledger_id}"
        kind, why = WaitTimeout if patience < _SETTLING else BusinessError, "has named no run to follow."
        deadline, plan = time.monotonic() + min(patience, _SETTLING), None
        async for answer in _polling(lambda _, timeout: self._call("GET", path, timeout), deadline, 0):
            if code := (entry := EntryDetail(answer.json)).result:
                self.code = code
                return code
            if (plan := plan or await self._plan(entry.target, deadline)) in _SCHEDULED:
                kind, why = BusinessError, f"{entry.target} has a schedule, so there is no run to follow."
                break
        raise kind(
            f"The platform accepted the patrol, but {why}", ledger_id=outcome.ledger_id, key=outcome.key
        )

    async def _plan(self, template: str, deadline: float) -> int | None:
        """A template's `executeType`, if it can be read."""
        timeout = min(_READ_TIMEOUT, max(0, deadline - time.monotonic()) + _GRACE)
        with suppress(GatewayError):
            answer = await self._call(
                "POST", "/remoteApi/taskModelByCode", timeout, json={"taskCode": template}
            )
            return (Template._of(answer.data()) or Template()).execute_type
        return None


async def read_results(
    call: Call, code: str, wait: float = 0, timeout: float = _READ_TIMEOUT
) -> tuple[list[TaskResult], ResultPage]:
    """The results on every page, and the page that says least for them."""
    pages: list[ResultPage] = []
    while not pages or pages[-1].next_cursor is not None:
        query = {"taskExecuteCode": code, "cursor": pages[-1].next_cursor if pages else ""}
        answer = await call("GET", "/v1/results", timeout, _prefer(0 if pages else wait), params=query)
        pages.append(ResultPage(answer.json))
    return [each for page in pages for each in page.items_], max(
        pages, key=lambda page: bool(page.incomplete)
    )


async def _polling(
    read: Callable[[float, float], Awaitable[T]], deadline: float, hold: float
) -> AsyncIterator[T]:
    """What `read(wait, timeout)` gives, at once and then by long polls. Only the last one's failure is raised."""
    wait = 0.0
    while True:
        began = time.monotonic()
        left = max(0, deadline - began)
        try:
            yield await read(min(wait, left), min(wait + _READ_TIMEOUT, left + _GRACE))
            if not wait and hold and left:
                wait = hold
                continue
            if time.monotonic() >= deadline:
                return
        except TransportError:
            if time.monotonic() >= deadline:
                raise
        await asyncio.sleep(min(began + _PAUSE, deadline) - time.monotonic())


def _prefer(wait: float) -> dict[str, str]:
    return {"Prefer": f"wait={wait:.3f}"} if wait else {}


def _failure(state: RunView) -> RunFailed:
    ending = _ENDINGS.get(state.status, f"has ended with the platform's status {state.platform_status}")
    error = RunFailed(f"Run {state.code} {ending}.", code=state.status)
    error.state = state
    return error
