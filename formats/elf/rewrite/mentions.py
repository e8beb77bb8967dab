"""The addresses that linked code names, where no relocation shows them.

This module gathers the code. The machine's own module knows its instructions.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from weakref import WeakKeyDictionary

from ...base.memory import Mapping
from ...base.region import CHUNK
from .. import structs as elf
from ..file import ElfFile, Section
from ..machines import edit_rules
from ..machines.editing import LinkedCode, Mentions, Search
from ..memory import loaded_sections
from ..unwind import Frames

_GOT_SECTIONS = (".got", ".got.plt")
_REGISTRAR = re.compile(rb"__(?:cuda|hip)RegisterFatBinary\0")


_found: WeakKeyDictionary[ElfFile, Search] = WeakKeyDictionary()


def mentions(file: ElfFile, wanted: range) -> Mentions:
    """Return what the file's code names: all that lies in `wanted`, and maybe more."""
    found, _, follow = _searched(file)
    if follow is None:
        return found
    return Mentions(*(old | new for old, new in zip(found, follow(wanted), strict=True)))


def mentions_where(file: ElfFile, matters: Callable[[range], bool]) -> Iterator[Mentions]:
    """Yield what the file's code names, in parts. Pages that do not matter may be left out."""
    found, unfollowed, follow = _searched(file)
    yield found
    if follow:
        for page in filter(matters, unfollowed):
            yield follow(range(page.start - len(page), page.stop))  # an anchor may lie before it


def _searched(file: ElfFile) -> Search:
    if file not in _found:
        _found[file] = _search(file)
    return _found[file]


def windows(areas: Iterable[Mapping], overlap: int) -> Iterator[tuple[int, bytes]]:
    """Yield the address and a copy of each few megabytes, which overlap by `overlap` bytes.

    Copies keep the pages of a large file from staying resident.
    """
    for address, data in areas:
        for offset in range(0, len(data), CHUNK):
            size = min(CHUNK + overlap, len(data) - offset)
            yield address + offset, data.slice(offset, size, "section").read()
            if len(data) >= CHUNK:
                data.release()


def _search(file: ElfFile) -> Search:
    code, bounds = [], []
    for section, mapping in loaded_sections(file):
        if section.header.sh_flags & elf.SHF_EXECINSTR:
            code.append(mapping)
        elif section.header.sh_type == elf.SHT_PROGBITS and section.name != ".interp":
            bounds += [mapping.address, mapping.address + len(mapping.data)]
    data = range(min(bounds, default=0), max(bounds, default=0) + 1)
    # Linkers differ in where the GOT's base is.
    bases = {
        header.sh_addr + end
        for name, header, _ in file.sections
        if name in _GOT_SECTIONS
        for end in (0, header.sh_size)
    }
    is_fixed = file.header.e_type == elf.ET_EXEC
    # The result is kept for as long as the file lives, so it must not refer to the file.
    frames, registrars = Frames(file), cache(partial(_registrars, file.sections))
    linked = LinkedCode(
        code, partial(windows, code), data, bases, is_fixed, frames.around, registrars
    )
    return edit_rules(file.header.e_machine).search(linked)


def _registrars(sections: Sequence[Section]) -> set[int]:
    """Return the addresses that the symbol table gives to the functions that register a fatbin."""
    found: set[int] = set()
    for _, header, data in sections:
        if header.sh_type == elf.SHT_SYMTAB and header.sh_link < len(sections):
            names = set(
                map(re.Match.start, _REGISTRAR.finditer(sections[header.sh_link].data.view()))
            )
            rows = zip(
                elf.SYM.column(data, "st_name"), elf.SYM.column(data, "st_value"), strict=True
            )
            found.update(address for name, address in rows if name in names)
    return found
