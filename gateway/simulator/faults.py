"""Faults to order for coming calls, and the waits that they cause."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import pydantic
from pydantic import ConfigDict, Field

from .commands import COMMANDS
from .queries import QUERIES

DOWNLOAD = "result/resource"

Kind = Literal[
    "drop_before",
    "drop_after",
    "502_before",
    "502_after",
    "garbled",
    "cut_reply",
    "slow_reply",
    "hang_before",
    "act_late",
    "lagging_reads",
    "refuse",
    "fail_after",
    "proxy_timeout",
    "freeze",
    "dispatch_fails",
    "cut_download",
    "changed_download",
    "outage",
    "hold",
]
_ONLY_PATH = {"dispatch_fails": "issue", "cut_download": DOWNLOAD, "changed_download": DOWNLOAD}


@pydantic.dataclasses.dataclass(frozen=True, config=ConfigDict(extra="forbid", ser_json_inf_nan="strings"))
class Fault:
    """What goes wrong, and for which calls. docs/simulator.md describes each kind."""

    kind: Kind
    path: str | None = None  # None is any command, or the one path that the kind suits; "*" is any call
    count: Annotated[int, Field(ge=1)] | None = 1  # None is every matching call
    seconds: Annotated[float, Field(ge=0)] = math.inf  # without it, a wait lasts until released
    delay: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 5  # for proxy_timeout and freeze
    match: dict[str, Any] = field(default_factory=dict)
    request_id: str | None = None
    skip: Annotated[int, Field(ge=0)] = 0  # matching calls to let through first
    hold: Literal["before", "after"] | None = None  # also wait to be released, before or after acting
    status: Annotated[int, Field(ge=300, le=599)] = 502
    reply: Literal["drop", "answer"] | None = None  # lagging_reads drops, dispatch_fails answers
    acts: bool = False  # whether the call that sets off an outage is carried out
    after_bytes: Annotated[int, Field(ge=0)] | None = None  # where a download is cut; None is half way

    def __post_init__(self) -> None:
        if self.path not in (None, "*", DOWNLOAD, *COMMANDS, *QUERIES):
            raise ValueError(f"path {self.path!r} is no operation; give one such as 'issue', or '*'")
        if self.kind in _ONLY_PATH and self.path not in (None, _ONLY_PATH[self.kind]):
            raise ValueError(f"{self.kind} applies only to the path {_ONLY_PATH[self.kind]!r}")

    @property
    def immediate(self) -> bool:
        """An outage that names no call starts when it is ordered."""
        return self.kind == "outage" and not (self.path or self.match or self.request_id)

    def suits(self, path: str, fields: dict[str, Any]) -> bool:
        wanted = self.path or _ONLY_PATH.get(self.kind)
        if not (path in COMMANDS if wanted is None else wanted in ("*", path)):
            return False
        return all(str(fields.get(name)) == str(value) for name, value in self.match.items())


@dataclass(eq=False)
class _Order:
    fault: Fault
    seen: int = 0


class Orders:
    """Faults to come. A call gets the oldest that names its request id, else the oldest that suits."""

    def __init__(self) -> None:
        self._by_request_id: dict[str | None, list[_Order]] = {}

    def add(self, fault: Fault) -> None:
        self._by_request_id.setdefault(fault.request_id, []).append(_Order(fault))

    def pending(self) -> list[Fault]:
        return [order.fault for orders in self._by_request_id.values() for order in orders]

    def clear(self) -> None:
        self._by_request_id.clear()

    def take(self, path: str, request_id: str | None, fields: dict[str, Any]) -> Fault | None:
        for key in dict.fromkeys((request_id, None)):
            orders = self._by_request_id.get(key, [])
            for order in orders:
                fault = order.fault
                if not fault.suits(path, fields):
                    continue
                order.seen += 1
                if order.seen <= fault.skip:
                    continue
                if order.seen - fault.skip == fault.count:
                    orders.remove(order)
                    if not orders:
                        del self._by_request_id[key]
                return fault
        return None


class Waits:
    """Work that faults have put off, each piece until its time or until it is released."""

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[None], tuple[Fault, Callable[[], object]]] = {}

    def defer(self, fault: Fault, seconds: float, then: Callable[[], object]) -> asyncio.Future[None]:
        """Call `then` after `seconds` of the event loop's time, or inside `release`. The future is done after that."""
        loop = asyncio.get_running_loop()
        wait = loop.create_future()
        self._waiting[wait] = fault, then
        if math.isfinite(seconds):
            timer = loop.call_later(seconds, self.end, wait)
            wait.add_done_callback(lambda _: timer.cancel())
        return wait

    def end(self, wait: asyncio.Future[None]) -> None:
        if wait in self._waiting and not wait.done():
            _, then = self._waiting.pop(wait)
            wait.set_result(None)
            then()

    def release(self, chosen: Callable[[Fault], bool]) -> int:
        waits = [wait for wait, (fault, _) in self._waiting.items() if chosen(fault)]
        for wait in waits:
            self.end(wait)
        return len(waits)

    def abandon(self) -> None:
        while self._waiting:
            self._waiting.popitem()[0].cancel()
