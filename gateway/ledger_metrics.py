"""The ledger's part of `/metrics`, and its log lines."""

import structlog

from gateway.clock import Clock
from gateway.commands.ledger import Ledger
from gateway.store.alerts import count_open_alerts
from gateway.store.database import Database
from gateway.store.entries import Entries
from gateway.telemetry import Metrics
from policies.entry import Alert, Change, Entry
from policies.states import IN_DOUBT, State

log = structlog.get_logger()

_STILL_TRYING = 300
"""A caller counts as blocked for this many seconds after its last refused try."""


class LedgerMetrics:
    def __init__(
        self, ledger: Ledger, entries: Entries, database: Database, metrics: Metrics, clock: Clock
    ) -> None:
        self._ledger = ledger
        self._entries = entries
        self._database = database
        self._clock = clock
        self._outcomes = metrics.counter("outcomes", "Ledger entries entering a state", "operation", "state")
        self._alerts = metrics.counter("alerts", "Ledger alerts raised", "alert")
        for alert in Alert:
            self._alerts.labels(alert)  # From zero, or Prometheus would see no increase at the first.
        self._time_to_verdict = metrics.histogram(
            "time_to_verdict_seconds",
            "From a command being recorded to its doubt being settled",
            "by",
            buckets=(0.1, 0.5, 2, 10, 30, 60, 300, 900, 3600, 21600),
        )
        self._unresolved = metrics.gauge("unresolved", "Entries whose result is not known", "state")
        self._oldest = metrics.gauge("oldest_unresolved_seconds", "The age of the oldest of them")
        self._blocked = metrics.gauge("blocked_callers", "Callers that one of them has lately kept waiting")
        self._open_alerts = metrics.gauge("open_alerts", "Alerts that no operator has acknowledged", "alert")
        ledger.listeners.append(self._count)

    def _count(self, old: Entry | None, new: Entry, change: Change) -> None:
        if change.alert:
            self._alerts.labels(change.alert).inc()
            log.warning("ledger alert", alert=change.alert, ledgerId=new.id, requestId=new.request_id)
        before = old.state if old else State.SENDING
        if new.state is before:
            return
        self._outcomes.labels(new.command.operation, new.state).inc()
        if before in IN_DOUBT and new.state not in IN_DOUBT:
            self._time_to_verdict.labels(change.by.partition(":")[0]).observe(new.changed_at - new.created_at)
        if before is not State.SENDING or new.state in IN_DOUBT:
            log.info(
                "entry changed", ledgerId=new.id, requestId=new.request_id, state=new.state, by=change.by
            )

    async def refresh(self) -> None:
        now = self._clock.now()
        in_doubt = [e for e in self._ledger.state if e.state in IN_DOUBT and self._ledger.is_open.is_set()]
        for state in IN_DOUBT:
            self._unresolved.labels(state).set(sum(entry.state is state for entry in in_doubt))
        self._oldest.set(max((now - entry.created_at for entry in in_doubt), default=0))
        waiting = await self._entries.waiting([entry.id for entry in in_doubt[:10_000]]) if in_doubt else {}
        waiters = (waiter for waiters in waiting.values() for waiter in waiters)
        self._blocked.set(len({w.caller for w in waiters if now - w.last_at.timestamp() < _STILL_TRYING}))
        counts = await count_open_alerts(self._database) if self._ledger.is_open.is_set() else {}
        for alert in Alert:
            self._open_alerts.labels(alert).set(counts.get(alert, 0))
