"""How the gateway stands with each thing that it depends on."""

from collections.abc import Callable
from typing import Literal

import structlog

log = structlog.get_logger()

Status = Literal["connecting", "connected", "reconnecting", "disconnected", "error"]


class Link:
    def __init__(self, name: str) -> None:
        self.name = name
        self.status: Status = "connecting"
        self.detail: str | None = None
        self.listeners: list[Callable[[Link], None]] = []

    def report(self, status: Status, detail: str | None = None) -> None:
        self.detail = detail
        if status != self.status:
            self.status = status
            log.info("status changed", component=self.name, status=status, detail=detail)
            for listener in self.listeners:
                listener(self)
