"""Giving sections of an object or a linked file a content of another size.

No code or data changes its address, nothing is linked again, and only an object gains relocations.
"""

from collections.abc import Iterable
from itertools import pairwise

from ...base.errors import FormatError, UnsupportedError, within
from ...base.memory import WORD
from ...base.pieces import Piece, total_size
from .. import structs as elf
from ..file import ElfFile
from ..memory import section_address
from .edits import Content, Edit
from .layout import lay_out
from .moves import Moved, offset_in, update_symbols
from .patches import Patches, overlay
from .placement import Placement, loads_of, page_size, place
from .program_headers import update_tags
from .relocations import Relocations
from .slots import Slots

# A loaded section keeps some bytes, or it would share its address with the next.
_EMPTIED = bytes(16)
_MAX_ALIGNMENT = 1 << 30


def rewrite(file: ElfFile, edit: Edit) -> list[Piece]:
    """Return the new file. Every byte keeps its offset, unless a section may move or is resized."""
    relocations = Relocations(file)
    _check_end(file)
    if edit.pointers and (table := relocations.emitted_at(edit.pointers)):
        raise UnsupportedError(
            f"section {table}, which --emit-relocs left, would no longer match the file; "
            "remove such tables with llvm-strip first, or link without that option"
        )
    contents = _contents(file, edit)
    patches = Patches(file.data)
    placement = None
    in_place = all(_fills_its_place(file, index, one) for index, one in contents.items())
    if not in_place and not file.is_object:
        _check_segments(file)
        placement = place(file, {i: c for i, c in contents.items() if _is_loaded(file, i)})
        update_tags(file, placement.room, placement.addresses, patches)
    moved = _moved(file, contents, placement)
    for index, section in moved.items():
        if index in edit.tails:
            continue
        with within(f"section {file.sections[index].name}"):
            _check_inside(relocations, index, section)
            base = 0 if file.is_object else section.address
            update_symbols(relocations.symbols(index), section, base, patches)
    slots = Slots(relocations, edit, moved, patches)
    slots.write()
    added = slots.tables.write(may_grow=bool(contents))
    for index, rows in added.items():
        contents[index] = Content([file.sections[index].data, rows], WORD)
    for index, content in contents.items():
        pieces = _patched(file, index, content.pieces, patches)
        contents[index] = content._replace(pieces=overlay(pieces, slots.new_words.get(index, {})))
    if in_place and not added:
        return _spliced(file, contents, patches)
    if placement and placement.dropped_notes:
        edit.notes.append("there was no room for more program headers, so notes gave up theirs")
    if placement and any(_has_outgrown(file, placement, *one) for one in edit.sections.items()):
        edit.notes.append(
            "the device code outgrew its place, so it is now stored after the rest of the file; "
            "up to about 16 kB of its old place stay as zeros"
        )
    return lay_out(file, contents, placement, patches)


def _has_outgrown(file: ElfFile, placement: Placement, index: int, content: Content) -> bool:
    """Return whether a section had to leave its place for a new segment."""
    old = file.sections[index].header.sh_addr
    return placement.addresses.get(index, old) > old + content.alignment


def _fills_its_place(file: ElfFile, index: int, content: Content) -> bool:
    return content.pinned and total_size(content.pieces) == len(file.sections[index].data)


def _spliced(file: ElfFile, contents: dict[int, Content], patches: Patches) -> list[Piece]:
    """Return the file with new contents of the old sizes, so that no header changes."""
    pieces: list[Piece] = []
    position = 0
    for index in sorted(contents, key=lambda index: file.sections[index].header.sh_offset):
        header = file.sections[index].header
        pieces += [*patches.pieces(position, header.sh_offset - position), *contents[index].pieces]
        position = header.sh_offset + header.sh_size
    return [*pieces, *patches.pieces(position, len(file.data) - position)]


def _contents(file: ElfFile, edit: Edit) -> dict[int, Content]:
    contents = {}
    for index in (*edit.sections, *edit.tails):
        name, _, old = file.section(index, "the edit")
        with within(f"section {name}"):
            if index not in edit.tails:
                content = edit.sections[index]
            elif file.is_object and index not in edit.sections:
                content = Content([old, *edit.tails[index]], WORD)
            else:
                raise UnsupportedError("only an unchanged section of an object can be extended")
            contents[index] = _checked(file, index, content)
    return contents


def _is_loaded(file: ElfFile, index: int) -> bool:
    return bool(file.sections[index].header.sh_flags & elf.SHF_ALLOC)


