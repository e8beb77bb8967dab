"""Overwriting the records of SYCL descriptors, word by word."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from operator import itemgetter

from ....formats.base.errors import UnsupportedError
from ....formats.base.layout import RawLayout
from ....formats.base.memory import WORD
from ....formats.elf.rewrite.edits import Edit, Place
from ....formats.sycl.structs import PLAIN_FIELDS

Target = Place | int

# A record in its layout's order, in which a pointer may be a `Place`.
Row = tuple[Target, ...]


def pointer_slots(layout: RawLayout, address: int) -> Iterator[tuple[int, int]]:
    """Yield each pointer of a record: its position among the fields, and its address."""
    return ((position, address + offset) for position, offset in _pointers(layout))


@cache
def _pointers(layout: RawLayout) -> list[tuple[int, int]]:
    fields = enumerate(layout.offsets.items())
    return [(position, offset) for position, (name, offset) in fields if name not in PLAIN_FIELDS]


@cache
def _plain_fields(layout: RawLayout) -> Callable[[Row], object]:
    """Return what picks the fields that are no pointers out of a record."""
    positions = [number for number, name in enumerate(layout.offsets) if name in PLAIN_FIELDS]
    return itemgetter(*positions) if positions else lambda _: ()


def advanced(target: Target, distance: int) -> Target:
    """Return the place or address that lies `distance` bytes further on."""
    if isinstance(target, Place):
        return Place(target.section, target.offset + distance)
    return target + distance


def plain_bytes(layout: RawLayout, record: Row) -> bytes:
    """Return a record as it is stored before its pointers are filled in."""
    pairs = zip(layout.offsets, record, strict=True)
    return layout.pack(*[value if name in PLAIN_FIELDS else 0 for name, value in pairs])


class Records:
    """The changes to a file's records."""

    def __init__(self) -> None:
        self._written: dict[int, tuple[RawLayout, Row, Row]] = {}
        self._retired: dict[int, tuple[RawLayout, Row]] = {}
        self._new: dict[Place, Target] = {}

    def write(self, layout: RawLayout, address: int, old: Row, new: Row) -> None:
        """Note a record's new content. One that images share must get the same from each."""
        if self._written.setdefault(address, (layout, old, new))[2] != new:
            raise UnsupportedError(
                f"its {layout.name} at address {address:#x} serves another image too; "
                "give both the same edit"
            )

    def retire(self, layout: RawLayout, address: int, old: Row) -> None:
        """Clear a record's pointers, unless another image that shares it writes it."""
        self._retired[address] = layout, old

    def link(self, layout: RawLayout, place: Place, record: Row) -> None:
        """Fill in the pointers of a record in new content."""
        for position, offset in pointer_slots(layout, place.offset):
            if record[position]:
                self._new[Place(place.section, offset)] = record[position]

    def add_to(self, edit: Edit, unchanged: Mapping[int, int]) -> None:
        """Hand the changes to `edit`. `unchanged` has the addresses of the sections that stay."""

        def settled(target: Target) -> Target:
            if isinstance(target, Place) and target.section in unchanged:
                return unchanged[target.section] + target.offset
            return target

        for address, (layout, old, new) in self._written.items():
            if old == new:
                continue
            for position, offset in _pointers(layout):
                target = settled(new[position]) if unchanged else new[position]
                if target != old[position]:
                    edit.pointers[address + offset] = target
            plain = _plain_fields(layout)
            if plain(old) == plain(new):
                continue
            before, after = plain_bytes(layout, old), plain_bytes(layout, new)
            for at in range(0, layout.size, WORD):
                if before[at : at + WORD] != after[at : at + WORD]:
                    edit.patches[address + at] = after[at : at + WORD]
        for address, (layout, old) in self._retired.items():
            if address not in self._written:
                for position, slot in pointer_slots(layout, address):
                    if old[position]:
                        edit.pointers[slot] = 0
        edit.new_pointers |= {slot: settled(target) for slot, target in self._new.items()}
