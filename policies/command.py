"""A validated command, and what follows from its body alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from policies.actions import ACTIONS
from policies.classification import COMMANDS, Fields, action_of
from policies.twins import as_first_released, fingerprint_of

HEAD = 3
"""The `ctrlType` of a camera's pan/tilt unit."""


@dataclass(frozen=True, slots=True)
class Command:
    operation: str
    """The platform's path, such as `issue`."""
    fields: Fields
    """The validated body, as it is sent."""
    action: str
    """A key of `ACTIONS`, such as `pause`."""
    codes: tuple[str, ...]
    """What it acts on, as the platform names it. Only a batch has several."""
    targets: tuple[str, ...]
    """The same with its kind, such as `robot:DOG-7`."""
    scopes: tuple[str, ...]
    """What it must hold alone until its result is known."""
    fingerprint: str
    """Equal for twins: the same operation and body, however that is spelt."""
    likeness: str
    """Equal for all that may be twins. It differs from `fingerprint` only for a create."""
    rewritten: bool
    """It is a create that release 0.1.0 stored, and so may have been asked for with any body of its `likeness`."""
    is_stop: bool
    makes: bool
    """These two are its action's, and are kept here because nearly every rule asks."""

    @classmethod
    def of(cls, operation: str, fields: Fields) -> Self:
        """A new command, as this release classifies it."""
        action = action_of(operation, fields)
        codes = () if action.stop else _codes(operation, fields)
        scopes = [f"{action.family}/{action.target}:{code}" for code in codes]
        return cls.classified(operation, fields, action.name, scopes)

    @classmethod
    def classified(
        cls, operation: str, fields: Fields, action: str, scopes: Iterable[str], *, rewritten: bool = False
    ) -> Self:
        """A command whose action and scopes were decided before, perhaps by another release."""
        codes, kind = _codes(operation, fields), ACTIONS[action]
        targets = tuple(f"{kind.target}:{code}" for code in codes)
        fingerprint = fingerprint_of(operation, fields)
        likeness = fingerprint_of(operation, as_first_released(fields)) if action == "create" else fingerprint
        twinship = fingerprint, likeness, rewritten
        return cls(operation, fields, action, codes, targets, tuple(scopes), *twinship, kind.stop, kind.makes)

    @classmethod
    def cancel_motion(cls, robot: str) -> Self:
        return cls.of("controlDog", {"dogCode": robot, "type": 2, "command": 0, "value": "0"})

    @classmethod
    def pause(cls, run: str) -> Self:
        return cls.of("taskCtrl", {"taskExecuteCode": run, "command": "2"})

    @property
    def target_kind(self) -> str:
        """The kind of thing that it acts on, such as `robot`."""
        return ACTIONS[self.action].target

    @property
    def is_joystick(self) -> bool:
        return ACTIONS[self.action].joystick

    @property
    def is_absolute(self) -> bool:
        return ACTIONS[self.action].absolute or self.is_stop

    @property
    def moves_equipment(self) -> bool:
        """Whether it is for a robot or a camera itself, and not for one of the platform's records."""
        return self.target_kind in ("robot", "camera")

    @property
    def unit(self) -> int:
        """For a camera, its head or one of its lenses. It is the same for all other commands."""
        return int(self.fields.get("ctrlType", HEAD))

    def matching_stop(self) -> Self:
        """The stop for a robot's step or a camera's start."""
        if self.target_kind == "robot":
            return self.cancel_motion(self.codes[0])
        return self.of(self.operation, {**self.fields, "value": 0})

    def only_for(self, codes: Iterable[str]) -> Self:
        """A batch cut down to these codes."""
        if len(self.codes) == 1:
            return self
        return self.of(self.operation, {**self.fields, COMMANDS[self.operation].target_field: [*codes]})

    def made(self, code: str) -> str:
        """The target that an issue or create brought into being, given its code."""
        return f"{'execution' if self.action == 'issue' else 'template'}:{code}"

    def same_unit(self, other: Self) -> bool:
        """Whether both are for a camera's head, or for one lens. Stopping the zoom does not stop a pan."""
        return self.unit == other.unit

    def is_twin_of(self, other: Self) -> bool:
        if self.rewritten or other.rewritten:
            return self.likeness == other.likeness
        return self.fingerprint == other.fingerprint

    def replaces(self, earlier: Self) -> bool:
        """Whether this command, once it has taken effect, leaves `earlier` pointless."""
        return self.action in ACTIONS[earlier.action].replaced_by and self._covers(earlier)

    def halts(self, other: Self) -> bool:
        """Whether this is a stop that ends what `other` sets going."""
        return self.action in ACTIONS[other.action].halted_by and self._covers(other)

    def supersedes(self, older: Self) -> bool:
        """Whether sending `older` after this command would undo it. The same goal again undoes nothing."""
        same_goal = self.is_absolute and self.is_twin_of(older)
        return self.action in ACTIONS[older.action].superseded_by and self._covers(older) and not same_goal

    def _covers(self, other: Self) -> bool:
        return set(other.targets) <= set(self.targets) and self.same_unit(other)


def _codes(operation: str, fields: Fields) -> tuple[str, ...]:
    named = fields[COMMANDS[operation].target_field]
    return tuple(dict.fromkeys(named)) if isinstance(named, list) else (named,)
