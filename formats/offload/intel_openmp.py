"""The ELF file in which Intel's OpenMP runtime expects SPIR-V and the code compiled from it.

LLVM's side of it is containerizeOpenMPSPIRVImage, in llvm/lib/Frontend/Offloading/Utility.cpp.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..base.pieces import Piece
from ..base.region import encode_name
from ..elf import notes as elf_notes
from ..elf import structs as elf
from ..elf.writer import Section, build_container

_OWNER = b"INTELONEOMPOFFLOAD"
_VERSION, _IMAGE_COUNT, _IMAGE_AUX = 1, 2, 3


class Part(NamedTuple):
    """One image of the file, with the options that the runtime builds it with."""

    payload: Piece
    is_spirv: bool
    compile_options: str
    link_options: str
    piece: int | None  # its number, where a module is split; the pieces stand in a row


def build(parts: Sequence[Part]) -> list[Piece]:
    """Return the ELF file, with a section for each part and the notes that describe them."""
    notes = [_note(_OWNER, _VERSION, "1.0")]
    sections, module = [], -1
    for number, part in enumerate(parts):
        about = [str(number), f"{part.is_spirv:d}", part.compile_options, part.link_options]
        notes.append(_note(_OWNER, _IMAGE_AUX, "\0".join(about)))
        if part.piece in (None, 0):
            module += 1
        name = f"__openmp_offload_spirv_{module}" + ("" if part.piece is None else f"_{part.piece}")
        sections.append(Section(name, 0, 4, [part.payload]))
    notes.append(_note(_OWNER, _IMAGE_COUNT, str(len(parts))))
    version = _note(b"LLVMOMPOFFLOAD", _VERSION, "1.0")
    return build_container(
        [
            Section(".note.inteloneompoffload", 0, 4, notes, sh_type=elf.SHT_NOTE),
            *sections,
            Section(".note.openmp", 0, 4, [version], sh_type=elf.SHT_NOTE),
        ]
    )


def _note(owner: bytes, n_type: int, text: str) -> bytes:
    return elf_notes.build(owner, n_type, encode_name(text))
