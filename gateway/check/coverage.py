"""Which commands this site can confirm without a person, given what the other checks found."""

from collections.abc import Mapping, Sequence
from typing import Any

from confirmers.settings import ConfirmSettings
from confirmers.telemetry import CHARGE_KEY
from gateway.check.report import Coverage, Result
from gateway.plugins import Plugin
from policies.actions import ACTIONS

APPLIED, BOTH = ["applied"], ["applied", "not_applied"]

_Row = tuple[list[str], list[str] | None, str | None]
"""The verdicts, the targets for which they hold, and what would widen either."""


def coverage(
    results: Sequence[Result],
    settings: ConfirmSettings,
    confirmers: Mapping[str, Plugin],
    *,
    auto_clear: bool,
) -> list[Coverage]:
    built_in = _tasks(results) | _robots(results, settings) | _cameras(results, settings)
    rows = []
    for action in ACTIONS.values():
        if action.unlisted:
            continue
        plugin = confirmers.get(action.name)
        name = plugin.name if plugin else None
        if plugin and not plugin.built_in:
            rows.append(Coverage(action=action.name, confirmer=name, settles=None))
            continue
        settles, targets, note = built_in[action.name]
        if name is None or targets == []:
            settles = []
        settles = [verdict for verdict in settles if auto_clear or verdict != "not_applied"]
        rows.append(Coverage(action=action.name, confirmer=name, settles=settles, targets=targets, note=note))
    return rows


def _data(results: Sequence[Result], kind: str) -> dict[str, Mapping[str, Any]]:
    """The findings of the checks named `kind CODE`, by code."""
    prefix = f"{kind} "
    return {each.check.removeprefix(prefix): each.data for each in results if each.check.startswith(prefix)}


def _tasks(results: Sequence[Result]) -> dict[str, _Row]:
    complete = {each.check for each in results if each.data.get("complete")}
    rows: dict[str, _Row] = {}
    for action in ("issue", "pause", "resume", "stop", "cancel", "create", "enable", "disable", "delete"):
        needed = "template scan" if action in ("create", "enable", "disable", "delete") else "task scan"
        note = "Immediate templates. A schedule only when it was not live." if action == "issue" else None
        rows[action] = (BOTH, None, note) if needed in complete else ([], None, f"Needs a complete {needed}.")
    return rows


def _robots(results: Sequence[Result], settings: ConfirmSettings) -> dict[str, _Row]:
    fresh = [robot for robot, data in _data(results, "position").items() if data.get("fresh")]
    states = _data(results, "state")

    def reporting(key: str) -> list[str]:
        return [robot for robot in fresh if key in states[robot].get("keys", ())]

    def stance(table: Any, name: str) -> _Row:
        return (BOTH, reporting(table.key), None) if table else ([], [], f"Set [confirm.{name}].")

    unit = "Set confirm.position_unit and position_tolerance."
    return {
        "charge": (APPLIED, reporting(CHARGE_KEY), None),
        "cancel_charge": (APPLIED, reporting(CHARGE_KEY), None),
        "go_to": (APPLIED, fresh, None) if settings.position_unit else ([], [], unit),
        "cancel_motion": (APPLIED, fresh, None),
        "move": ([], None, "A person compares the poses."),
        "mode": stance(settings.mode, "mode"),
        "lie_down": stance(settings.posture, "posture"),
        "stand_up": stance(settings.posture, "posture"),
    }


def _cameras(results: Sequence[Result], settings: ConfirmSettings) -> dict[str, _Row]:
    cameras = _data(results, "camera")
    posed = [code for code, data in cameras.items() if {"pan", "tilt"} <= set(data.get("pose", ()))]
    homed = [code for code in posed if code in settings.ptz and settings.ptz[code].home]
    flagged = all(cameras[code]["moveStatus"] and cameras[code]["space"] == "generic" for code in posed)
    no_source = None if posed else "Needs a camera that reports its pose."
    no_home = "Set `home` in [confirm.ptz.CODE]." if homed != posed else None
    return {
        "camera_start": (BOTH if flagged else APPLIED, posed, no_source or "Not focus."),
        "camera_stop": (BOTH, posed, no_source or "Not focus."),
        "autofocus": ([], None, "Nothing reports focus."),
        "camera_reset": (BOTH, homed, no_source or no_home),
    }
