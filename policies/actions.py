"""What a command does to equipment, and so how it may be repeated, blocked or replaced."""

from dataclasses import dataclass
from enum import Flag, auto


class Trait(Flag):
    NONE = 0
    STOP = auto()
    """Halts something. Never held back, and takes no scope."""
    ABSOLUTE = auto()
    """Names a state, so doing it twice is the same as doing it once."""
    MAKES = auto()
    """Makes an execution or a template, which has a code."""
    JOYSTICK = auto()
    """Someone is steering: a late one is worse than none."""
    BATCH = auto()
    """Works through a list and may fail halfway."""
    UNLISTED = auto()
    """The platform's documents do not say what it does. Only a person can settle it."""


@dataclass(frozen=True, slots=True)
class Action:
    name: str
    target: str
    """The kind of thing that it acts on."""
    family: str
    """Commands of one family on one target share a scope."""
    traits: Trait
    replaced_by: frozenset[str]
    """Actions that, once they take effect later on the same target, leave this one pointless."""


_STOP = Trait.STOP | Trait.ABSOLUTE

# fmt: off
ACTIONS = {
    name: Action(name, target, family, traits, frozenset(replaced_by.split()))
    for name, target, family, traits, replaced_by in [
        ("issue",         "template",      "",       Trait.MAKES,                  ""),
        ("create",        "template-name", "",       Trait.MAKES,                  ""),
        ("enable",        "template",      "",       Trait.ABSOLUTE,               "enable disable delete"),
        ("disable",       "template",      "",       _STOP,                        "enable disable delete"),
        ("delete",        "template",      "",       Trait.ABSOLUTE | Trait.BATCH, "delete"),
        ("pause",         "execution",     "",       _STOP,                        "pause resume stop cancel"),
        ("resume",        "execution",     "",       Trait.ABSOLUTE,               "pause resume stop cancel"),
        ("stop",          "execution",     "",       _STOP,                        "stop cancel"),
        ("cancel",        "execution",     "",       _STOP | Trait.BATCH,          "stop cancel"),
        ("task_other",    "execution",     "",       Trait.UNLISTED,               ""),
        ("charge",        "robot",         "charge", Trait.ABSOLUTE,               "charge cancel_charge"),
        ("cancel_charge", "robot",         "",       _STOP,                        "charge cancel_charge"),
        ("charge_other",  "robot",         "charge", Trait.UNLISTED,               ""),
        ("go_to",         "robot",         "go-to",  Trait.ABSOLUTE,               "go_to cancel_motion"),
        ("cancel_motion", "robot",         "",       _STOP,                        "go_to cancel_motion"),
        ("move",          "robot",         "manual", Trait.JOYSTICK,               "cancel_motion cancel_charge"),
        ("mode",          "robot",         "manual", Trait.ABSOLUTE,               "mode"),
        ("lie_down",      "robot",         "manual", Trait.ABSOLUTE,               "lie_down stand_up"),
        ("stand_up",      "robot",         "manual", Trait.ABSOLUTE,               "lie_down stand_up"),
        ("robot_other",   "robot",         "manual", Trait.UNLISTED,               ""),
        ("camera_start",  "camera",        "",       Trait.JOYSTICK,               "camera_stop"),
        ("camera_stop",   "camera",        "",       _STOP,                        "camera_start camera_stop"),
        ("autofocus",     "camera",        "",       Trait.NONE,                   ""),
        ("camera_reset",  "camera",        "",       Trait.ABSOLUTE,               "camera_reset"),
        ("camera_other",  "camera",        "",       Trait.UNLISTED,               ""),
    ]
}
# fmt: on

UNMAKES = {"issue": ("stop", "cancel"), "create": ("delete",)}
"""The actions that end what an issue or a create made."""
