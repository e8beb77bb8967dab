"""The ELF file in which Intel's OpenMP runtime expects SPIR-V and the code compiled from it.

LLVM's side of it is containerizeOpenMPSPIRVImage, in llvm/lib/Frontend/Offloading/Utility.cpp.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..base import limits
from ..base.errors import FormatError, UnsupportedError, within
from ..base.pieces import Piece
from ..base.region import Region, decode_name, encode_name
from ..elf import notes as elf_notes
from ..elf import structs as elf
from ..elf.file import SectionTable

_NOTES, _PREFIX = ".note.inteloneompoffload", "__openmp_offload_spirv_"
_OWNER = b"INTELONEOMPOFFLOAD"
_VERSION, _IMAGE_COUNT, _IMAGE_AUX = 1, 2, 3


class Part(NamedTuple):
    """One image of the file, with the options that the runtime builds it with."""

    payload: Piece
    is_spirv: bool
    compile_options: str
    link_options: str
    piece: int | None  # its number, where a module is split; the pieces stand in a row


class Image(NamedTuple):
    """An image that was read, or one piece of it, with the options that the runtime uses."""

    code: Region
    compile_options: str
    link_options: str


def is_container(data: Region) -> bool:
    """Tell whether the bytes are such a file, sound or not."""
    if data.head(len(elf.MAGIC)) != elf.MAGIC:
        return False
    # Other images need not have a table of sections, so it is read only after a sign.
    if all(data.find(encode_name(sign)) < 0 for sign in (_NOTES, _PREFIX)):
        return False
    return any(name.startswith((_NOTES, _PREFIX)) for name in SectionTable(data).names())


def parse(data: Region) -> list[Image]:
    """Return the file's images. The runtime builds the first that it can, from all its pieces."""
    with within("Intel's OpenMP container"):
        sections = SectionTable(data)
        options = _options(sections.named(_NOTES) or Region(b""))
        images, allowance = [], limits.sharing(len(data), "its options")
        for name, code in sections.with_prefix(_PREFIX):
            number = name.removeprefix(_PREFIX).partition("_")[0]
            if number not in options:
                raise FormatError(f"no note describes the section {name}")
            allowance.spend(sum(map(len, options[number])))
            images.append(Image(code, *options[number]))
        if not images or len(images) < len(options):
            raise FormatError(f"has {len(images)} images, but notes on {len(options)}")
        return images


def _options(section: Region) -> dict[str, list[str]]:
    """Return the compile and link options of each image, by its number."""
    version, options = "", {}
    for owner, n_type, content in elf_notes.parse(section):
        text = decode_name(content.read())
        if (owner, n_type) == (_OWNER, _VERSION):
            version = text
        elif (owner, n_type) == (_OWNER, _IMAGE_AUX):
            if len(fields := text.split("\0")) != 4:
                raise FormatError(f"a note on an image has {len(fields)} fields, not 4")
            options[fields[0]] = fields[2:]
    if not version:
        raise FormatError("no note states its version")
    if not re.fullmatch(r"1\.\d+", version):
        raise UnsupportedError(f"has the unknown version {version[:20]!r}")
    return options


def build(parts: Sequence[Part], for_llvm: bool = False) -> list[Piece]:
    """Return the ELF file, with a section for each part and the notes that describe them.

    LLVM's runtime picks its plug-in by the file's machine, where Intel's wants none.
    """
    from ..elf.writer import Section, build_container

    notes = [_note(_OWNER, _VERSION, "1.0")]
    sections, module = [], -1
    for number, part in enumerate(parts):
        about = [str(number), f"{part.is_spirv:d}", part.compile_options, part.link_options]
        notes.append(_note(_OWNER, _IMAGE_AUX, "\0".join(about)))
        if part.piece in (None, 0):
            module += 1
        name = f"{_PREFIX}{module}" + ("" if part.piece is None else f"_{part.piece}")
        sections.append(Section(name, 0, 4, [part.payload]))
    notes.append(_note(_OWNER, _IMAGE_COUNT, str(len(parts))))
    version = _note(b"LLVMOMPOFFLOAD", _VERSION, "1.0")
    return build_container(
        [
            Section(_NOTES, 0, 4, notes, sh_type=elf.SHT_NOTE),
            *sections,
            Section(".note.openmp", 0, 4, [version], sh_type=elf.SHT_NOTE),
        ],
        **({"e_type": elf.ET_DYN, "e_machine": elf.EM_INTELGT} if for_llvm else {}),
    )


def _note(owner: bytes, n_type: int, text: str) -> bytes:
    return elf_notes.build(owner, n_type, encode_name(text))
