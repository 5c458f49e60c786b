"""A validated command, and what follows from its body alone."""

import hashlib
from dataclasses import dataclass
from typing import Self

import orjson

from policies.actions import ACTIONS, UNMAKES
from policies.catalogue import OPERATIONS, CommandOperation, Fields


@dataclass(frozen=True, slots=True)
class Command:
    operation: str
    """The platform's path, such as `issue`."""
    fields: Fields
    action: str
    """A key of `ACTIONS`, such as `pause`."""
    codes: tuple[str, ...]
    """What it acts on, as the platform names it. Only a batch has several."""
    targets: tuple[str, ...]
    """The same with its kind, such as `robot:DOG-7`."""
    scopes: tuple[str, ...]
    """What it must hold alone until its result is known."""
    fingerprint: str
    """Equal for twins: the same operation and validated body."""

    @classmethod
    def of(cls, operation: str, fields: Fields) -> Self:
        declared = OPERATIONS[operation]
        assert isinstance(declared, CommandOperation)
        action = ACTIONS[declared.action(fields)]
        named = fields[declared.target_field]
        codes = tuple(named) if isinstance(named, list) else (named,)
        targets = tuple(f"{action.target}:{code}" for code in codes)
        scopes = () if action.stop else tuple(f"{action.family}/{t}" for t in targets)
        digest = hashlib.sha256(orjson.dumps([operation, fields], option=orjson.OPT_SORT_KEYS))
        return cls(operation, fields, action.name, codes, targets, scopes, digest.hexdigest()[:32])

    @property
    def is_stop(self) -> bool:
        return ACTIONS[self.action].stop

    @property
    def makes(self) -> bool:
        return ACTIONS[self.action].makes

    @property
    def is_joystick(self) -> bool:
        return ACTIONS[self.action].joystick

    @property
    def is_absolute(self) -> bool:
        return ACTIONS[self.action].absolute or self.is_stop

    def made(self, code: str) -> str:
        """The target that an issue or create brought into being, given its code."""
        return f"{'execution' if self.action == 'issue' else 'template'}:{code}"

    def same_unit(self, other: Self) -> bool:
        """A camera's head and lenses move apart: stopping the zoom does not stop a pan."""
        return self.fields.get("ctrlType") == other.fields.get("ctrlType")

    def bears_on(self, other: Self) -> bool:
        """Whether this command can change what a confirmer of `other` sees."""
        return self.action in UNMAKES.get(other.action, ()) or not set(self.targets).isdisjoint(other.targets)

    def replaces(self, earlier: Self) -> bool:
        """Whether this command, once it has taken effect, leaves `earlier` pointless."""
        return (
            self.action in ACTIONS[earlier.action].replaced_by
            and set(earlier.targets) <= set(self.targets)
            and self.same_unit(earlier)
        )
