"""Telling a compiler's registration of a container from one that was written by hand.

A program that registers a container itself may also read it, in ways that no search finds. A
compiler's registration leaves the program no way to it, and has a fixed form:

- its symbols have names that a program may not use;
- for CUDA and HIP, each record has a constructor of its own, which starts by taking the record's
  address, and nothing else names the record.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator

from ...formats.base.memory import WORD
from ...formats.elf import structs as elf
from ...formats.elf.file import ElfFile
from ...formats.elf.memory import loaded_sections, memory_of, section_address
from ...formats.elf.rewrite.edits import Reference
from ...formats.elf.rewrite.mentions import mentions
from ...formats.elf.rewrite.references import references, symbol_name
from ...formats.elf.rewrite.relocations import Relocations
from ...formats.offload.runtimes import CUDA, FATBIN_RECORD, HIP
from ..containers.shared.records import fatbin_records

# Those that C reserves or cannot spell, also as C++ mangles a static variable's; and nvcc's one.
_COMPILERS_NAME = re.compile(r"$|[.$]|(_ZL\d+)?__|fatbinData")
_CONSTRUCTORS, _DESTRUCTORS = (".init_array", ".ctors"), (".fini_array", ".dtors")
_CLONE_FUNCTIONS, _LEA = 160, 7  # the bytes of `(de)register_tm_clones`, and of x86-64's lea
_PROLOGUE = 256  # the bytes that may precede the record's address, with sanitizers and profiling
_DEVICE_LINKED = 2  # the version of the record that the stub of a CUDA device link registers
_ONE_USE = 32  # the bytes over which the instructions that form one address may be spread


def by_hand(file: ElfFile, index: int) -> set[int]:
    """Return offsets in a section of device code whose containers no compiler has registered."""
    found, (name, _, data) = _named_by_the_program(file, index), file.sections[index]
    code = range(base := section_address(file, index), base + len(data))
    for runtime in (CUDA, HIP):
        if name == runtime.code_section:
            for section, offsets in fatbin_records(file, runtime):
                found.update(at - base for at in _unusual(file, section, offsets, code))
    return {offset for offset in found if 0 <= offset < len(data)}


def _named_by_the_program(file: ElfFile, index: int) -> set[int]:
    return {
        one.offset
        for one in Relocations(file).symbols(index)
        if not one.is_section
        and not _COMPILERS_NAME.match(symbol_name(file, Reference("symbol", one.position, 0)))
    }


def _unusual(file: ElfFile, index: int, offsets: list[int], code: range) -> Iterator[int]:
    """Yield the addresses in `code` that a section's records register in no compiler's form."""
    base, memory = section_address(file, index), memory_of(file)
    named, entries = _named_by_the_program(file, index), _functions(file, _CONSTRUCTORS)
    users = _users(file, index, offsets)
    constructors = {n: {_constructor_at(entries, at) for at in own} for n, own in users.items()}
    records_of = Counter(one for own in constructors.values() for one in own)
    is_in_array = False
    for offset, own in constructors.items():
        record, places = memory.record(FATBIN_RECORD, base + offset), users[offset]
        is_device_linked = record.version == _DEVICE_LINKED and offset not in named
        if is_device_linked or record.data not in code:
            continue
        # From a record that the program names too, it may count to those that follow.
        is_in_array |= len(own) > 1 or (bool(places) and max(places) - min(places) > _ONE_USE)
        has_constructor = any(one and records_of[one] == 1 for one in own)
        if is_in_array or offset in named or not has_constructor:
            yield record.data


def _users(file: ElfFile, index: int, offsets: list[int]) -> dict[int, set[int]]:
    """Return the places that have each record's address, by the record's offset."""
    users: dict[int, set[int]] = {offset: set() for offset in offsets}
    kinds = ("pointer", "symbol", "code", "immediate") if file.is_object else ("pointer", "symbol")
    for kind, place, offset in references(file, index, offsets):
        if offset in users and kind in kinds:
            users[offset].add(place)
    if file.is_object:
        return users
    base, size = section_address(file, index), len(file.sections[index].data)
    if 0 in users and _follows_gccs_table(file, base):
        users[0].clear()  # these pointers mark that table's end
    named = mentions(file, range(base, base + size))
    for place, address in named.takers.items():
        if address - base in users:
            users[address - base].add(place)
    for offset, own in users.items():
        own.update(filter(None, [named.taken.get(base + offset)]))
        if offset == 0:
            own -= _in_start_files(file, own)
        if not own and base + offset in named.formed:  # the large code model, which is guessed at
            own.add(named.formed[base + offset])
    return users


def _follows_gccs_table(file: ElfFile, address: int) -> bool:
    """Return whether a table of GCC's offloaded functions or variables ends at this address."""
    return any(
        section.name.startswith(".gnu.offload_") and start + len(data) == address
        for section, (start, data) in loaded_sections(file)
    )


def _in_start_files(file: ElfFile, places: set[int]) -> set[int]:
    """Return the places where GCC's start files name the end of `.data`, which the records follow.

    They take it under two names, one right after the other, and usually just before a destructor.
    """
    pairs = ((at, at + _LEA) for at in places if at + _LEA in places)
    ends = _functions(file, _DESTRUCTORS)
    near = {at for at in places if any(0 < end - at <= _CLONE_FUNCTIONS for end in ends)}
    return near.union(*pairs)


def _functions(file: ElfFile, tables: tuple[str, ...]) -> list[int]:
    """Return the addresses of the functions that the sections with these names list, in order."""
    memory, entries = memory_of(file), list[int]()
    for section, (address, data) in loaded_sections(file):
        if section.name.startswith(tables):
            rows = memory.table(elf.XWORD, address, address + len(data) - len(data) % WORD)
            entries += (row.value for row in rows)
    return sorted(entries)


def _constructor_at(entries: list[int], address: int) -> int | None:
    """Return the constructor among whose first instructions an address lies, or None."""
    after = bisect_right(entries, address)
    return entries[after - 1] if after and address - entries[after - 1] < _PROLOGUE else None
