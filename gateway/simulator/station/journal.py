"""What each command changed, for the truth log, and how things looked before it, for lagging reads."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

Thing = TypeVar("Thing")


@dataclass(eq=False, slots=True)
class Effect:
    """One command's changes. `before` has each changed code; under a lag, with the thing as it was."""

    lagging: bool
    before: dict[str, Any] = field(default_factory=dict)
    made: str | None = None


class Journal:
    def __init__(self) -> None:
        self.version = 0  # grows whenever reads could give another answer
        self.hidden: dict[str, list[Effect]] = {}
        self._effect: Effect | None = None
        self._serial = itertools.count(1)

    def create(self, prefix: str) -> str:
        """A code for a new thing. The real order of codes is not known, so these sort in no useful order."""
        code = f"{prefix}-{next(self._serial) * 0x9E3779B1 % 2**32:08X}"
        self.touch(code, lambda: None)
        if self._effect and not self._effect.made:
            self._effect.made = code
        return code

    def touch(self, code: str, picture: Callable[[], object]) -> None:
        """Call before changing a thing. `picture` gives a copy of it as it stands."""
        self.version += 1
        effect = self._effect
        if effect and code not in effect.before:
            effect.before[code] = picture() if effect.lagging else None
            if effect.lagging:
                self.hidden.setdefault(code, []).append(effect)

    @contextmanager
    def recording(self, *, lagging: bool) -> Iterator[Effect]:
        self._effect = Effect(lagging)
        try:
            yield self._effect
        finally:
            self._effect = None

    def reveal(self, effect: Effect) -> None:
        self.version += 1
        for code in effect.before:
            self.hidden[code].remove(effect)
            if not self.hidden[code]:
                del self.hidden[code]

    def view(self, code: str, current: Thing) -> Thing | None:
        """The thing as reads show it; None while they do not know that it was made."""
        effects = self.hidden.get(code)
        return cast(Thing | None, effects[0].before[code]) if effects else current
