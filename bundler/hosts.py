"""Objects, executables and libraries: their sections, and the containers in those."""

import re
from importlib import import_module
from typing import Any

from ..formats.elf import structs as elf
from ..formats.elf.file import ElfFile
from ..formats.errors import within
from ..formats.region import Region
from . import strays, unlinked
from .containers import READERS, Host, HostSection, Reader, Source
from .model import Container, FatBinary

MAGICS = (elf.MAGIC, b"MZ", b"\x64\x86", b"\x64\xaa", b"\0\0\xff\xff")
# A linked PE file has only eight bytes of each name.
_PE_NAMES = {
    ".hip_fat": ".hip_fatbin",
    ".hipFatB": ".hipFatBinSegment",
    ".llvm.of": ".llvm.offloading",
    ".nv_fatb": ".nv_fatbin",
    ".nvFatBi": ".nvFatBinSegment",
    "__nv_rel": "__nv_relfatbin",
}


def module_of(reader: Reader) -> Any:
    return import_module(f".containers.{reader.module}", __package__)


def open_host(data: Region) -> Host | None:
    head = data.head(64)
    if head.startswith(elf.MAGIC):
        file = ElfFile(data)
        sections = [
            HostSection(n, d, bool(h.sh_flags & elf.SHF_ALLOC)) for n, h, d in file.sections
        ]
        return Host(sections, file)
    if not head.startswith(MAGICS):
        return None
    from ..formats import coff

    if not (coff.pe_header_offset(data) or re.match(coff.OBJECT_START, head)):
        return None
    found = coff.sections(data)
    return Host([HostSection(_PE_NAMES.get(n, n), d, loaded) for n, d, loaded in found], None)


def containers_of(host: Host, source: Source) -> list[Container]:
    if host.elf and host.elf.is_debug_only:
        return []
    names = {"", *(section.name for section in host.sections)}
    # The names are those of the runtimes' libraries, and a full table can be huge.
    strings = [section.data for section in host.named(".dynstr") or host.named(".strtab")]
    containers = []
    for reader in READERS:
        if any(name.startswith(reader.sections) for name in names) or any(
            table.find(symbol) >= 0 for symbol in reader.symbols for table in strings
        ):
            containers += module_of(reader).read_host(host, source)
    containers += strays.find(host, source.origin, containers)
    if source.hosts is not None and (containers or unlinked.SECTION in names):
        source.hosts.append((source.origin, host))
    return containers


def needed(fat: FatBinary) -> list[str] | None:
    """The libraries that it asks the loader for; None unless it is one linked file."""
    from ..formats.elf.dynamic import needed_libraries

    linked = [host.elf for _, host in fat.hosts if host.elf and not host.elf.is_object]
    with within(fat.name):
        return needed_libraries(linked[0].data) if len(linked) == 1 else None
