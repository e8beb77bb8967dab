"""Looking a name up in the tables of many files, at a cost that does not grow with their number."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


class Tables(Generic[_Key, _Value]):
    """Several tables that are searched together.

    Merging them would be a waste for one question, and asking each would be for thousands. So they
    are asked in turn until that has cost as much as merging them does.
    """

    def __init__(self, tables: Iterable[Mapping[_Key, _Value]]) -> None:
        self._tables = [table for table in tables if table]
        self._probes_left = sum(map(len, self._tables))
        self._merged: dict[_Key, list[_Value]] = {}

    def get(self, key: _Key) -> Sequence[_Value]:
        """Return the key's value in each table that has it, in the order of the tables."""
        if self._probes_left > 0:
            self._probes_left -= len(self._tables) - 1
            return [table[key] for table in self._tables if key in table]
        for table in self._tables:
            for known, value in table.items():
                self._merged.setdefault(known, []).append(value)
        self._tables = []
        return self._merged.get(key, ())