def _moved(
    file: ElfFile, contents: dict[int, Content], placement: Placement | None
) -> dict[int, Moved]:
    addresses = {index: section_address(file, index) for index in contents}
    addresses |= placement.addresses if placement else {}
    moved = {}
    for index, address in addresses.items():
        old = file.sections[index].data
        moved[index] = Moved(address, old, contents.get(index) or Content([old], 1))
    return moved


def _patched(file: ElfFile, index: int, pieces: Iterable[Piece], patches: Patches) -> list[Piece]:
    """Return new content, with the patches applied to the parts that it takes from the old."""
    _, header, old = file.sections[index]
    result: list[Piece] = []
    for piece in pieces:
        offset = offset_in(old, piece)
        if offset is None:
            result.append(piece)
        else:
            result += patches.pieces(header.sh_offset + offset, len(piece))
    return result


def _checked(file: ElfFile, index: int, content: Content) -> Content:
    header = file.sections[index].header
    is_data = header.sh_type in (elf.SHT_PROGBITS, elf.SHT_LLVM_OFFLOADING)
    if not is_data or header.sh_flags & (elf.SHF_EXECINSTR | elf.SHF_TLS | elf.SHF_COMPRESSED):
        raise UnsupportedError("only a section of plain data can be replaced")
    if _is_loaded(file, index) and not file.is_object and not total_size(content.pieces):
        return content._replace(pieces=[_EMPTIED[: header.sh_size]])
    return content


def _check_inside(relocations: Relocations, index: int, moved: Moved) -> None:
    """Refuse a relocation within the section, unless its bytes keep their address."""
    file = relocations.file
    if not file.is_object and not _is_loaded(file, index):
        return
    start = section_address(file, index)
    for slot, relocation in relocations.at(range(start, start + moved.old_size)).items():
        if (
            relocation.r_type != elf.R_NONE
            and moved.copied(slot - start, 1) != slot - moved.address
        ):
            raise UnsupportedError(
                f"a relocation of type {relocation.r_type} applies to its offset {slot - start:#x}"
            )


def _check_end(file: ElfFile) -> None:
    """Refuse bytes after the file's last part.

    They may be a signature, or be found by their distance from the end.
    """
    end = max(
        file.header.e_shoff + len(file.sections) * elf.SHDR.size,
        file.header.e_phoff + len(file.segments) * elf.PHDR.size,
        *(segment.p_offset + segment.p_filesz for segment in file.segments),
        *(header.sh_offset + len(data) for _, header, data in file.sections if data),
    )
    rest = file.data.slice(end, len(file.data) - end, "the end of the last segment")
    if len(rest) >= page_size(file) or any(rest.read()):
        raise UnsupportedError(
            f"{len(rest)} bytes at {end:#x} follow the ELF file, and an edit would lose them; "
            "edit the file before it is signed or extended"
        )


def _check_segments(file: ElfFile) -> None:
    """Refuse a file whose offsets do not follow from its addresses, as the new ones will."""
    loads = loads_of(file.segments)
    if not loads or loads[0].p_offset or loads[0].p_vaddr % page_size(file):
        raise UnsupportedError("the first loadable segment does not start with the ELF header")
    for load, following in pairwise(loads):
        if load.p_vaddr + load.p_memsz > following.p_vaddr:
            raise UnsupportedError(f"two loadable segments overlap at {following.p_vaddr:#x}")
    for load in loads:
        if load.p_filesz > load.p_memsz or (load.p_vaddr + load.p_memsz) >> 62:
            raise FormatError(f"the segment at {load.p_vaddr:#x} has an impossible size")
    alignments = [load.p_align for load in loads]
    for alignment in alignments + [header.sh_addralign for _, header, _ in file.sections]:
        if alignment & (alignment - 1) or alignment > _MAX_ALIGNMENT:
            raise FormatError(f"{alignment:#x} is no alignment for a section or a segment")
    parts = [
        (f"section {name}", header.sh_addr, header.sh_offset, len(data))
        for name, header, data in file.sections
        if header.sh_flags & elf.SHF_ALLOC
    ]
    parts += [
        (f"the segment of type {s.p_type:#x}", s.p_vaddr, s.p_offset, s.p_filesz)
        for s in file.segments
        if s.p_type != elf.PT_GNU_RELRO  # only its addresses count; mold may give it offset 0
    ]
    for what, address, offset, size in parts:
        if size and not any(
            0 <= address - load.p_vaddr == offset - load.p_offset <= load.p_filesz - size
            for load in loads
        ):
            raise UnsupportedError(f"{what} is not where a loadable segment puts it")
