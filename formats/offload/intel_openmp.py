"""The ELF file in which Intel's OpenMP runtime expects SPIR-V and the code compiled from it.

LLVM's side of it is containerizeOpenMPSPIRVImage, in llvm/lib/Frontend/Offloading/Utility.cpp.
"""

from collections.abc import Sequence
from typing import NamedTuple

from construct import Int32ul, Struct

from ..base.layout import Layout
from ..base.pieces import Piece
from ..base.region import encode_name
from ..elf import structs as elf
from ..elf.writer import Section, build_container

_NOTE = Layout("note", Struct("n_namesz" / Int32ul, "n_descsz" / Int32ul, "n_type" / Int32ul))
_OWNER = "INTELONEOMPOFFLOAD"
_VERSION, _IMAGE_COUNT, _IMAGE_AUX = 1, 2, 3


class Part(NamedTuple):
    payload: Piece
    is_spirv: bool
    compile_options: str
    link_options: str
    piece: int | None  # its number, where a module is split; the pieces stand in a row


def build(parts: Sequence[Part]) -> list[Piece]:
    notes = [_note(_OWNER, _VERSION, "1.0")]
    sections, module = [], -1
    for number, part in enumerate(parts):
        about = [str(number), f"{part.is_spirv:d}", part.compile_options, part.link_options]
        notes.append(_note(_OWNER, _IMAGE_AUX, "\0".join(about)))
        module += not part.piece
        name = f"__openmp_offload_spirv_{module}" + ("" if part.piece is None else f"_{part.piece}")
        sections.append(Section(name, 0, 4, [part.payload]))
    notes.append(_note(_OWNER, _IMAGE_COUNT, str(len(parts))))
    version = _note("LLVMOMPOFFLOAD", _VERSION, "1.0")
    return build_container(
        [
            Section(".note.inteloneompoffload", 0, 4, notes, sh_type=elf.SHT_NOTE),
            *sections,
            Section(".note.openmp", 0, 4, [version], sh_type=elf.SHT_NOTE),
        ]
    )


def _note(owner: str, n_type: int, text: str) -> bytes:
    name, content = owner.encode() + b"\0", encode_name(text)
    head = _NOTE.build(n_namesz=len(name), n_descsz=len(content), n_type=n_type)
    return head + b"".join(field + bytes(-len(field) % 4) for field in (name, content))
