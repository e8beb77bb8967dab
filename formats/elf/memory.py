"""Addresses and relocated pointers of objects and linked files alike (the gABI's "Relocation")."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ..base.errors import FormatError, UnsupportedError
from ..base.memory import Mapping, Memory, Pages
from ..base.region import Region
from . import structs as elf
from .file import ElfFile, Section

if TYPE_CHECKING:
    from .machines.machine import Machine

_MASK = (1 << 64) - 1
# An object has no addresses yet; each section gets a range of its own, far larger than a file.
SECTION_SHIFT = 40

_PAGES: WeakKeyDictionary[ElfFile, Pages] = WeakKeyDictionary()
_BY_SECTION: WeakKeyDictionary[ElfFile, tuple[list[int], dict[int, Region]]] = WeakKeyDictionary()


def memory_of(file: ElfFile) -> Memory:
    """Return the file's loaded data, to be read by address."""
    if file.is_object:
        mappings = [m for _, m in loaded_sections(file)]
        return Memory(mappings, _once(file, mappings, lambda _: _object_pointers(file)))
    mappings = _segments(file, flags=0)
    memory = Memory(mappings, _once(file, mappings, partial(_dynamic_pointers, file)))
    for section, (address, data) in loaded_sections(file):
        if memory.holds(address, 1) and memory.region(address, 1, section.name).start != data.start:
            raise FormatError(f"section {section.name} is not where its segment puts it: damaged")
    return memory


def _once(
    file: ElfFile, mappings: list[Mapping], pointers: Callable[[Memory], Iterable[tuple[int, int]]]
) -> Callable[[], Pages]:
    """Return a function that relocates the file once. An edit asks for its memory several times.

    Only the latest file's pages are kept, as a folder can have thousands of libraries.
    """

    def pages() -> Pages:
        if (found := _PAGES.get(file)) is None:
            _PAGES.clear()
            stored = Memory(mappings, dict)
            found = _PAGES[file] = stored.relocated(pointers(stored))
            file.data.release()  # the relocations are three times the size of what they change
        return found

    return pages


def loaded_sections(file: ElfFile) -> Iterator[tuple[Section, Mapping]]:
    """Yield each section that is loaded and has bytes, with its place in memory."""
    for index, section in enumerate(file.sections):
        if section.header.sh_flags & elf.SHF_ALLOC and section.data.size:
            yield section, Mapping(section_address(file, index), section.data)


def section_address(file: ElfFile, index: int) -> int:
    """Return a section's address. In an object, that is its index shifted by `SECTION_SHIFT`."""
    return index << SECTION_SHIFT if file.is_object else file.sections[index].header.sh_addr


def pointer_areas(file: ElfFile, skip_prefix: tuple[str, ...]) -> list[Mapping]:
    """Return the data that can hold pointers, but for sections that start with `skip_prefix`."""
    # Position-independent files keep pointers where the loader can write.
    movable = file.header.e_type == elf.ET_DYN and not _has_text_relocations(file)
    if not file.sections:
        return _segments(file, flags=elf.PF_W if movable else 0)
    return [
        Mapping(section_address(file, index), data)
        for index, (name, header, data) in enumerate(file.sections)
        if header.sh_type == elf.SHT_PROGBITS
        and header.sh_flags & (elf.SHF_ALLOC | elf.SHF_EXECINSTR) == elf.SHF_ALLOC
        and (header.sh_flags & elf.SHF_WRITE or not movable)
        and data.size
        and not name.startswith(skip_prefix)
    ]


def _has_text_relocations(file: ElfFile) -> bool:
    """Tell whether the loader also relocates read-only data.

    That is so after `icpx -fsycl -pie` without -fPIC, whose descriptors are then in `.rodata`.
    """
    return any(
        tag == elf.DT_TEXTREL or (tag == elf.DT_FLAGS and value & elf.DF_TEXTREL)
        for _, tag, value in dynamic_entries(file)
    )


def _segments(file: ElfFile, flags: int) -> list[Mapping]:
    return [
        Mapping(segment.p_vaddr, file.segment_data(segment))
        for segment in file.segments
        if segment.p_type == elf.PT_LOAD and segment.p_flags & flags == flags
    ]


