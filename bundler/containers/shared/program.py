"""A host file's data as its loader would leave it, alike for ELF, COFF and PE."""

from typing import NamedTuple

from ....formats.base.locator import Locator
from ....formats.base.memory import Mapping, Memory
from ....formats.elf import memory as elf_memory
from ...model.file import Host
from ..rows import DEVICE_SECTIONS


class Program(NamedTuple):
    """What a reader needs to follow the records that a file hands to its runtime.

    Attributes:
        memory: its loaded data, by address.
        pointer_areas: the parts of that in which such records can lie.
        sections: the name and the place of each loaded section.
        locate: a function that returns the section in which a region starts, and the offset there.
    """

    memory: Memory
    pointer_areas: list[Mapping]
    sections: list[tuple[str, Mapping]]
    locate: Locator


def program_of(host: Host) -> Program | None:
    """Return a host file's loaded data; None unless it is machine code with 64-bit pointers."""
    if elf := host.elf:
        return Program(
            elf_memory.memory_of(elf),
            elf_memory.pointer_areas(elf, DEVICE_SECTIONS),
            [(section.name, mapping) for section, mapping in elf_memory.loaded_sections(elf)],
            elf.locate,
        )
    if (coff := host.coff) is None:
        return None
    from ....formats.hosts import coff_memory

    if not coff_memory.has_wide_pointers(coff):
        return None
    loaded = coff_memory.loaded_sections(coff)
    return Program(
        coff_memory.memory_of(coff),
        [
            mapping
            for name, row, mapping in loaded
            if coff_memory.can_hold_pointers(row) and not name.startswith(DEVICE_SECTIONS)
        ],
        [(name, mapping) for name, _, mapping in loaded],
        Locator(coff.data, ((name, data) for name, data, _ in coff.sections)),
    )
