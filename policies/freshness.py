"""How long a query may wait to share a read, and when an earlier answer may stand in for one."""

from collections.abc import Mapping

from policies.actions import ACTIONS
from policies.classification import Fields
from policies.command import Command

SHORTEST_HOLD = 0.01
_FIRST_HOLD = 0.25

EVERYTHING = "everything"
_ACTIVITY = "activity"
_DEFINITIONS = frozenset({"mapList", "pointPage", "maintainAreaPage", "modelPage", "taskModelByCode"})
_OF_ONE_ROBOT = frozenset({"getDogStateData", "dogPos", "roadMapList", "dockList", "nodeList"})
_ANY_ROBOT = "any robot"


def hold(usual: float | None, longest: float) -> float:
    """Seconds that a query waits for an equal read to end before the next one begins all the same.

    It is less than its own read would `usual`ly take, so a hung read costs little.
    """
    return min(_FIRST_HOLD if usual is None else max(usual / 2, SHORTEST_HOLD), longest)


def _robot(code: str) -> str:
    return f"robot:{code.casefold()}"  # The platform's database may ignore case.


def subjects_of(path: str, fields: Fields) -> tuple[str, ...]:
    """What a query's answer tells of."""
    if path in _OF_ONE_ROBOT:
        return EVERYTHING, _ANY_ROBOT, _robot(fields["dogCode"])
    return (EVERYTHING,) if path in _DEFINITIONS else (EVERYTHING, _ACTIVITY)


def changed_by(command: Command) -> tuple[str, ...]:
    """The subjects that a command could change. Its body does not tell which robot a task or a camera is on."""
    action = ACTIONS[command.action]
    if action.unlisted or not command.moves_equipment:
        return (EVERYTHING,)
    return _ACTIVITY, _robot(command.codes[0]) if action.target == "robot" else _ANY_ROBOT


def is_young(age: float, max_age: float) -> bool:
    """Whether a caller accepts an answer whose read began `age` seconds ago."""
    return age < max_age


def is_unchanged(subjects: tuple[str, ...], began: int, changes: Mapping[str, int]) -> bool:
    """Whether no command has touched these subjects since a read began. Both are steps of one count."""
    return all(changes.get(subject, 0) < began for subject in subjects)
