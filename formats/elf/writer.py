"""Writing relocatable objects (the gABI's chapter 4).

All offsets are settled first, then the pieces follow front to back.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..base.errors import UnsupportedError
from ..base.memory import WORD
from ..base.pieces import Piece, Pointers, total_size
from ..base.region import align, encode_name
from . import notes
from . import structs as elf
from .machines.machine import Machine


class Relocations(NamedTuple):
    """Relocations of one type against one section or undefined symbol."""

    r_type: int
    symbol: str
    offsets: Sequence[int]
    addends: Sequence[int]


class Section(NamedTuple):
    """A section to write."""

    name: str
    flags: int
    alignment: int
    pieces: Sequence[Piece]
    relocations: Sequence[Relocations] = ()
    sh_type: int = elf.SHT_PROGBITS
    sh_link: int = 0
    sh_info: int = 0
    sh_entsize: int = 0


_NULL = Section("", 0, 1, [], sh_type=elf.SHT_NULL)
_STV_HIDDEN = 2
_STB_WEAK = 2
# How an undefined symbol is bound, as its st_info and st_other.
HIDDEN = (elf.STB_GLOBAL << 4, _STV_HIDDEN)
WEAK = (_STB_WEAK << 4, 0)
_GLOBAL = (elf.STB_GLOBAL << 4, 0)


class LocalSymbol(NamedTuple):
    """A symbol that the object defines, at an offset of the section with that name."""

    name: str
    st_type: int
    section: str
    offset: int
    size: int


class Call(NamedTuple):
    """The call `function(section + offset)`, made by a small function called `name`."""

    name: str
    function: str
    section: str
    offset: int


class ObjectWriter:
    """A collector of sections and symbols, which `build` turns into an object."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.sections: list[Section] = []
        self.symbols: list[LocalSymbol] = []
        self.hidden_symbols: list[LocalSymbol] = []  # other objects of the link may use these
        self.bindings: dict[str, tuple[int, int]] = {}  # of undefined symbols that are not plain

    def add_data(
        self,
        name: str,
        flags: int,
        pieces: Sequence[Piece],
        pointers: Sequence[Pointers] = (),
        alignment: int = 16,
        sh_type: int = elf.SHT_PROGBITS,
    ) -> None:
        """Add a loaded section, with a relocation for each of its pointers."""
        relocations = [Relocations(self.machine.absolute, *group) for group in pointers]
        flags |= elf.SHF_ALLOC
        self.sections.append(Section(name, flags, alignment, pieces, relocations, sh_type))

    def add_calls(self, at_start: Sequence[Call], at_exit: Sequence[Call], priority: int) -> None:
        """Add code that makes these calls when the program or library is loaded, and unloaded."""
        machine, text = self.machine, ".text.startup"
        size = len(machine.tail_call)
        relocations = []
        for index, call in enumerate([*at_start, *at_exit]):
            start = index * size
            self.symbols.append(LocalSymbol(call.name, elf.STT_FUNC, text, start, size))
            targets = [(fixup, call.section, call.offset) for fixup in machine.argument_fixups]
            for fixup, symbol, offset in [*targets, (machine.function_fixup, call.function, 0)]:
                at, r_type, addend = fixup
                relocations.append(Relocations(r_type, symbol, [start + at], [offset + addend]))
        code = machine.tail_call * (len(at_start) + len(at_exit))
        flags = elf.SHF_ALLOC | elf.SHF_EXECINSTR
        self.sections.append(Section(text, flags, 16, [code], relocations))
        for name, sh_type, first, count in (
            (".init_array", elf.SHT_INIT_ARRAY, 0, len(at_start)),
            (".fini_array", elf.SHT_FINI_ARRAY, len(at_start), len(at_exit)),
        ):
            slots = [index * WORD for index in range(count)]
            functions = Pointers(text, slots, [(first + index) * size for index in range(count)])
            table = [bytes(count * WORD)]
            self.add_data(f"{name}.{priority}", elf.SHF_WRITE, table, [functions], WORD, sh_type)

    def build(self) -> list[Piece]:
        """Return the pieces of the object."""
        content = [_NULL, *self.sections, *self._notes()]
        strings = _StringTable()
        symtab_index = len(content)
        symtab, numbers = self._symbol_table(content, strings, strtab_index=symtab_index + 1)
        relas = [
            _rela_section(section, index, symtab_index, numbers)
            for index, section in enumerate(content)
            if section.relocations
        ]
        strtab = Section(".strtab", 0, 1, strings.pieces, sh_type=elf.SHT_STRTAB)
        return _lay_out(
            [*content, symtab, strtab, *relas],
            strings,
            symtab_index + 1,
            ei_osabi=elf.ELFOSABI_GNU,  # SHF_GNU_RETAIN counts only under this ABI
            e_type=elf.ET_REL,
            e_machine=self.machine.e_machine,
        )

    def _notes(self) -> list[Section]:
        note = notes.gnu_property(*self.machine.branch_protection)
        return [
            Section(".note.gnu.property", elf.SHF_ALLOC, WORD, [note], sh_type=elf.SHT_NOTE),
            Section(".note.GNU-stack", 0, 1, []),  # without it the stack becomes executable
        ]

    def _symbol_table(
        self, content: list[Section], strings: "_StringTable", strtab_index: int
    ) -> tuple[Section, dict[str, int]]:
        """Return the table, and the symbol number of each name that a relocation can use."""
        if len(content) * 2 >= elf.SHN_LORESERVE:
            raise UnsupportedError(f"{len(content)} sections are too many for one object")
        numbers = {section.name: index for index, section in enumerate(content)}
        records = [
            elf.SYM.build(st_info=elf.STT_SECTION if index else 0, st_shndx=index)
            for index in range(len(content))
        ]
        records += [
            elf.SYM.build(
                st_name=strings.add(symbol.name),
                st_info=symbol.st_type,
                st_shndx=numbers[symbol.section],
                st_value=symbol.offset,
                st_size=symbol.size,
            )
            for symbol in self.symbols
        ]
        first_global = len(records)
        records += [
            elf.SYM.build(
                st_name=strings.add(symbol.name),
                st_info=elf.STB_GLOBAL << 4 | symbol.st_type,
                st_other=_STV_HIDDEN,
                st_shndx=numbers[symbol.section],
                st_value=symbol.offset,
                st_size=symbol.size,
            )
            for symbol in self.hidden_symbols
        ]
        for name in (group.symbol for section in content for group in section.relocations):
            if name not in numbers:
                numbers[name] = len(records)
                info, other = self.bindings.get(name, _GLOBAL)
                records.append(
                    elf.SYM.build(st_name=strings.add(name), st_info=info, st_other=other)
                )
        table = Section(
            ".symtab",
            0,
            WORD,
            records,
            (),
            elf.SHT_SYMTAB,
            strtab_index,
            first_global,
            elf.SYM.size,
        )
        return table, numbers


