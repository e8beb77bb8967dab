"""From a kernel's uses of a pointer to the types that its buffer may hold.

Optimizers handle objects of any type as integers where only their bits matter, so an integer in the
code is weaker evidence than a float. In doubt a type is allowed.
"""

from collections.abc import Set

from .scalars import FLOAT, INTEGER, Contents, Slot

_BYTE = Slot(INTEGER, 1)


class Evidence:
    """The uses of one pointer. Each is given with the scalars, or leaves, of the type it uses."""

    def __init__(self, alignment: int) -> None:
        self.escapes = False  # the pointer is stored, and cannot be followed further
        self._alignment = alignment
        self._stepped: set[Slot] = set()
        self._accessed: set[Slot] = set()

    def step(self, leaves: Set[Slot]) -> None:
        """Note address arithmetic. Steps in bytes say nothing, as any offset may take that form."""
        if leaves != {_BYTE}:
            self._stepped |= leaves

    def access(
        self,
        leaves: Set[Slot],
        alignment: int | None = None,
        is_copy: bool = False,
        constant: int | None = None,
    ) -> None:
        """Note a load, a store or an atomic operation. `constant` is an integer that it stores."""
        self._alignment = max(self._alignment, alignment or 1)
        for leaf in leaves:
            size = leaf.size or 1
            is_several = alignment is not None and alignment < size
            if leaf.kind == FLOAT or not (is_copy or is_several or constant == 0):
                self._accessed.add(leaf)
                # An integer constant that uses its top four bits may be the bits of a float.
                if constant and size >= 4 and abs(constant) >> size * 8 - 4:
                    self._accessed |= {Slot(FLOAT, size), Slot(FLOAT, 4)}

    def contents(self) -> Contents:
        """Return the types and the alignment that the uses so far show."""
        has_floats = any(leaf.kind == FLOAT for leaf in self._accessed)
        stepped = {leaf for leaf in self._stepped if leaf.kind == FLOAT or not has_floats}
        types = tuple(sorted(self._accessed | stepped))
        return Contents(types, self._alignment, self.escapes and not types)
