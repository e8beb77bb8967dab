"""An ELF file's header, sections and segments (the gABI's chapters 4 and 5).

pyelftools takes longer to import than a whole listing may take, so these tables are read here.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..base import limits
from ..base.errors import FormatError, UnsupportedError
from ..base.layout import RawLayout
from ..base.lazy import cached_property
from ..base.locator import Locator
from ..base.region import Region, decode_name, encode_name
from . import structs as elf


class Section(NamedTuple):
    """A section with its name looked up and its bytes found."""

    name: str
    header: elf.SectionHeader
    data: Region  # empty where the section takes no room in the file


def parse_header(data: Region) -> elf.FileHeader:
    """Return the file's header, or raise `UnsupportedError` unless it is 64-bit little-endian."""
    header = elf.EHDR.parse(data)
    if (header.ei_class, header.ei_data) != (elf.ELFCLASS64, elf.ELFDATA2LSB):
        raise UnsupportedError("ELF header: only 64-bit little-endian files are supported")
    return header


class SectionTable:
    """The one reader of the section table. It decodes only the rows that are asked for.

    A library holds thousands of device images, of thousands of sections each. Unlike `ElfFile`,
    this class also takes the vendors' own file types.
    """

    def __init__(self, data: Region, header: elf.FileHeader | None = None) -> None:
        self.data = data
        self.file_header = header = header or parse_header(data)
        if not header.e_shoff:
            raise FormatError("ELF header: no table of section headers")
        self.count, self.names_index = header.e_shnum, header.e_shstrndx
        if not self.count or self.names_index == elf.SHN_XINDEX:
            # From 0xff00 sections on, the count and the name table's index move to section 0.
            first = elf.SHDR.parse(data, header.e_shoff)
            self.count = self.count or first.sh_size
            if self.names_index == elf.SHN_XINDEX:
                self.names_index = first.sh_link
        self._rows = _table(data, elf.SHDR, header.e_shoff, self.count, header.e_shentsize)

    def header(self, index: int) -> elf.SectionHeader:
        """Return one section's header."""
        return elf.SHDR.parse(self._rows, index * elf.SHDR.size)

    def column(self, field: str) -> Sequence[int]:
        """Return one field of every section's header."""
        return elf.SHDR.column(self._rows, field)

    def content(self, index: int, what: str = "") -> Region:
        """Return the bytes that one section's header points at. `what` names it in an error.

        The type is not looked at, as Intel's CPU images keep code in sections of type `SHT_NULL`.
        """
        header = self.header(index)
        return self.data.slice(header.sh_offset, header.sh_size, what or f"section {index}")

    def name_table(self) -> Region:
        """Return the strings that name the sections."""
        return self.content(self.names_index, "section name table")

    def names(self) -> Iterator[str]:
        """Yield the name of each section."""
        names, allowance = self.name_table(), limits.sharing(len(self.data), "its names")
        for at in self.column("sh_name"):
            name = names.string(at, "section name")
            allowance.spend(len(name))
            yield name

    def named(self, name: str) -> Region | None:
        """Return the bytes of the first section with this name, or None."""
        found = (index for index, own in enumerate(self.names()) if own == name)
        return next(map(self.content, found), None)

    def index_of(self, *types: int) -> int | None:
        """Return the first section of a type, or None. An earlier one of `types` is preferred."""
        present = list(self.column("sh_type"))
        return next((present.index(type_) for type_ in types if type_ in present), None)

    def of_type(self, type_: int) -> Region | None:
        """Return the bytes of the first section of this type, or None."""
        index = self.index_of(type_)
        return None if index is None else self.content(index)

    def with_prefix(self, prefix: str) -> list[tuple[str, Region]]:
        """Return the name and the bytes of each section whose name starts with `prefix`."""
        offsets, sizes = self.column("sh_offset"), self.column("sh_size")
        found = [
            (name, self.data.slice(offsets[index], sizes[index], f"section {name}"))
            for index, name in self._starting_with(prefix)
        ]
        limits.sharing(len(self.data), "its sections").spend(sum(one.size for _, one in found))
        return found

    def by_name(self, prefix: str, field: str) -> dict[str, int]:
        """Return one field of the header of each section whose name starts with `prefix`."""
        values = self.column(field)
        return {name: values[index] for index, name in self._starting_with(prefix)}

    def _starting_with(self, prefix: str) -> Iterator[tuple[int, str]]:
        names, wanted = self.name_table().read(), encode_name(prefix)
        starts = self.column("sh_name")
        if max(starts, default=0) > names.rfind(b"\0"):
            raise FormatError("a section name runs past the end of its table")
        allowance = limits.sharing(len(self.data), "its sections")
        for index in [n for n, start in enumerate(starts) if names.startswith(wanted, start)]:
            name = decode_name(names[starts[index] : names.index(b"\0", starts[index])])
            allowance.spend(len(name))
            yield index, name

    def sections(self) -> list[Section]:
        """Return every section, decoded."""
        names, spend = self.name_table(), limits.sharing(len(self.data), "its sections").spend
        sections = []
        for header in elf.SHDR.parse_table(self._rows.view()):
            name = names.string(header.sh_name, "section name")
            if header.sh_type in (elf.SHT_NULL, elf.SHT_NOBITS):
                content = Region(b"")
            else:
                content = self.data.slice(header.sh_offset, header.sh_size, f"section {name}")
            spend(len(name) + content.size)
            sections.append(Section(name, header, content))
        return sections


