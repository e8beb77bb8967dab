"""Tables of distances, by which a linked file can reach data with no relocation left to show it."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator

from .. import structs as elf
from ..file import ElfFile
from ..memory import loaded_sections
from .edits import Reference
from .mentions import mentions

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
    named, base = mentions(file), file.sections[index].header.sh_addr
    addresses = {base + start for start in starts}
    tables = sorted({*named.taken, *named.formed, *named.numbers})
    sections = list(loaded_sections(file))
    size = max(address + len(data) for _, (address, data) in sections)
    is_fixed, found = file.header.e_type == elf.ET_EXEC, []
    for (_, header, _), area in sections:
        is_data = header.sh_type == elf.SHT_PROGBITS and not header.sh_flags & elf.SHF_EXECINSTR
        if not is_data or area.address == base:
            continue
        first, last = (bisect_left(tables, area.address + n) for n in (0, len(area.data)))
        view = area.data.view()
        for table in tables[first:last]:
            if _TEXT.match(view, table - area.address):
                continue
            hits = list(_hits(view[table - area.address :], table, size, addresses, is_fixed))
            is_sure = table in named.taken or table in named.formed
            if any(abs(to - slot) >= _SMALL or (is_sure and slot == table) for slot, to in hits):
                found += [Reference("distance", slot, to - base) for slot, to in hits]
        area.data.release()
    return list(dict.fromkeys(found))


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
