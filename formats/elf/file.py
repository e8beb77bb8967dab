"""An ELF file's headers, sections and segments.

pyelftools takes longer to import than a whole listing may take, so these tables are read here.
"""

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from ..base import limits
from ..base.errors import FormatError, UnsupportedError
from ..base.layout import Layout, Record
from ..base.region import Region
from . import structs as elf


class Section(NamedTuple):
    name: str
    header: elf.SectionHeader
    data: Region  # empty where the section takes no room in the file


def parse_header(data: Region) -> elf.FileHeader:
    header = elf.EHDR.parse(data)
    if (header.ei_class, header.ei_data) != (elf.ELFCLASS64, elf.ELFDATA2LSB):
        raise UnsupportedError("ELF header: only 64-bit little-endian files are supported")
    return header


class ElfFile:
    def __init__(self, data: Region) -> None:
        self.data = data
        self.header = header = parse_header(data)
        if header.e_type not in (elf.ET_REL, elf.ET_EXEC, elf.ET_DYN):
            raise UnsupportedError(
                f"ELF header: type {header.e_type:#x} is no object, executable or shared library"
            )
        self.segments = self._table(elf.PHDR, header.e_phoff, header.e_phnum, header.e_phentsize)
        self.sections = self._read_sections()
        stored = sum(min(segment.p_filesz, len(data)) for segment in self.segments)
        limits.sharing(len(data), "its segments").spend(stored)
        if self.is_object and any(segment.p_type == elf.PT_DYNAMIC for segment in self.segments):
            raise FormatError("ELF header: an object with a dynamic segment: damaged")
        if not (self.sections if self.is_object else self.segments):
            raise FormatError(f"ELF header: no {'sections' if self.is_object else 'segments'}")

    @property
    def is_object(self) -> bool:
        return self.header.e_type == elf.ET_REL

    @property
    def is_debug_only(self) -> bool:
        """A split-off debug file keeps the headers of all that is loaded, but only the notes."""
        loaded = [s.header.sh_type for s in self.sections if s.header.sh_flags & elf.SHF_ALLOC]
        emptied = len(loaded) - loaded.count(elf.SHT_NOTE)
        return not self.is_object and 1 < emptied == loaded.count(elf.SHT_NOBITS)

    def _table(
        self, layout: Layout[Record], offset: int, count: int, entry_size: int
    ) -> list[Record]:
        if not offset or not count:
            return []
        if entry_size != layout.size:
            raise FormatError(
                f"ELF header: {layout.name}s of {entry_size} bytes, not {layout.size}"
            )
        table = self.data.slice(offset, count * layout.size, f"{layout.name} table")
        return layout.parse_table(table.view())

    def _read_sections(self) -> list[Section]:
        header = self.header
        if not header.e_shoff:
            if header.e_shnum:
                raise FormatError(f"ELF header: {header.e_shnum} sections, but no table of them")
            return []
        # From 0xff00 sections on, the count and the name table's index move to section 0.
        first = elf.SHDR.parse(self.data, header.e_shoff)
        count = header.e_shnum or first.sh_size
        names_index = first.sh_link if header.e_shstrndx == elf.SHN_XINDEX else header.e_shstrndx
        headers = self._table(elf.SHDR, header.e_shoff, count, header.e_shentsize)
        if names_index >= count or headers[names_index].sh_type != elf.SHT_STRTAB:
            raise FormatError(f"ELF header: section {names_index} of {count} is no name table")
        names = self._content(headers[names_index], "section name table")
        if names.head(1) != b"\0":
            raise FormatError("the section name table does not start with a NUL: damaged")
        self._check_count(count, names)
        sections, spend = [], limits.sharing(len(self.data), "its sections").spend
        for entry in headers:
            name = names.string(entry.sh_name, "section name")
            content = self._content(entry, f"section {name}")
            spend(len(name) + content.size)
            sections.append(Section(name, entry, content))
        return sections

    def _check_count(self, count: int, names: Region) -> None:
        """The table usually ends the file, so a count that is too low leaves headers after it."""
        start = self.header.e_shoff
        end = start + count * elf.SHDR.size
        if end < len(self.data) and (len(self.data) - end) % elf.SHDR.size == 0:
            after = elf.SHDR.parse(self.data, end)
            if after.sh_type and 0 < after.sh_name < len(names) and 0 < after.sh_offset <= start:
                raise FormatError(f"ELF header: {count} sections, but their table has more")

    def _content(self, header: elf.SectionHeader, what: str) -> Region:
        if header.sh_type in (elf.SHT_NULL, elf.SHT_NOBITS):
            return Region(b"")
        return self.data.slice(header.sh_offset, header.sh_size, what)

    def section(self, index: int, what: str) -> Section:
        if index >= len(self.sections):
            raise FormatError(f"{what} names section {index} of {len(self.sections)}")
        return self.sections[index]

    def segment_data(self, segment: elf.Segment) -> Region:
        return self.data.slice(segment.p_offset, segment.p_filesz, "segment")

    @cached_property
    def _by_position(self) -> tuple[list[int], list[Section]]:
        sections = sorted((s for s in self.sections if s.data), key=lambda s: s.data.start)
        return [section.data.start for section in sections], sections

    def locate(self, region: Region) -> tuple[str, int]:
        """The section that `region` starts in and the offset there; else "" and the file offset."""
        starts, sections = self._by_position
        index = bisect_right(starts, region.start) - 1
        if index >= 0 and region.start - starts[index] < sections[index].data.size:
            return sections[index].name, region.start - starts[index]
        return "", max(region.start - self.data.start, 0)
