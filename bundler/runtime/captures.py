"""A kernel's parameters as its source has them: with names, and with each accessor as one."""

import keyword
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from ...formats.code.declared import Declared
from ...formats.code.scalars import BUFFER, FLOAT, INTEGER, LOCAL, STRUCT, Contents, Slot
from .accessors import PARTS, Accessor
from .pipeline import Bound
from .ranges import WORD

# The kernels that parallel_for adds for a range that it rounds up. They take the true range first.
_ROUNDED = re.compile(r"_ZTSN4sycl(3_V1)?6detail\d+(__pf_kernel_wrapper|RoundedRangeKernel)")
_AFFIXES = re.compile(r"^__?arg_|\.coerce$")  # clang adds the latter to a bool
_TAKEN = frozenset(["self", "items", "group", "stream", *keyword.kwlist])
_C_TYPES = {
    **{Slot(INTEGER, 1 << n): name for n, name in enumerate(["char", "short", "int", "long"])},
    **{Slot(FLOAT, 2 << n): name for n, name in enumerate(["half", "float", "double"])},
}


class Capture(NamedTuple):
    """One argument of the source, which is a lambda's capture, a field or a parameter."""

    place: int  # in the list that has an accessor as four arguments, and removed ones too
    name: str  # empty if the code does not record it
    type: str  # empty if the compiler removed it
    accessor: Accessor | None = None
    range_size: int = 0  # the size of a sycl::range or a sycl::id, and else 0

    @property
    def keyword(self) -> str:
        """The name as Python can pass it to `launch`."""
        return f"{self.name}_" if self.name.rstrip("_") in _TAKEN else self.name

    def __str__(self) -> str:
        return f"{self.keyword}: {self.type}" if self.name else self.type


class Parameters(tuple[Slot, ...]):
    """The kind and size of each parameter of the code. It prints as the source's signature."""

    _text: str

    def __new__(cls, slots: Iterable[Slot], text: str = "") -> Self:
        made = super().__new__(cls, slots)
        made._text = text
        return made

    def __repr__(self) -> str:
        return self._text


def is_rounded(kernel: str) -> bool:
    """Return whether a kernel is the wrapper that parallel_for makes for a rounded range."""
    return bool(_ROUNDED.match(kernel))


def captures_of(bound: Bound, positions: Sequence[int | None]) -> list[Capture]:
    """Return the arguments of the source, given each one's position in the code, if it has one."""
    declared = bound.declared or [Declared()] * len(bound.parameters)
    debug_names = dict(bound.debug_names)
    names = [
        debug_names.get(place) or ("" if position is None else declared[position].name)
        for place, position in enumerate(positions)
    ]
    found, place = [], 0
    while place < len(positions):
        name, position = _AFFIXES.sub("", names[place]), positions[place]
        if position is None:
            found.append(Capture(place, name, ""))
        else:
            slot, own = bound.parameters[position], declared[position]
            accessor = possible_accessor(bound, positions, place)
            if accessor and not (
                own.is_accessor or _share_a_name(names[place : place + 1 + PARTS])
            ):
                accessor = None
            text = _type_of(slot, bound.contents[position], own, accessor)
            found.append(Capture(place, name, text, accessor, own.is_range * (slot.size or 0)))
        place += 1 + PARTS * bool(found[-1].accessor)
    # The fields of two captured structures may be namesakes, and then no name tells them apart.
    uses = Counter(capture.name for capture in found if capture.type)
    return [one._replace(name="") if uses[one.name] > 1 else one for one in found]


def possible_accessor(bound: Bound, positions: Sequence[int | None], place: int) -> Accessor | None:
    """Return the accessor that would start at `place`, if the types allow one there.

    That does not make it one: a pointer, two ranges and an id have the same types.
    """
    pointer = positions[place]
    if pointer is None or not bound.declared or place + PARTS >= len(positions):
        return None
    following = enumerate(positions[place + 1 : place + 1 + PARTS], 1)
    parts = {part: position for part, position in following if position is not None}
    slot, sizes = bound.parameters[pointer], {bound.parameters[p].size for p in parts.values()}
    if slot.kind not in (BUFFER, LOCAL) or not all(
        bound.declared[position].is_range for position in parts.values()
    ):
        return None
    if len(sizes) > 1 or not sizes <= {WORD, 2 * WORD, 3 * WORD}:
        return None
    dimensions = (sizes.pop() or 0) // WORD if sizes else 0
    return Accessor(slot, bound.declared[pointer].element, dimensions, tuple(parts))


def _share_a_name(names: Sequence[str]) -> bool:
    """Return whether parameters are named after one capture. LLVM numbers all but the first."""
    first, *others = names
    others = list(filter(None, others))
    same = re.compile(rf"{re.escape(first)}\d*")
    return first.startswith("_arg_") and bool(others) and all(map(same.fullmatch, others))


def _type_of(slot: Slot, contents: Contents, own: Declared, accessor: Accessor | None) -> str:
    """Return a type in C's words. The code has no signs, and shows elements only by their use."""
    if slot.kind in (BUFFER, LOCAL):
        element = _element_type(contents.types, own.element)
        if accessor is None:
            return f"local {element}*" if slot.kind == LOCAL else f"{element}*"
        dimensions = f", {accessor.dimensions}" if accessor.dimensions > 1 else ""
        return f"{'local_' * (slot.kind == LOCAL)}accessor<{element}{dimensions}>"
    if own.is_range:
        return f"range<{(slot.size or 0) // WORD}>"
    kind = "struct" if slot.kind == STRUCT else "bytes"
    return _C_TYPES.get(slot) or (kind if slot.size is None else f"{kind}[{slot.size}]")


def _element_type(used_as: Sequence[Slot], size: int | None) -> str:
    if len(used_as) != 1 or used_as[0] not in _C_TYPES:
        return "void"
    count = (size or 0) // (used_as[0].size or 1)
    return f"{_C_TYPES[used_as[0]]}[{count}]" if count > 1 else _C_TYPES[used_as[0]]
