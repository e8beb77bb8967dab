"""Tables of distances, by which a linked file can reach data with no relocation left to show it."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import partial
from itertools import count, repeat
from operator import add, floordiv

from ...base.memory import Mapping
from .. import structs as elf
from ..file import ElfFile
from ..memory import loaded_sections
from .edits import Reference
from .mentions import mentions_where

_NUMBER_SIZE = 4
# How many bytes of a table are looked at, after its start and after each hit.
_REACH = 32 * _NUMBER_SIZE
# Counts and sizes are mostly smaller, and near a section's end one may equal a distance by chance.
_SMALL = 1024
_TEXT = re.compile(rb"[\t\n -~]{4}|[\t\n -~]{1,3}\0[ -~]{2}")


def distances(file: ElfFile, index: int, starts: Collection[int]) -> list[Reference]:
    """Return the numbers that lead to these offsets of a section of a linked file.

    A number may count from its own place, from the start of its table, or in a fixed-address file
    from zero. A table starts at an address that code names.
    """
    base = file.sections[index].header.sh_addr
    addresses = {base + start for start in starts}
    sections = list(loaded_sections(file))
    size = max(address + len(data) for _, (address, data) in sections)
    is_fixed, found = file.header.e_type == elf.ET_EXEC, []
    areas = [
        area
        for (_, header, _), area in sections
        if header.sh_type == elf.SHT_PROGBITS and area.address != base
    ]
    near = {address // _REACH + n for address in addresses for n in (0, 1)}
    sure, guessed = set[int](), set[int]()
    for named in mentions_where(file, partial(_may_start_table, areas, addresses, near, is_fixed)):
        sure.update(named.taken, named.formed)
        guessed.update(named.numbers)
    tables = sorted(sure | guessed)
    for area in areas:
        first, last = (bisect_left(tables, area.address + n) for n in (0, len(area.data)))
        view = area.data.view()
        for table in tables[first:last]:
            if _TEXT.match(view, table - area.address):
                continue
            hits = list(_hits(view[table - area.address :], table, size, addresses, is_fixed))
            is_sure = table in sure
            if any(abs(to - slot) >= _SMALL or (is_sure and slot == table) for slot, to in hits):
                found += [Reference("distance", slot, to - base) for slot, to in hits]
        area.data.release()
    return list(dict.fromkeys(found))


def _may_start_table(
    areas: list[Mapping], addresses: set[int], near: set[int], is_fixed: bool, page: range
) -> bool:
    """Tell whether `_hits` could find anything from a start in this page.

    A table's first hit, counted from its own place, is less than `_REACH` past one of `addresses`.
    `near` has those places, divided by `_REACH`.
    """
    for address, data in areas:
        first, end = max(page.start - address, 0), min(page.stop + _REACH - address, len(data))
        first += -(address + first) % _NUMBER_SIZE
        if first < end:
            part = data.slice(first, (end - first) // _NUMBER_SIZE * _NUMBER_SIZE, "a table").read()
            numbers = memoryview(part).cast("i")
            targets = map(add, numbers, count(address + first, _NUMBER_SIZE))
            if not near.isdisjoint(map(floordiv, targets, repeat(_REACH))):
                return True
            if is_fixed and not addresses.isdisjoint(numbers):
                return True
    return False


def _hits(
    view: memoryview, table: int, size: int, addresses: set[int], is_fixed: bool
) -> Iterator[tuple[int, int]]:
    """Yield each slot and its target. A table ends at a number that exceeds the file's `size`."""
    slot, end = table, table + _REACH
    for number in view[: len(view) - len(view) % _NUMBER_SIZE].cast("i"):
        if slot >= end or not -size < number < size:
            return
        if number and not addresses.isdisjoint(
            targets := (table + number, slot + number, number if is_fixed else 0)
        ):
            yield from ((slot, target) for target in addresses.intersection(targets))
            end = slot + _REACH
        slot += _NUMBER_SIZE
