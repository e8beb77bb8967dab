"""Pointers where there were none. An object gains relocations; a fixed-address file needs none."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ..errors import UnsupportedError
from ..memory import WORD
from ..pieces import Piece
from . import structs as elf
from .edits import Content, Place
from .file import ElfFile
from .patches import Patches
from .relocations import ABSOLUTE


def filled(content: Content, words: Mapping[int, int]) -> Content:
    """`words` are by offset. They must lie in pieces that are bytes."""
    pieces: list[Piece] = []
    start, left = 0, sorted(words, reverse=True)
    for piece in content.pieces:
        end = start + len(piece)
        if left and left[-1] < end:
            assert isinstance(piece, bytes)
            data = bytearray(piece)
            while left and left[-1] < end:
                offset = left.pop()
                data[offset - start : offset - start + WORD] = elf.XWORD.pack(words[offset])
            piece = bytes(data)
        pieces.append(piece)
        start = end
    return content._replace(pieces=pieces)


def new_rows(
    file: ElfFile, slots: Mapping[Place, int], symbol_for: Callable[[int], tuple[int, int]]
) -> Iterator[tuple[int, bytes]]:
    """For an object: each relocation, after the index of the table that it is to join."""
    tables = {
        h.sh_info: i for i, (_, h, _) in enumerate(file.sections) if h.sh_type == elf.SHT_RELA
    }
    for (section, offset), address in slots.items():
        if section not in tables:
            name = file.sections[section].name
            raise UnsupportedError(f"section {name} has no relocation table for a new pointer")
        yield tables[section], elf.RELA.pack(offset, ABSOLUTE, *symbol_for(address))


def extended(file: ElfFile, index: int, tail: Sequence[Piece], patches: Patches) -> Content:
    _, header, data = file.sections[index]
    return Content([*patches.pieces(header.sh_offset, len(data)), *tail], header.sh_addralign)
