"""A program's device_global variables, as Python reads and writes them."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...formats.base.errors import UnsupportedError, UsageError, suggestion, within
from ...formats.code.declared import Storage
from ...formats.code.scalars import FLOAT, INTEGER, Contents, Slot
from ..model.names import answers_to, demangle
from ..model.values import encode, view_of
from .buffers import check_elements
from .loaded import Loaded

_LETTERS = {
    **{Slot(INTEGER, struct.calcsize(letter)): letter for letter in "bhiq"},
    **{Slot(FLOAT, struct.calcsize(letter)): letter for letter in "efd"},
}


class Variable:
    """One `device_global` of a program. Reads and writes come after the launches so far.

    Attributes:
        name: its name in the source.
        size: the size of its value, in bytes.
    """

    def __init__(self, storage: Storage, loaded: Loaded) -> None:
        self.name, self.size = demangle(storage.name), storage.size
        self._storage, self._loaded = storage, loaded
        # The one type that all of it has, if there is one.
        only = storage.numbers[0] if len(storage.numbers) == 1 else None
        self._number = only if only in _LETTERS else None

    def __repr__(self) -> str:
        return f"<Variable {self.name}, {self.size} bytes>"

    def read(self, out: Any = None) -> Any:
        """Return the value.

        Args:
            out: a writable buffer of the variable's size and type, to fill and return.

        Returns:
            Without `out`: a number, a list of numbers, or the bytes of a structure of mixed
            types. The code records no signs, so integers are read as signed.

        Raises:
            UsageError: `out` does not suit the variable.
        """
        with within(self.name):
            view = None if out is None else self._checked(out)
            if view is not None and view.readonly:
                raise UsageError("cannot be read into a read-only buffer")
            data = self._loaded.read_variable(self._storage.symbol, self.size)
        if view is not None:
            view.cast("B")[:] = data
            return out
        if self._number is None:
            return data
        numbers = [one for (one,) in struct.iter_unpack(_LETTERS[self._number], data)]
        return numbers[0] if len(numbers) == 1 else numbers

    def write(self, value: Any) -> None:
        """Set the value.

        Args:
            value: a number, a list of numbers, or a buffer of the variable's size and type.

        Raises:
            UsageError: the value does not suit the variable, or the variable is constant.
        """
        with within(self.name):
            if self._storage.is_constant:
                raise UsageError("is constant, so the compiler may have copied its value")
            self._loaded.write_variable(self._storage.symbol, self._encoded(value))

    def _encoded(self, value: Any) -> bytes:
        if view_of(value) is not None:
            return self._checked(value).tobytes()
        if self._number is None:
            raise UsageError(f"is a structure of {self.size} bytes; give its bytes")
        numbers = value if isinstance(value, list | tuple) else [value]
        if len(numbers) != (count := self.size // (self._number.size or 1)):
            raise UsageError(f"holds {count} of {self._number}, but {len(numbers)} were given")
        return b"".join(encode(number, self._number) for number in numbers)

    def _checked(self, buffer: Any) -> memoryview:
        view = view_of(buffer)
        if view is None or not view.c_contiguous:
            raise UsageError("needs a contiguous buffer in the host's memory")
        if view.nbytes != self.size:
            raise UsageError(f"has {self.size} bytes, but {view.nbytes} were given")
        check_elements(view, Contents(self._storage.numbers, 1))
        return view


class _NoSuchVariableError(UsageError, KeyError):
    """A name that no variable has. As a KeyError, it lets `in` and `get` work."""

    __str__ = UsageError.__str__  # a KeyError would quote it


class Variables(Mapping[str, Variable]):
    """The device_globals that a kernel uses, by source name, with or without scopes, or mangled."""

    def __init__(self, storages: Sequence[Storage] | None, loaded: Loaded) -> None:
        if storages is None:
            raise UnsupportedError(
                "variables are found only in LLVM IR, and in SPIR-V with its properties"
            )
        self._by_unique_name = {one.name: Variable(one, loaded) for one in storages}

    def __repr__(self) -> str:
        return repr(dict(self))

    def __len__(self) -> int:
        return len(self._by_unique_name)

    def __iter__(self) -> Iterator[str]:
        # Two source files may each have a static variable of one name.
        names = [variable.name for variable in self._by_unique_name.values()]
        for unique, name in zip(self._by_unique_name, names, strict=True):
            yield name if names.count(name) == 1 else unique

    def __getitem__(self, name: str) -> Variable:
        known = self._by_unique_name
        found = [unique for unique in known if name in (unique, known[unique].name)] or [
            unique for unique in known if answers_to(unique, name) or unique.endswith(f"___{name}")
        ]
        if len(found) > 1:
            raise UsageError(f"{name} is ambiguous; choose one of {', '.join(found)}")
        if not found:
            hint = suggestion(name, list(self)) or f"; it uses {', '.join(self) or 'none'}"
            raise _NoSuchVariableError(f"the kernel uses no device_global {name}{hint}")
        return known[found[0]]