def build_container(sections: Sequence[Section], **identity: int) -> list[Piece]:
    """Return an ELF file that only holds these sections. `identity` has fields of its header."""
    if len(sections) + 2 >= elf.SHN_LORESERVE:
        raise UnsupportedError(f"{len(sections)} sections are too many for one file")
    strings = _StringTable()
    names = Section(".shstrtab", 0, 1, strings.pieces, sh_type=elf.SHT_STRTAB)
    return _lay_out([_NULL, *sections, names], strings, len(sections) + 1, **identity)


def _lay_out(
    sections: list[Section], strings: "_StringTable", strtab_index: int, **identity: int
) -> list[Piece]:
    names = [strings.add(section.name) for section in sections]
    body: list[Piece] = []
    headers = [elf.SHDR.build()]
    position = elf.EHDR.size
    for name, section in zip(names[1:], sections[1:], strict=True):
        start, size = align(position, section.alignment), total_size(section.pieces)
        body += [bytes(start - position), *section.pieces]
        position = start + size
        headers.append(
            elf.SHDR.build(
                sh_name=name,
                sh_type=section.sh_type,
                sh_flags=section.flags,
                sh_offset=start,
                sh_size=size,
                sh_link=section.sh_link,
                sh_info=section.sh_info,
                sh_addralign=section.alignment,
                sh_entsize=section.sh_entsize,
            )
        )
    header = elf.EHDR.build(
        ei_mag=elf.MAGIC,
        ei_class=elf.ELFCLASS64,
        ei_data=elf.ELFDATA2LSB,
        ei_version=elf.EV_CURRENT,
        e_version=elf.EV_CURRENT,
        e_shoff=align(position, WORD),
        e_ehsize=elf.EHDR.size,
        e_shentsize=elf.SHDR.size,
        e_shnum=len(sections),
        e_shstrndx=strtab_index,
        **identity,
    )
    return [header, *body, bytes(-position % WORD), *headers]


class _StringTable:
    def __init__(self) -> None:
        self.pieces = [b"\0"]
        self._size = 1

    def add(self, name: str) -> int:
        """Append a name, and return its offset."""
        offset = self._size
        self.pieces.append(encode_name(name) + b"\0")
        self._size += len(self.pieces[-1])
        return offset


def _rela_section(section: Section, index: int, symtab: int, numbers: dict[str, int]) -> Section:
    tables = [
        elf.RELA.build_table(
            len(group.offsets),
            r_offset=group.offsets,
            r_type=group.r_type,
            r_sym=numbers[group.symbol],
            r_addend=group.addends,
        )
        for group in section.relocations
    ]
    name = ".rela" + section.name
    return Section(
        name, elf.SHF_INFO_LINK, WORD, tables, (), elf.SHT_RELA, symtab, index, elf.RELA.size
    )
