"""NVIDIA's ELF images. llvm/BinaryFormat/ELF.h has the header's flags; the rest is from samples."""

import re

from ..base.region import Region
from ..elf.file import SectionTable, parse_header
from ..elf.symbols import SymbolTable

_ELFABIVERSION_CUDA_V2 = 8
_EF_CUDA_ACCELERATORS_V1, _EF_CUDA_ACCELERATORS = 0x800, 0x8
_STO_CUDA_ENTRY = 0x10
_SHT_CUDA_COMPAT = 0x70000086
_COMPAT_ACCELERATORS = b"\x02\x09\x01"


def kernels(code: Region) -> list[str]:
    """Return the functions that are marked as entry points."""
    return SymbolTable(code).function_names(_STO_CUDA_ENTRY)


def sm(code: Region) -> int:
    """Return the number of the architecture, such as 90. Only the file's header is read."""
    header = parse_header(code)
    shift = 8 if header.ei_abiversion >= _ELFABIVERSION_CUDA_V2 else 0
    return header.e_flags >> shift & 0xFF


def version(code: Region) -> tuple[int, int]:
    """Return the version of the code, as a fatbin entry states it."""
    return 1, parse_header(code).ei_abiversion


def toolkit(code: Region) -> tuple[int, int]:
    """Return the CUDA release that made the image, or zeros if it does not say."""
    header = parse_header(code)
    if header.ei_abiversion < _ELFABIVERSION_CUDA_V2:
        return divmod(header.e_version, 10) if header.e_version < 1000 else (0, 0)
    tools = SectionTable(code).named(".note.nv.tkinfo")
    found = re.search(rb"release (\d{1,3})\.(\d{1,3})", tools.read() if tools else b"")
    return (int(found[1]), int(found[2])) if found else (0, 0)


def compatibility(code: Region) -> bytes:
    """Return the content of the section `.nv.compat`, or no bytes if there is none."""
    section = SectionTable(code).of_type(_SHT_CUDA_COMPAT)
    return section.read() if section else b""


def processor(code: Region) -> str:
    """Return the processor with its suffix, such as `sm_90a`."""
    name, header = f"sm_{sm(code)}", parse_header(code)
    if header.ei_abiversion < _ELFABIVERSION_CUDA_V2:
        # Before sm_90, the flag had another meaning.
        return name + "a" if header.e_flags & _EF_CUDA_ACCELERATORS_V1 and sm(code) >= 90 else name
    if header.e_flags & _EF_CUDA_ACCELERATORS or compatibility(code)[:3] == _COMPAT_ACCELERATORS:
        return name + "a"
    # Only the recorded command line of ptxas tells code for a family from plain code.
    tools = SectionTable(code).named(".note.nv.tkinfo")
    return name + "f" if tools and re.search(rb"-arch[ =]sm_\d+f", tools.read()) else name