def _machine(file: ElfFile) -> "Machine":
    from .machines import machine_numbered, machines

    machine = machine_numbered(file.header.e_machine)
    if machine is None:
        known = ", ".join(one.name for one in machines())
        raise UnsupportedError(f"ELF header: machine {file.header.e_machine} is none of {known}")
    return machine


def dynamic_entries(file: ElfFile) -> Iterator[tuple[int, int, int]]:
    """Yield the file offset, the tag and the value of each entry of the dynamic segment."""
    for segment in file.segments:
        if segment.p_type == elf.PT_DYNAMIC:
            entries = elf.DYN.parse_table(file.segment_data(segment).view())
            for row, (tag, value) in enumerate(entries):
                if tag == elf.DT_NULL:
                    break
                yield segment.p_offset + row * elf.DYN.size, tag, value


def _dynamic_pointers(file: ElfFile, stored: Memory) -> Iterable[tuple[int, int]]:
    """Return the address and the target of each of a linked file's relative RELA relocations.

    lld stores zeros in those words. RELR and fixed-address files store the targets themselves.
    """
    tags = {tag: value for _, tag, value in dynamic_entries(file)}
    table = stored.region(tags.get(elf.DT_RELA, 0), tags.get(elf.DT_RELASZ, 0), "DT_RELA")
    # Read as unsigned: an addend here is an address.
    addends = elf.RELA.column(table, "r_addend", unsigned=True)
    relative = map(_machine(file).relative.__eq__, elf.RELA.column(table, "r_type"))
    return compress(zip(elf.RELA.column(table, "r_offset"), addends, strict=True), relative)


def _object_pointers(file: ElfFile) -> Iterator[tuple[int, int]]:
    absolute = _machine(file).absolute
    symbols = _symbol_addresses(file)
    for name, header, data in file.sections:
        if header.sh_type != elf.SHT_RELA:
            continue
        flags = file.section(header.sh_info, name).header.sh_flags
        if not flags & elf.SHF_ALLOC or flags & elf.SHF_EXECINSTR:
            continue
        base = header.sh_info << SECTION_SHIFT
        columns = (elf.RELA.column(data, field) for field in elf.RELA.offsets)
        try:
            for offset, kind, symbol, addend in zip(*columns, strict=True):
                if kind == absolute:
                    yield base + offset, (symbols[symbol] + addend) & _MASK
        except IndexError:
            raise FormatError(f"{name} names symbol {symbol} of {len(symbols)}") from None


def code_targets(file: ElfFile, code: Mapping) -> dict[int, int]:
    """Return symbol plus addend for each relocation in one section of an object, by its address."""
    if file not in _BY_SECTION:
        tables = (section for section in file.sections if section.header.sh_type == elf.SHT_RELA)
        _BY_SECTION[file] = _symbol_addresses(file), {t.header.sh_info: t.data for t in tables}
    symbols, relocations = _BY_SECTION[file]
    data = relocations.get(code.address >> SECTION_SHIFT, Region(b""))
    columns = (elf.RELA.column(data, field) for field in ("r_offset", "r_sym", "r_addend"))
    return {
        code.address + offset: symbols[symbol] + addend
        for offset, symbol, addend in zip(*columns, strict=True)
        if symbol < len(symbols)
    }


def _symbol_addresses(file: ElfFile) -> list[int]:
    tables = {section.header.sh_type: section.data for section in file.sections}
    if elf.SHT_SYMTAB not in tables:
        return []
    symbols = tables[elf.SHT_SYMTAB]
    indices = list(elf.SYM.column(symbols, "st_shndx"))
    if elf.SHT_SYMTAB_SHNDX in tables:
        extended = elf.SHNDX.column(tables[elf.SHT_SYMTAB_SHNDX], "shndx")
        if len(extended) != len(indices):
            raise FormatError(f"{len(extended)} extended indices for {len(indices)} symbols")
        indices = [x if i == elf.SHN_XINDEX else i for i, x in zip(indices, extended, strict=True)]
    values = elf.SYM.column(symbols, "st_value")
    return [(i << SECTION_SHIFT) + value for i, value in zip(indices, values, strict=True)]
