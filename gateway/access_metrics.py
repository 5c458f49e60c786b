"""Lockouts' and drives' part of `/metrics`, and their log lines."""

from typing import get_args

import structlog

from gateway.clock import Clock
from gateway.commands.ports import LockoutStep
from gateway.commands.service import CommandService
from gateway.telemetry import Metrics
from policies.drives import Drive, Ending
from policies.entry import Change, Entry
from policies.states import State

log = structlog.get_logger()


class AccessMetrics:
    def __init__(self, commands: CommandService, metrics: Metrics, clock: Clock) -> None:
        is_open, state = commands.ledger.is_open, commands.ledger.state
        in_force = metrics.gauge("lockouts", "Lockouts in force")
        in_force.set_function(lambda: is_open.is_set() and len(state.lockouts.in_force))
        under_way = metrics.gauge("drives", "Drives under way")
        under_way.set_function(lambda: is_open.is_set() and len(state.drives.live(clock.now())))
        self._breaches = metrics.counter("lockout_breaches", "Runs begun in spite of a lockout")
        self._endings = metrics.counter("drives_ended", "Drives that have ended", "ending")
        for ending in get_args(Ending):
            self._endings.labels(ending)
        self._steps = metrics.counter("drive_steps", "Drives' steps, by their first outcome", "outcome")
        self._delay = metrics.histogram(
            "drive_step_delay_seconds",
            "From a step's arrival until it leaves for the platform",
            buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1),
        )
        commands.lockouts.listeners.append(self._note_lockout)
        commands.drives.listeners.append(self._note_drive)
        commands.ledger.listeners.append(self._note_step)

    def _note_lockout(self, step: LockoutStep) -> None:
        lockout = step.lockout
        named = log.bind(lockout=lockout.id, robot=lockout.robot)
        if step.event == "placed":
            named.info("lockout placed", by=lockout.placed_by, stop=lockout.stop)
        elif step.event == "released":
            named.info("lockout released", by=lockout.released_by)
        for run in step.runs:
            self._breaches.inc()
            named.warning("lockout breached", run=run)

    def _note_drive(self, drive: Drive) -> None:
        named = log.bind(drive=drive.id, robot=drive.robot, driver=drive.driver)
        if drive.ending is None:
            named.info("drive began")
        else:
            self._endings.labels(drive.ending).inc()
            named.info("drive ended", ending=drive.ending, by=drive.ended_by)

    def _note_step(self, old: Entry | None, new: Entry, _: Change) -> None:
        if not new.is_step:
            return
        if old and old.sent_at is None and new.sent_at is not None:
            self._delay.observe(new.sent_at - new.first_try_at)
        if new.state is not State.SENDING and (old is None or old.state is State.SENDING):
            self._steps.labels(outcome := _outcome_of(new)).inc()
            if outcome == "lost":
                log.info("step lost", drive=new.drive, ledgerId=new.id, requestId=new.request_id)


def _outcome_of(step: Entry) -> str:
    if step.state is State.MOOT:
        return "lost" if step.may_have_acted else "superseded"
    return "too_late" if step.code == "TOO_LATE" else step.state.value
