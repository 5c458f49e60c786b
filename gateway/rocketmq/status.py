"""Sums up the state of a consumer's parts as one status."""

from collections.abc import Callable, Hashable
from typing import Literal

import structlog

from .errors import RocketMQError, Unavailable

Status = Literal["connecting", "connected", "reconnecting", "disconnected", "error"]

_WORST_FIRST: tuple[Status, ...] = ("error", "connecting", "connected")

log = structlog.get_logger(__name__)


class StatusBoard:
    """Tells `on_status` the worst status of any part, with that status's details, whenever either changes."""

    def __init__(self, on_status: Callable[[Status, str], object]) -> None:
        self._on_status = on_status
        self._parts: dict[Hashable, tuple[Status, str]] = {}
        self._told: tuple[Status, str] | None = None
        self._has_connected = False

    def set(self, part: Hashable, status: Status, detail: str = "") -> None:
        self._parts[part] = status, detail
        self._sum_up()

    def fail(self, part: Hashable, error: RocketMQError) -> None:
        self.set(part, "connecting" if isinstance(error, Unavailable) else "error", str(error))

    def clear(self, part: Hashable) -> None:
        if self._parts.pop(part, None) and self._parts:
            self._sum_up()

    def close(self) -> None:
        self._parts.clear()
        self._has_connected = False
        self._tell("disconnected", "")

    def _sum_up(self) -> None:
        worst = min((status for status, _ in self._parts.values()), key=_WORST_FIRST.index)
        details = {detail for status, detail in self._parts.values() if status == worst and detail}
        self._has_connected |= worst == "connected"
        if worst == "connecting" and self._has_connected:
            worst = "reconnecting"
        self._tell(worst, "; ".join(sorted(details)))

    def _tell(self, status: Status, detail: str) -> None:
        if (status, detail) == self._told:
            return
        self._told = status, detail
        log.info("rocketmq.status", status=status, detail=detail)
        try:
            self._on_status(status, detail)
        except Exception as error:
            log.error("rocketmq.on_status_failed", error=type(error).__name__)
