"""A second opinion on an ELF file, from pyelftools, which shares no code with our reader."""

from collections.abc import Collection, Iterator

from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

from .file import ElfFile

_SECTION_FIELDS = ("sh_flags", "sh_addr", "sh_offset", "sh_size")
_SEGMENT_FIELDS = ("p_flags", "p_offset", "p_vaddr", "p_filesz", "p_memsz")


def disagreements(file: ElfFile, sections: Collection[str]) -> list[str]:
    """Return what pyelftools cannot read in the file, or reads otherwise than we did.

    It reads the segments, the dynamic tags, and the sections of these names.
    """
    try:
        theirs = ELFFile(file.data.stream())
        return [*_segments(file, theirs), *_sections(file, theirs, sections)]
    except Exception as error:  # on damaged input pyelftools raises far more than its own errors
        return [f"pyelftools cannot read it: {error}"]


def _segments(ours: ElfFile, theirs: ELFFile) -> Iterator[str]:
    if theirs.num_segments() != len(ours.segments):
        yield f"pyelftools finds {theirs.num_segments()} segments, not {len(ours.segments)}"
        return
    for index, (own, other) in enumerate(zip(ours.segments, theirs.iter_segments(), strict=True)):
        for field in _SEGMENT_FIELDS:
            if other[field] != getattr(own, field):
                yield f"pyelftools reads another {field} for segment {index}"
        if isinstance(other, DynamicSegment):
            for tag in other.iter_tags("DT_NEEDED"):
                if not tag.needed:  # type: ignore[attr-defined]
                    yield "pyelftools finds no name for a library that the file needs"


def _sections(ours: ElfFile, theirs: ELFFile, wanted: Collection[str]) -> Iterator[str]:
    for index, (name, header, _) in enumerate(ours.sections):
        if name and name in wanted:
            other = theirs.get_section(index)
            # pyelftools replaces the bytes of a name that are no UTF-8.
            if name.isascii() and other.name != name:
                yield f"pyelftools reads section {name} as {other.name}"
            for field in _SECTION_FIELDS:
                if other[field] != getattr(header, field):
                    yield f"pyelftools reads another {field} for section {name}"
