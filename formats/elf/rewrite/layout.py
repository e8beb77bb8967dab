"""New file offsets: the loadable segments, the other sections, then the section headers."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from ...base.errors import FormatError
from ...base.pieces import Piece, total_size
from ...base.region import align
from .. import structs as elf
from ..file import ElfFile
from .edits import Content
from .patches import Patches, Zeros
from .placement import Placement, loads_of, page_size, remainder

_LONG_GAP = 4096  # from this size on, the zeros between two parts are not held in memory
_Block = tuple[int, Sequence[Piece]]  # at this offset of the new file


def lay_out(
    file: ElfFile, contents: Mapping[int, Content], placement: Placement | None, patches: Patches
) -> list[Piece]:
    """Return the new file, with every part at its new offset. An object has no `placement`."""
    headers = [section.header for section in file.sections]
    addresses = placement.addresses if placement else {}
    for index, address in addresses.items():
        headers[index] = headers[index]._replace(sh_addr=address)
    for index, content in contents.items():
        headers[index] = _resized(headers[index], content)

    def pieces_of(index: int) -> Sequence[Piece]:
        _, old, data = file.sections[index]
        if index in contents:
            return contents[index].pieces
        return patches.pieces(old.sh_offset, len(data)) if data else []

    first, blocks, position = file.header, list[_Block](), elf.EHDR.size
    unloaded = [index for index, header in enumerate(headers) if header.sh_type != elf.SHT_NULL]
    if placement:
        image = _Image(placement)
        for index in unloaded:
            if headers[index].sh_flags & elf.SHF_ALLOC:
                headers[index] = headers[index]._replace(sh_offset=image.of_section(headers[index]))
        unloaded = [index for index in unloaded if not headers[index].sh_flags & elf.SHF_ALLOC]
        table = image.offset(placement.room.cleared.start)
        blocks += [(table, [image.program_headers()]), *image.kept(file, patches)]
        blocks += [(headers[index].sh_offset, pieces_of(index)) for index in addresses]
        first = first._replace(e_phoff=table, e_phnum=len(placement.segments))
        position = image.end
    for index in sorted(unloaded, key=lambda index: headers[index].sh_offset):
        position = align(position, min(headers[index].sh_addralign, page_size(file)) or 1)
        headers[index] = headers[index]._replace(sh_offset=position)
        blocks.append((position, pieces_of(index)))
        position += total_size(blocks[-1][1])
    first = first._replace(e_shoff=align(position, 8))
    blocks.append((first.e_shoff, [b"".join([elf.SHDR.pack(*header) for header in headers])]))
    return _assemble([(0, [elf.EHDR.pack(*first)]), *blocks])


def _resized(header: elf.SectionHeader, content: Content) -> elf.SectionHeader:
    alignment = max(header.sh_addralign, content.alignment)
    if header.sh_addr % alignment:  # it was pinned
        alignment = header.sh_addralign
    return header._replace(sh_size=total_size(content.pieces), sh_addralign=alignment)


class _Image:
    """The loadable segments, each at the first free offset that is congruent to its address."""

    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._loads = []
        self.end = 0
        for load in loads_of(placement.segments):
            offset = self.end + (load.p_vaddr - self.end) % load.p_align
            self._loads.append(load._replace(p_offset=offset))
            self.end = offset + load.p_filesz
        self._starts = [load.p_vaddr for load in self._loads]

    def _load(self, address: int, thread_local: bool = False) -> elf.Segment:
        index = max(bisect_right(self._starts, address) - 1, 0)
        load = self._loads[index]
        # A .tbss takes no addresses, and lld gives it one before the segment that it belongs to.
        if thread_local and address > load.p_vaddr + load.p_memsz:
            return self._loads[min(index + 1, len(self._loads) - 1)]
        return load

    def offset(self, address: int, thread_local: bool = False) -> int:
        """Return the new file offset of an address."""
        load = self._load(address, thread_local)
        return max(load.p_offset + address - load.p_vaddr, 0)

    def of_section(self, header: elf.SectionHeader) -> int:
        """Return the new file offset of a loaded section."""
        if header.sh_flags & elf.SHF_TLS:
            return self.offset(header.sh_addr, thread_local=True)
        load = self._load(header.sh_addr)
        return min(self.offset(header.sh_addr), load.p_offset + load.p_filesz)

    def program_headers(self) -> bytes:
        """Return the new table of program headers."""
        segments, loads, rows = self._placement.segments, iter(self._loads), []
        for segment in segments:
            if segment.p_type == elf.PT_LOAD:
                segment = next(loads)
            elif segment.p_vaddr or segment.p_filesz:
                offset = self.offset(segment.p_vaddr, segment.p_type == elf.PT_TLS)
                segment = segment._replace(p_offset=offset)
            if segment.p_type == elf.PT_PHDR:
                size = len(segments) * elf.PHDR.size
                segment = segment._replace(p_filesz=size, p_memsz=size)
            rows.append(elf.PHDR.pack(*segment))
        return b"".join(rows)

    def kept(self, file: ElfFile, patches: Patches) -> list[_Block]:
        """Return the old bytes of the loadable segments that stay, each at its new offset."""
        cleared = [range(self._starts[0], self._starts[0] + elf.EHDR.size)]
        cleared += self._placement.cleared
        blocks: list[_Block] = []
        for load in loads_of(file.segments):
            for span in remainder(load, cleared):
                old_offset = load.p_offset + span.start - load.p_vaddr
                blocks.append((self.offset(span.start), patches.pieces(old_offset, len(span))))
        return blocks


def _assemble(blocks: list[_Block]) -> list[Piece]:
    result: list[Piece] = []
    position = 0
    for offset, pieces in sorted(blocks, key=lambda block: block[0]):
        if size := total_size(pieces):
            if offset < position:
                raise FormatError(f"two parts of the file overlap at offset {offset:#x}")
            if gap := offset - position:
                result.append(bytes(gap) if gap < _LONG_GAP else Zeros(gap))
            result += pieces
            position = offset + size
    return result
