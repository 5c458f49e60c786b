"""A robot's trips, stops and steps, from its position and its charge state.

None ever finds `NOT_APPLIED`: a robot that stands still may have accepted the command and be blocked.
"""

import asyncio
import math
from abc import ABC, abstractmethod
from contextlib import suppress

from pydantic import JsonValue

from confirmers import telemetry
from confirmers.findings import found, reached, unclear
from confirmers.protocol import Case, NoEvidence, Site
from confirmers.settings import ConfirmSettings
from confirmers.telemetry import CHARGE_KEY, Pose, shown
from policies.command import Command
from policies.entry import say
from policies.judgement import Evidence, Finding, Judgement

SILENT = say("The robot's position is not being updated, so it may be offline. Look at the robot.")
_ON_PATROL = say("A run is steering this robot, so its position proves nothing. Look at the robot.")
_PROMPT = 0.3
"""Seconds within which a position is taken to be from before the robot got anywhere."""


class _FromPosition(ABC):
    """A confirmer of a command that sets a robot moving.

    Its baseline overlaps the send. One that is read too late can only hide the motion, which never clears an entry.
    """

    baseline_overlaps = True

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        began = (clock := asyncio.get_running_loop().time)()
        pose = await telemetry.position(site, command.codes[0])
        when = {"overlapped": True, "late": clock() - began > _PROMPT}
        return pose.model_dump(mode="json") | when if pose else None

    async def judge(self, case: Case, site: Site) -> Judgement:
        # After a refusal, motion tells only if no earlier command is still moving the robot.
        was_at_rest = all(other.command.is_stop for other in case.neighbours[-1:])
        if case.asks_motion or (case.refused and was_at_rest):
            judgement, moving = await asyncio.gather(
                self._judge(case, site),
                telemetry.is_moving(site, case.command.codes[0], patient=case.asks_motion),
            )
        else:
            judgement, moving = await self._judge(case, site), None
        if case.refused and judgement.finding is not Finding.APPLIED:
            moving = await self._has_set_off(case, site, moving)
        return judgement.model_copy(update={"under_way": judgement.under_way or moving})

    async def _has_set_off(self, case: Case, site: Site, moving: bool | None) -> bool | None:
        """Whether a refused command is at work all the same, given whether the robot is `moving`."""
        return moving

    @abstractmethod
    async def _judge(self, case: Case, site: Site) -> Judgement: ...


class ChargeConfirmer(_FromPosition):
    covers = ("charge",)

    async def _judge(self, case: Case, site: Site) -> Judgement:
        robot, before = case.command.codes[0], _before(case)
        now, state = await asyncio.gather(telemetry.position(site, robot), telemetry.state(site, robot))
        charging = state.get(CHARGE_KEY)
        evidence = Evidence(
            before=shown(before, site.settings),
            after={**shown(now, site.settings), "charging": charging},
            goal={"charging": "1"},
        )
        if charging not in ("0", "1"):
            return found(
                Finding.ASK_PERSON, say("The robot does not report whether it charges. Look at it."), evidence
            )
        if not (now and now.newer_than(before)) and not await telemetry.next_position(site, robot, now):
            return found(unclear(case), SILENT, evidence)
        if charging == "0":
            return found(
                Finding.NOT_YET, say("The robot is not charging yet. It may be on its way."), evidence
            )
        if await telemetry.on_patrol(site, robot):  # It is about to leave the charger.
            return found(unclear(case), _ON_PATROL, evidence)
        came = now is not None and before is not None and not now.same_place(before, site.settings)
        return _arrived(case, not came, say("The robot is charging."), evidence)


class GoToConfirmer(_FromPosition):
    covers = ("go_to",)

    async def _has_set_off(self, case: Case, site: Site, moving: bool | None) -> bool | None:
        unit = site.settings.position_unit
        return await _heads_for_target(case, site, unit) if unit else moving

    async def _judge(self, case: Case, site: Site) -> Judgement:
        robot, before, settings = case.command.codes[0], _before(case), site.settings
        now = await telemetry.position(site, robot)
        goal: dict[str, JsonValue] = {axis: float(case.command.fields[axis]) for axis in "xy"}
        evidence = Evidence(before=shown(before, settings), after=shown(now, settings), goal=goal)
        if settings.position_unit is None:
            return found(
                Finding.ASK_PERSON,
                say("The site has not set the unit of positions. Check whether the robot went to the point."),
                evidence,
            )
        if now is None or (before and not (before.late or now.newer_than(before))):
            return found(unclear(case), SILENT, evidence)
        if not _at_target(now, case.command, settings):
            return found(Finding.NOT_YET, say("The robot has not arrived. It may be on its way."), evidence)
        later, on_patrol = await asyncio.gather(
            telemetry.next_position(site, robot, now), telemetry.on_patrol(site, robot)
        )
        if later is None:
            return found(unclear(case), SILENT, evidence)
        if on_patrol:
            return found(unclear(case), _ON_PATROL, evidence)
        if not later.same_place(now, settings):
            return found(Finding.NOT_YET, say("The robot is near the point, and still moving."), evidence)
        finding = Finding.MOOT if case.quiet else Finding.NOT_YET
        if before is None:
            return found(finding, say("The robot is at the point. Where it started is not known."), evidence)
        if (was_there := _at_target(before, case.command, settings)) and not before.late:
            return found(finding, say("The robot was at the point already, and still is."), evidence)
        summary = say("The robot has come to rest at the point.")
        return (
            _arrived(case, True, summary, evidence)
            if was_there
            else found(Finding.APPLIED, summary, evidence)
        )


