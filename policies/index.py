"""An index that keeps the order of filing, so that nothing depends on the order of a set."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class Index(Generic[T]):
    """Things filed under names, each name's in the order of filing."""

    def __init__(self) -> None:
        self._filed: dict[Hashable, dict[T, None]] = {}

    def add(self, thing: T, names: Iterable[Hashable]) -> None:
        for name in names:
            self._filed.setdefault(name, {})[thing] = None

    def remove(self, thing: T, names: Iterable[Hashable]) -> None:
        for name in names:
            if (filed := self._filed.get(name)) is not None:
                filed.pop(thing, None)
                if not filed:
                    del self._filed[name]

    def under(self, names: Iterable[Hashable]) -> list[T]:
        things: dict[T, None] = {}
        for name in names:
            if filed := self._filed.get(name):
                things |= filed
        return list(things)

    def __contains__(self, name: Hashable) -> bool:
        return name in self._filed

    def is_first(self, thing: T, names: Iterable[Hashable]) -> bool:
        return all(next(iter(self._filed.get(name, ())), thing) == thing for name in names)

    def names(self) -> list[Hashable]:
        return [*self._filed]
