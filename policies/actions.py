"""What a command does to equipment, and so how it may be repeated, blocked or replaced."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Action:
    name: str
    target: str
    """The kind of thing that it acts on."""
    family: str
    """Commands of one family on one target share a scope."""
    replaced_by: frozenset[str]
    """Actions that, once they take effect later on the same target, leave this one pointless."""
    halted_by: frozenset[str] = frozenset()
    """The stops that end what it sets going."""
    superseded_by: frozenset[str] = frozenset()
    """Actions that give the same equipment another destination, step, posture, mode or aim."""
    stop: bool = False
    """It halts something, so it is never held back and takes no scope."""
    absolute: bool = False
    """It names a state, so doing it twice is the same as doing it once."""
    makes: bool = False
    """It makes an execution or a template, which has a code."""
    joystick: bool = False
    """Someone is steering: a late one is worse than none."""
    unlisted: bool = False
    """The platform's documents do not say what it does. Only a person can settle it."""


JOURNEYS = ("go_to", "charge")
"""A robot makes one at a time, so two must not be on their way to it at once."""

_HALTED_BY = {
    "issue enable": "disable",
    "resume task_other": "pause stop cancel",
    "charge charge_other": "cancel_charge",
    "go_to move robot_other": "cancel_motion",
    "camera_start camera_other": "camera_stop",
}
_RIVALS = [
    *("go_to charge move", "lie_down stand_up", "mode", "camera_start camera_reset", "autofocus"),
    *("task_other", "charge_other", "robot_other", "camera_other"),
]
"""In each group, the newest command is the one in force."""


def _action(name: str, target: str, family: str, kind: str, replaced_by: str) -> Action:
    stops = next((stops for halted, stops in _HALTED_BY.items() if name in halted.split()), "")
    rivals = next((group for group in _RIVALS if name in group.split()), "")
    related = [frozenset(names.split()) for names in (replaced_by, stops, rivals)]
    return Action(name, target, family, related[0], related[1], related[2], **({kind: True} if kind else {}))


# fmt: off
ACTIONS = {
    row[0]: _action(*row)
    for row in [
        ("issue",         "template",      "",       "makes",    ""),
        ("create",        "template-name", "",       "makes",    ""),
        ("enable",        "template",      "",       "absolute", "enable disable delete"),
        ("disable",       "template",      "",       "stop",     "enable disable delete"),
        ("delete",        "template",      "",       "absolute", "delete"),
        ("pause",         "execution",     "",       "stop",     "pause resume stop cancel"),
        ("resume",        "execution",     "",       "absolute", "pause resume stop cancel"),
        ("stop",          "execution",     "",       "stop",     "stop cancel"),
        ("cancel",        "execution",     "",       "stop",     "stop cancel"),
        ("task_other",    "execution",     "",       "unlisted", ""),
        ("charge",        "robot",         "charge", "absolute", "charge cancel_charge"),
        ("cancel_charge", "robot",         "",       "stop",     "charge cancel_charge"),
        ("charge_other",  "robot",         "charge", "unlisted", ""),
        ("go_to",         "robot",         "go-to",  "absolute", "go_to cancel_motion"),
        ("cancel_motion", "robot",         "",       "stop",     "go_to cancel_motion"),
        ("move",          "robot",         "manual", "joystick", "cancel_motion cancel_charge"),
        ("mode",          "robot",         "manual", "absolute", "mode"),
        ("lie_down",      "robot",         "manual", "absolute", "lie_down stand_up"),
        ("stand_up",      "robot",         "manual", "absolute", "lie_down stand_up"),
        ("robot_other",   "robot",         "manual", "unlisted", ""),
        ("camera_start",  "camera",        "",       "joystick", "camera_stop"),
        ("camera_stop",   "camera",        "",       "stop",     "camera_start camera_stop"),
        ("autofocus",     "camera",        "",       "",         ""),
        ("camera_reset",  "camera",        "",       "absolute", "camera_reset"),
        ("camera_other",  "camera",        "",       "unlisted", ""),
    ]
}
# fmt: on

UNMAKES = {"issue": ("stop", "cancel"), "create": ("delete",)}
"""The actions that end what an issue or a create made."""
