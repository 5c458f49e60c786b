"""A robot's control mode and posture. No key for either is documented, so a site has to name them."""

from dataclasses import dataclass

from pydantic import JsonValue

from confirmers import telemetry
from confirmers.findings import found, no_effect, reached, unclear
from confirmers.protocol import Case, Site
from confirmers.robot import SILENT
from confirmers.settings import ConfirmSettings
from policies.command import Command
from policies.entry import say
from policies.fields import choice
from policies.judgement import Evidence, Finding, Judgement

_UNDONE_BY = {"mode": "mode", "lie_down": "stand_up", "stand_up": "lie_down"}


@dataclass(frozen=True, slots=True)
class _Goal:
    key: str
    value: str
    known: frozenset[str]
    """Every value whose meaning the site has given."""


class StanceConfirmer:
    covers = ("mode", "lie_down", "stand_up")

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        goal = _goal(command, site.settings)
        return {goal.key: (await telemetry.state(site, command.codes[0])).get(goal.key)} if goal else None

    async def judge(self, case: Case, site: Site) -> Judgement:
        robot, goal = case.command.codes[0], _goal(case.command, site.settings)
        if goal is None:
            return found(
                Finding.ASK_PERSON,
                say("The site has named no state key for this mode or posture. Look at the robot."),
            )
        # The state has no time of its own. It is read once a new position has shown the robot to be online.
        if not await telemetry.next_position(site, robot, await telemetry.position(site, robot)):
            return found(unclear(case), SILENT)
        value = (await telemetry.state(site, robot)).get(goal.key)
        evidence = Evidence(before=case.baseline or {}, after={goal.key: value}, goal={goal.key: goal.value})
        if value == goal.value:
            was_so = evidence.before.get(goal.key) in (goal.value, None)
            return reached(case, was_so, say("The robot reports the mode or posture asked for."), evidence)
        if value in goal.known and evidence.before == evidence.after:
            summary = say("The robot reports the same mode or posture as before.")
            return no_effect(case, _UNDONE_BY[case.command.action], summary, evidence)
        return found(
            unclear(case),
            say("The robot does not report the mode or posture asked for. Look at it."),
            evidence,
        )


def _goal(command: Command, settings: ConfirmSettings) -> _Goal | None:
    mode, posture = settings.mode, settings.posture
    if command.action == "mode":
        if mode and (value := mode.values.get(choice(command.fields["value"]))) is not None:
            return _Goal(mode.key, value, frozenset(mode.values.values()))
    elif posture:
        value = posture.lying if command.action == "lie_down" else posture.standing
        return _Goal(posture.key, value, frozenset({posture.lying, posture.standing}))
    return None