class HaltConfirmer:
    covers = ("cancel_motion", "cancel_charge")

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        return None

    async def judge(self, case: Case, site: Site) -> Judgement:
        if not case.quiet:
            # A moment's rest proves little, and a stop that counts as applied is not sent again on a retry.
            return found(Finding.NOT_YET, say("It is too early to tell whether the robot stays at rest."))
        robot, settings = case.command.codes[0], site.settings
        first = await telemetry.position(site, robot)
        second = await telemetry.next_position(site, robot, first)
        evidence = Evidence(before=shown(first, settings), after=shown(second, settings))
        if first is None or second is None:
            return found(Finding.ASK_PERSON, SILENT, evidence)
        if not second.same_place(first, settings):
            return found(
                Finding.ASK_PERSON,
                say("The robot is still moving. Send the stop again, or find out what is steering it."),
                evidence,
            )
        state, on_patrol = await asyncio.gather(
            telemetry.state(site, robot), telemetry.on_patrol(site, robot)
        )
        if on_patrol:
            return found(Finding.ASK_PERSON, _ON_PATROL, evidence)
        if case.command.action == "cancel_charge" and state.get(CHARGE_KEY) == "1":
            return found(Finding.MOOT, say("The robot is at rest on its charger."), evidence)
        if case.command.action == "cancel_charge" and state.get(CHARGE_KEY) != "0":
            return found(
                Finding.ASK_PERSON,
                say("The robot is at rest, but may have gone on to its charger. Look at the robot."),
                evidence,
            )
        trips = (other.command for other in case.neighbours if other.command.action == "go_to")
        if any(_at_target(second, trip, settings) for trip in trips):
            return found(
                Finding.MOOT, say("The robot is at rest at the point that it was sent to."), evidence
            )
        return found(Finding.APPLIED, say("The robot is at rest."), evidence)


class MoveConfirmer(_FromPosition):
    """How far one step goes is not known, and others steer too: this gathers poses for a person."""

    covers = ("move",)

    async def _judge(self, case: Case, site: Site) -> Judgement:
        before, now = _before(case), None
        with suppress(NoEvidence):
            now = await telemetry.position(site, case.command.codes[0])
        if before is None or now is None or not now.newer_than(before):
            summary = say("No fresh position shows whether the robot moved. Look at the robot.")
        elif now.same_place(before, site.settings):
            summary = say(
                "The robot's position has hardly changed, but a small step may not show. Look at it."
            )
        else:
            summary = say("The robot has moved. Compare the poses, and check that nobody else was steering.")
        evidence = Evidence(before=shown(before, site.settings), after=shown(now, site.settings))
        return found(Finding.ASK_PERSON, summary, evidence)


def _arrived(case: Case, was_there: bool, summary: str, evidence: Evidence) -> Judgement:
    """As `reached`. A late baseline may show where a refused command has taken the robot, which is a change."""
    judgement, before = reached(case, was_there, summary, evidence), _before(case)
    may_have_come = judgement.finding is Finding.NOT_YET and case.refused and before and before.late
    return judgement.model_copy(update={"under_way": True}) if may_have_come else judgement


async def _heads_for_target(case: Case, site: Site, unit: float) -> bool:
    """Whether the robot has set off towards the point. It may have been on another trip at the baseline."""
    robot, before = case.command.codes[0], _before(case)
    now = await telemetry.next_position(site, robot, before)
    if before is None or now is None or now.same_place(before, site.settings):
        return False
    target = float(case.command.fields["x"]) / unit, float(case.command.fields["y"]) / unit
    start, end = (before.x, before.y), (now.x, now.y)
    is_nearer = math.dist(start, target) - math.dist(end, target) > math.dist(start, end) / 2
    return is_nearer and not await telemetry.on_patrol(site, robot)


def _before(case: Case) -> Pose | None:
    return None if case.baseline is None else Pose.model_validate(case.baseline)


def _at_target(pose: Pose, trip: Command, settings: ConfirmSettings) -> bool:
    unit, tolerance = settings.position_unit, settings.position_tolerance
    if unit is None or tolerance is None:
        return False
    target = float(trip.fields["x"]), float(trip.fields["y"])
    return math.dist((pose.x * unit, pose.y * unit), target) <= tolerance
