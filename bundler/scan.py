"""Opening a file: telling its format, and descending into archives and host files."""

import os
import re
from itertools import count

from ..formats import archive, code, zstd
from ..formats.elf import structs as elf
from ..formats.elf.file import ElfFile
from ..formats.errors import FormatError, UnsupportedError, within
from ..formats.region import Region
from . import sidecars
from .containers import Source, object_bundle, sycl
from .files import StrPath, map_file
from .model import Container, FatBinary, Origin

MAX_NESTING = 8
_LINKED = (elf.ET_EXEC, elf.ET_DYN)

# Device code that is recognised but not read. Saying "no images" of these would be a lie.
_FOREIGN_SECTIONS = {
    ".hip_fatbin": "HIP",
    ".nv_fatbin": "CUDA",
    "__nv_relfatbin": "CUDA",
    ".llvm.offloading": "OffloadBinary",
    "omp_offloading_entries": "OpenMP",
}
_FOREIGN_MAGICS = {
    b"__CLANG_OFFLOAD_BUNDLE__": "a clang offload bundle",
    b"CCOB": "a compressed offload bundle",
    b"\x10\xff\x10\xad": "an OffloadBinary or SYCLBIN file",
    b"\x50\xed\x55\xba": "a CUDA fatbin",
}
_TABLE_START = rb"(\xef\xbb\xbf)?\s*\[(?!SYCL)[\w |]*[|\]]"


class UnknownFormatError(FormatError):
    """The bytes are nothing that offbin knows."""


def open(source: StrPath | bytes | bytearray | memoryview) -> FatBinary:
    """Read the containers of a file, or of bytes. Payloads and properties are read on demand."""
    if isinstance(source, bytes | bytearray | memoryview):
        return scan(Source(Region(bytes(source)), Origin("<bytes>"), count(), ()))
    path = os.fspath(source)
    return scan(Source(map_file(path), Origin(path), count(), (path,)))


def scan(source: Source) -> FatBinary:
    name, head = source.origin.file, source.data.head(code.HEAD_SIZE)
    if is_image(head):
        from .containers import loose

        files = {"": name, **sidecars.beside(name)} if source.paths else {}
        image = loose.read(source.data, source.origin, 0, files)
        return FatBinary([Container("image", None, source.origin, (image,))], name)
    with within(name):
        if name.endswith(".table") or re.match(_TABLE_START, head):
            from .containers import table

            return FatBinary(table.read(source), name)
        containers = _host_containers(source)
        if containers is None:
            raise UnknownFormatError(
                "is no ELF file, archive, file table or device image" if head else "is empty"
            )
    return FatBinary(containers, name)


def is_image(head: bytes) -> bool:
    kind = code.identify(head)
    return bool(kind.target) or kind is code.BITCODE or head.startswith(zstd.MAGIC)


def _host_containers(source: Source) -> list[Container] | None:
    head = source.data.head(code.HEAD_SIZE)
    if head.startswith(elf.MAGIC):
        return _elf_containers(source)
    if head.startswith((archive.MAGIC, archive.THIN_MAGIC)):
        return _archive_containers(source)
    for magic, what in _FOREIGN_MAGICS.items():
        if head.startswith(magic):
            raise UnsupportedError(f"is {what}, which is not supported")
    return None


def _elf_containers(source: Source) -> list[Container]:
    file = ElfFile(source.data)
    containers = [*object_bundle.read(file, source), *sycl.read(file, source)]
    for section in file.sections:
        if section.name in _FOREIGN_SECTIONS and section.data:
            kind = _FOREIGN_SECTIONS[section.name]
            raise UnsupportedError(f"section {section.name}: {kind} device code is not supported")
    return containers


def _archive_containers(source: Source) -> list[Container]:
    if len(source.origin.members) >= MAX_NESTING:
        raise UnsupportedError(f"archives are nested more than {MAX_NESTING} deep")
    containers = []
    for name, data in archive.parse(source.data):
        with within(name):
            if data is None:
                raise UnsupportedError("thin archives are not supported")
            member = source._replace(data=data, origin=source.origin.inside(name))
            if is_image(data.head(code.HEAD_SIZE)):
                from .containers import loose

                image = loose.read(data, member.origin, next(source.numbers), {})
                containers.append(Container("image", None, member.origin, (image,)))
            elif (found := _host_containers(member)) is not None:
                containers += found
            elif name.endswith(".o"):
                raise FormatError("the member is no object file")
    return containers


def sycl_runtimes(path: str) -> list[str]:
    """The SYCL runtime libraries that a linked file needs, such as `libsycl.so.8`."""
    data = map_file(path) if os.path.isfile(path) else Region(b"")
    if data.head(len(elf.MAGIC)) != elf.MAGIC or elf.EHDR.parse(data).e_type not in _LINKED:
        return []
    from ..formats.elf.dynamic import needed_libraries

    with within(path):
        return [name for name in needed_libraries(data) if name.startswith("libsycl")]
