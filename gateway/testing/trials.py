"""Trials of a confirmer: one command, one fault and a caller that retries, in virtual time."""

import asyncio
import functools
import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from typing import Any

import orjson
import pytest

from confirmers import Case, Command, Confirmer, Judgement, NoEvidence, Site
from gateway.plugins import GROUP, Plugin, load_plugins
from gateway.simulator import Fault, Simulator
from gateway.simulator.queries import QUERIES
from gateway.testing.mishaps import MISHAPS, mishaps_of
from gateway.testing.samples import SAMPLES, Sample
from gateway.testing.stage import Stage, Tables, staging
from gateway.testing.truth import wrongs
from gateway.testing.virtual_time import VirtualTimeLoop, poll_seldom
from policies.actions import ACTIONS
from policies.definite import is_definite
from policies.entry import Change, Entry
from policies.states import TOOK_EFFECT, UNRESOLVED, State

_KEY = "trial"
_installed = functools.cache(lambda: entry_points(group=GROUP))
"""Finding them reads every installed package."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a trial ended in which nothing was wrong."""

    fault: str
    states: tuple[str, ...]
    """The last state of each entry that the caller's tries made. There is a second after `not_applied`."""
    acted: bool
    """Whether the platform carried the command out."""
    went_to_person: bool
    """Whether an operator was called, even if a later look settled it."""

    @property
    def remark(self) -> str | None:
        if self.went_to_person:
            return "went to a person"
        is_hidden = self.acted and State.REJECTED in self.states and TOOK_EFFECT.isdisjoint(self.states)
        return "took effect unseen, behind a failure envelope" if is_hidden else None


class _Watched:
    """A confirmer whose errors are kept. The gateway would only log them and look again."""

    def __init__(self, confirmer: Confirmer) -> None:
        self._confirmer = confirmer
        self.covers = confirmer.covers
        self.baseline_overlaps = getattr(confirmer, "baseline_overlaps", False)
        self.errors: list[Exception] = []

    async def baseline(self, command: Command, site: Site) -> Any:
        with self._keeping_errors():
            baseline = await self._confirmer.baseline(command, site)
            orjson.dumps(baseline)
            return baseline

    async def judge(self, case: Case, site: Site) -> Judgement:
        with self._keeping_errors():
            judgement = await self._confirmer.judge(case, site)
            if not isinstance(judgement, Judgement):
                raise TypeError(f"judge returned {judgement!r}, which is not a Judgement")
            return judgement

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except NoEvidence:
            raise
        except Exception as error:
            self.errors.append(error)
            raise


@dataclass(frozen=True, slots=True)
class Trial:
    confirmer: Callable[[], Confirmer]
    name: str
    action: str
    fault: str
    """A name in `MISHAPS`."""
    tables: Tables

    def __str__(self) -> str:
        return f"{self.action}-{self.fault}"

    def run(self) -> Outcome:
        """Raises what the confirmer raised, or an `AssertionError` for a wrong verdict or a second effect."""
        __tracebackhide__ = True
        watched = _Watched(self.confirmer())
        with pytest.MonkeyPatch.context() as patch, asyncio.Runner(loop_factory=VirtualTimeLoop) as runner:
            poll_seldom(patch)
            patch.setattr(
                "gateway.clock._DICE", random.Random(0)
            )  # Looks come at the same times in every run.
            outcome, wrong = runner.run(self._play(Plugin(self.name, watched, built_in=False)))
        if watched.errors:
            raise watched.errors[0]
        if wrong:
            raise AssertionError("\n".join([f"{self.name}, {self.action}, {self.fault}:", *wrong]))
        return outcome

    async def _play(self, plugin: Plugin) -> tuple[Outcome, list[str]]:
        plugins = load_plugins(_installed()) | {self.action: plugin}
        endless = {"sim": {"patrol_seconds": math.inf, "clock": time.time}}
        async with staging(endless, self.tables, plugins=plugins) as stage:
            steps: list[Entry] = []

            def follow(old: Entry | None, new: Entry, _: Change) -> None:
                if new.command.action == self.action and (old is None or new.state is not old.state):
                    steps.append(new)

            stage.server.gateway.commands.ledger.listeners.append(follow)
            sample = SAMPLES[self.action](stage.sim.station)
            await self._suffer(stage, sample)
            arrivals = stage.sim.arrivals(sample[0])
        sent = {step.request_id for step in steps}
        effects = [arrival for arrival in arrivals if arrival.accepted and arrival.request_id in sent]
        own = [step for step in steps if step.changed_by == f"confirmer:{self.name}"]
        wrong = list(wrongs([step for step in own if step.state not in UNRESOLVED], effects))
        if len(effects) > 1 and not ACTIONS[self.action].stop:
            wrong.append(f"The platform carried it out {len(effects)} times.")
        if not any(arrival.fault for arrival in arrivals):
            wrong.append("The command never met its fault. Do the settings keep it from the platform?")
        states = {step.id: step.state.value for step in steps if step.key == _KEY}
        asked = any(step.state is State.NEEDS_REVIEW for step in steps)
        return Outcome(self.fault, tuple(states.values()), bool(effects), asked), wrong

    async def _suffer(self, stage: Stage, sample: Sample) -> None:
        """Send the command into the fault, and wait until a person would have been called."""
        mishap, sim, timing = MISHAPS[self.fault], stage.sim, stage.server.gateway.settings.commands
        quiet, operation = timing.reply_timeout + timing.settle, sample[0]
        sim.order(replace(mishap.fault(timing), path=operation))
        if mishap.reads_fail == "before":
            _refuse_reads(sim)
        calling = asyncio.create_task(self._call(stage, sample, timing.settle))
        with suppress(TimeoutError):
            await sim.arrived(operation, timeout=quiet)
        if mishap.reads_fail == "before":
            sim.clear_faults()
        elif mishap.reads_fail == "after":
            _refuse_reads(sim)
        await asyncio.sleep(max(timing.review_after, 3 * quiet) + timing.settle)
        calling.cancel()
        with suppress(asyncio.CancelledError):
            await calling

    async def _call(self, stage: Stage, sample: Sample, pause: float) -> None:
        """Retry until the answer is definite. A stop's retry is sent again, and would leave nothing to confirm."""
        while True:
            heard = await stage.command(*sample, _KEY)
            if (
                heard.status == 200
                or is_definite(heard.status, heard.body.get("code"))
                or ACTIONS[self.action].stop
            ):
                return
            await asyncio.sleep(pause)


def _refuse_reads(sim: Simulator) -> None:
    for query in QUERIES.keys() - {"time"}:
        sim.order(Fault("refuse", query, count=None))


def trials_of(confirmer: Callable[[], Confirmer], **tables: Any) -> list[Trial]:
    """One for each action that it covers and each fault."""
    made = confirmer()
    name, covers = type(made).__name__, list(made.covers)
    if not covers or not SAMPLES.keys() >= set(covers):
        raise ValueError(
            f"{name}.covers is {made.covers!r}; it must be a tuple of some of {', '.join(SAMPLES)}"
        )
    return [
        Trial(confirmer, name, action, fault, tables)
        for action in sorted(covers)
        for fault in mishaps_of(action)
    ]


def every_fault(confirmer: Callable[[], Confirmer], **tables: Any) -> pytest.MarkDecorator:
    """Parametrises a test's `confirmer_trial`. `tables` are settings, and `sim` the simulator's options."""
    return pytest.mark.parametrize("confirmer_trial", trials_of(confirmer, **tables), ids=str, indirect=True)
