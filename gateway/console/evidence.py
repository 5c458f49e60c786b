"""A confirmer's evidence as a table: each reading, before beside after."""

import math
from dataclasses import dataclass

import orjson
from pydantic import JsonValue

from gateway.console.language import Language
from gateway.console.units import Units, rounded
from gateway.console.wording import Wording
from policies.command import Command
from policies.entry import say
from policies.judgement import Evidence
from policies.records import DISPATCH_FAILED, Execution
from policies.robots import named_by

_LABELS = {
    "yaw": say("Heading"),
    "time": say("Robot's clock"),
    "readWhileSending": say("Read while the command was being sent"),
    "charging": say("Charging"),
    "pan": say("Pan"),
    "tilt": say("Tilt"),
    "zoom": say("Zoom"),
    "moving": say("Moving"),
    "runs": say("Runs"),
    "newRuns": say("New runs"),
    "waitingRuns": say("Waiting runs"),
    "run": say("Run"),
    "status": say("Status"),
    "sendStatus": say("Dispatch"),
    "progress": say("Progress"),
    "templates": say("Templates with a like name"),
    "new": say("New templates"),
    "matching": say("With the same content"),
    "isEnable": say("Enabled"),
}
_FLAG = {"1": say("yes"), "0": say("no"), "True": say("yes"), "False": say("no")}
_RUN = {
    "1": say("finished"),
    "2": say("running"),
    "3": say("paused"),
    "4": say("terminated"),
    "5": say("not executed yet"),
    "6": say("overdue"),
}
_MEANINGS = {
    "charging": _FLAG,
    "moving": _FLAG,
    "readWhileSending": _FLAG,
    "isEnable": _FLAG,
    "status": _RUN,
    "sendStatus": {"0": say("not dispatched"), "1": say("dispatched"), "2": say("dispatch failed")},
}
_OF_BATCH = {"cancel": _RUN, "delete": {"True": say("listed"), "False": say("not listed")}}


@dataclass(frozen=True, slots=True)
class Row:
    label: str
    before: str | None
    after: str | None
    goal: str | None
    changed: bool


def standing(run: Execution, language: Language) -> str:
    """A run's status, and its dispatch if that has failed."""
    said = [_RUN.get(run.status or "", say("not reported"))]
    said += [_MEANINGS["sendStatus"][str(DISPATCH_FAILED)]] if run.send_status == DISPATCH_FAILED else []
    return language.listing([language.say(each) for each in said])


def rows(evidence: Evidence, command: Command, words: Wording, units: Units) -> list[Row]:
    """A row for each reading. A key that the console does not know, such as a plugin's, is shown as it is."""
    language, targets = words.language, dict(zip(command.codes, command.targets, strict=True))
    sides = (evidence.before, evidence.after, evidence.goal)
    is_robots = bool(named_by(command))

    def label(key: str) -> str:
        if key in targets:
            return words.with_code(targets[key])
        return language.say(_LABELS[key]) if key in _LABELS else key

    def shown(key: str, value: JsonValue, *, is_goal: bool = False) -> str:
        meanings = _OF_BATCH.get(command.action, {}) if key in targets else _MEANINGS.get(key, {})
        match value:
            case None:
                return language.say("not reported")
            case _ if str(value) in meanings:
                return language.say(meanings[str(value)])
            case str() if key == "time":
                return value.partition(".")[0]
            case int() | float() if is_robots and key == "yaw":
                return f"{round(math.degrees(value % math.tau)) % 360}°"
            # A go-to's point is in the road map's unit, which only the site can name.
            case int() | float() if (
                is_robots and key in ("x", "y") and (not is_goal or units.settings.position_unit)
            ):
                return units.coordinate(value)
            case float():
                return rounded(value)
            case list():
                return ", ".join(shown(key, item) for item in value) or language.say("none")
        return value if isinstance(value, str) else orjson.dumps(value).decode()

    def row(key: str) -> Row:
        before, after, goal = (
            shown(key, side[key], is_goal=side is evidence.goal) if key in side else None for side in sides
        )
        changed = key != "time" and None not in (before, after) and before != after
        return Row(label(key), before, after, goal, changed)

    return [row(key) for key in dict.fromkeys(key for side in sides for key in side)]