def _table(data: Region, layout: RawLayout, offset: int, count: int, entry_size: int) -> Region:
    """Return the bytes of a table that the file's header describes."""
    if not offset or not count:
        return Region(b"")
    if entry_size != layout.size:
        raise FormatError(f"ELF header: {layout.name}s of {entry_size} bytes, not {layout.size}")
    return data.slice(offset, count * layout.size, f"{layout.name} table")


class ElfFile:
    """An object, executable or shared library, with all its headers read and checked."""

    def __init__(self, data: Region) -> None:
        self.data = data
        self.header = header = parse_header(data)
        if header.e_type not in (elf.ET_REL, elf.ET_EXEC, elf.ET_DYN):
            raise UnsupportedError(
                f"ELF header: type {header.e_type:#x} is no object, executable or shared library"
            )
        rows = _table(data, elf.PHDR, header.e_phoff, header.e_phnum, header.e_phentsize)
        self.segments = elf.PHDR.parse_table(rows.view())
        self.sections = self._read_sections()
        stored = sum(min(segment.p_filesz, len(data)) for segment in self.segments)
        limits.sharing(len(data), "its segments").spend(stored)
        if self.is_object and any(segment.p_type == elf.PT_DYNAMIC for segment in self.segments):
            raise FormatError("ELF header: an object with a dynamic segment: damaged")
        # LLVM's tools need only sections. A count of zero beside a table's offset is damage.
        is_whole = self.sections and (self.is_object or not header.e_phoff)
        if not (is_whole or (self.segments and not self.is_object)):
            raise FormatError(f"ELF header: no {'sections' if self.is_object else 'segments'}")

    @property
    def is_object(self) -> bool:
        """Whether the file is relocatable, and so has no addresses yet."""
        return self.header.e_type == elf.ET_REL

    @property
    def is_debug_only(self) -> bool:
        """Whether the file is split-off debug information.

        Such a file keeps the headers of all loaded sections, but the bytes of only the notes.
        """
        loaded = [s.header.sh_type for s in self.sections if s.header.sh_flags & elf.SHF_ALLOC]
        emptied = len(loaded) - loaded.count(elf.SHT_NOTE)
        return not self.is_object and 1 < emptied == loaded.count(elf.SHT_NOBITS)

    def _read_sections(self) -> list[Section]:
        header = self.header
        if not header.e_shoff:
            if header.e_shnum:
                raise FormatError(f"ELF header: {header.e_shnum} sections, but no table of them")
            return []
        table = SectionTable(self.data, header)
        count, index = table.count, table.names_index
        if index >= count or table.header(index).sh_type != elf.SHT_STRTAB:
            raise FormatError(f"ELF header: section {index} of {count} is no name table")
        names = table.name_table()
        if names.head(1) != b"\0":
            raise FormatError("the section name table does not start with a NUL: damaged")
        self._check_count(count, names)
        return table.sections()

    def _check_count(self, count: int, names: Region) -> None:
        """Refuse a count of sections that is too low, which leaves headers after the table."""
        start = self.header.e_shoff
        end = start + count * elf.SHDR.size
        if end < len(self.data) and (len(self.data) - end) % elf.SHDR.size == 0:
            after = elf.SHDR.parse(self.data, end)
            if after.sh_type and 0 < after.sh_name < len(names) and 0 < after.sh_offset <= start:
                raise FormatError(f"ELF header: {count} sections, but their table has more")

    def section(self, index: int, what: str) -> Section:
        """Return the section whose index `what` gave, or raise `FormatError` if there is none."""
        if index >= len(self.sections):
            raise FormatError(f"{what} names section {index} of {len(self.sections)}")
        return self.sections[index]

    def segment_data(self, segment: elf.Segment) -> Region:
        """Return the bytes that a segment takes from the file."""
        return self.data.slice(segment.p_offset, segment.p_filesz, "segment")

    @cached_property
    def locate(self) -> Locator:
        """A function that returns the section in which a region starts, and the offset there."""
        return Locator(self.data, ((name, data) for name, _, data in self.sections))
