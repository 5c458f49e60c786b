"""Pan, tilt, zoom, stop and reset, from samples of the camera's pose."""

from pydantic import JsonValue

from confirmers.findings import found, no_effect, reached, unclear
from confirmers.protocol import Case, Site
from confirmers.ptz import Sample, Unit, heading_of
from policies.command import Command
from policies.entry import say
from policies.judgement import Evidence, Finding, Judgement
from policies.states import UNRESOLVED, State

_JUST_NOW = 1.0
"""Seconds in which no camera makes half a turn, so that the baseline can show which way it goes."""
_LONG_AGO = 120.0
"""Seconds after which, once it is quiet, a movement is more likely a patrol's than this start's."""
_TOO_LITTLE = say("The camera reports too little to tell. Watch its video, and stop it if it is moving.")


class CameraConfirmer:
    covers = ("camera_start", "camera_stop", "camera_reset", "autofocus")

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        unit = Unit.of(command, site)
        sample = await unit.sample() if unit else None
        return sample.model_dump(mode="json") if sample else None

    async def judge(self, case: Case, site: Site) -> Judgement:
        unit = Unit.of(case.command, site)
        if unit is None:
            return found(
                Finding.ASK_PERSON,
                say("Nothing reports focus or this lens. Watch the video, and stop it if it is moving."),
            )
        first = await unit.sample()
        if first is None:
            return found(
                Finding.ASK_PERSON,
                say("Nothing reports this camera's pose. Watch its video, and stop it if it is moving."),
            )
        before = None if case.baseline is None else Sample.model_validate(case.baseline)
        if (
            case.command.action == "camera_start"
            and before
            and first.moving
            and case.age < _JUST_NOW
            and not case.asks_motion
        ):
            early = _start(case, unit, before, before, first)
            if early.finding is Finding.APPLIED:  # Someone is waiting to steer, so no second sample.
                return early
        second = await unit.sample_after(first)
        if second is None:
            return found(
                unclear(case),
                say("The robot that reports this camera may be offline. Watch the video."),
                Evidence(after=first.shown()),
            )
        if case.command.action == "camera_stop":
            return _stop(case, unit, first, second)
        if case.command.action != "camera_start":
            return _reset(case, unit, before, first, second)
        at_rest, judgement = unit.at_rest(first, second), _start(case, unit, before, first, second)
        if not case.asks_motion:
            return judgement
        turning, wanted = unit.heading(first, second), heading_of(case.command)
        is_opposed = bool(turning and wanted and any(way * wanted[axis] < 0 for axis, way in turning.items()))
        return judgement.model_copy(
            update={"under_way": None if at_rest is None else not (at_rest or is_opposed)}
        )


def _movers(case: Case, *, later: bool) -> list[Command]:
    """Other commands that set the same unit moving."""
    return [
        other.command
        for other in case.neighbours
        if other.later == later and not other.command.is_stop and other.command.same_unit(case.command)
    ]


def _may_be_turning_so(case: Case) -> bool:
    """Whether an earlier command may still have been turning it the same way."""
    wanted, running = heading_of(case.command), False
    for other in (n for n in case.neighbours if not n.later and n.command.same_unit(case.command)):
        if other.command.is_stop:
            running &= other.state is not State.SUCCEEDED
        else:
            running |= heading_of(other.command) in (wanted, None)
    return running


def _start(case: Case, unit: Unit, before: Sample | None, first: Sample, second: Sample) -> Judgement:
    evidence = Evidence(before=before.shown() if before else {}, after=second.shown())
    if before is None or before.moving or (before.moving is None and _may_be_turning_so(case)):
        return found(
            Finding.ASK_PERSON,
            say("The camera may have been moving already. Watch its video, and stop it if it is moving."),
            evidence,
        )
    wanted, moved = heading_of(case.command), unit.moved(before, second)
    if wanted is None or moved is None or not second.newer_than(before):
        return found(Finding.ASK_PERSON, _TOO_LITTLE, evidence)
    # A start runs until it is stopped. A turn that has ended by itself may be a patrol's.
    turning, recent = unit.heading(first, second) == wanted, case.age < _LONG_AGO or not case.quiet
    if turning and recent and not _movers(case, later=True):
        return found(
            Finding.APPLIED,
            say("The camera is moving the way it was told to."),
            evidence,
            current=second.direct,
        )
    if moved or unit.at_rest(first, second) is False:
        return found(
            unclear(case) if turning or recent else Finding.NOT_YET,
            say("The camera has moved, but perhaps not by this command. Watch its video, and stop it."),
            evidence,
        )
    if second.moving is None or unit.may_be_at_limit(second, wanted):
        return found(
            unclear(case),
            say("The camera has not moved, but may be at the end of its travel. Send a stop to be safe."),
            evidence,
        )
    return no_effect(case, "camera_stop", say("The camera is idle, and has not moved."), evidence)


def _stop(case: Case, unit: Unit, first: Sample, second: Sample) -> Judgement:
    evidence = Evidence(before=first.shown(), after=second.shown())
    at_rest = unit.at_rest(first, second)
    if at_rest is None:
        return found(Finding.ASK_PERSON, _TOO_LITTLE, evidence)
    if at_rest:
        may_yet_start = any(n.state in UNRESOLVED and not n.command.is_stop for n in case.neighbours)
        return found(
            Finding.APPLIED,
            say("The camera is at rest."),
            evidence,
            current=second.direct and not may_yet_start,
        )
    turning = unit.heading(first, second)
    started = [heading_of(command) for command in (case.command, *_movers(case, later=False))]
    if turning and turning in started and not _movers(case, later=True):
        return found(Finding.NOT_APPLIED, say("The camera is still moving. Send the stop again."), evidence)
    return found(
        unclear(case), say("The camera is moving, perhaps on another's command. Watch its video."), evidence
    )


def _reset(case: Case, unit: Unit, before: Sample | None, first: Sample, second: Sample) -> Judgement:
    home = unit.settings.home.model_dump(exclude_none=True) if unit.settings.home else {}
    evidence = Evidence(before=before.shown() if before else {}, after=second.shown(), goal=home)
    if not home:
        return found(
            Finding.ASK_PERSON,
            say("The site has set no home pose for this camera. Check on its video where it points."),
            evidence,
        )
    if not home.keys() <= second.pose.keys():
        return found(Finding.ASK_PERSON, _TOO_LITTLE, evidence)
    if not unit.at_rest(first, second):
        return found(Finding.NOT_YET, say("The camera is moving, and may be on its way home."), evidence)

    if unit.at_home(second, home):
        was_so = before is None or unit.at_home(before, home)
        return reached(case, was_so, say("The camera is at its home pose."), evidence, current=second.direct)
    undisturbed = not any(other.later for other in case.neighbours)
    unmoved = before and unit.moved(before, second) is False and unit.at_rest(before, second)
    if before and unmoved and undisturbed and second.newer_than(before):
        return found(Finding.NOT_APPLIED, say("The camera is away from home, and has not moved."), evidence)
    return found(
        unclear(case),
        say("The camera is at rest away from home. Check on its video where it points."),
        evidence,
    )
