"""Objects, executables and libraries: their sections, and the containers in those."""

from ...formats.base.errors import within
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.elf import structs as elf
from ...formats.elf.file import ElfFile
from ..containers.embedded import search
from ..containers.format import Source
from ..containers.rows import DEVICE_SECTIONS, FORMATS
from ..model.file import Container, FatBinary, Host, HostSection
from . import other_hosts, strays

COMPILED_KERNELS = ".tgtsym"  # the section that lists the SYCL kernels of the host code
_MAGICS = (elf.MAGIC, *other_hosts.WINDOWS_MAGICS)
_PREFIXES = tuple(name for row in FORMATS for name in row.sections + row.signs if name)
# In the names of the drivers' functions that take an image.
_LOADERS = (b"ModuleLoad", b"LibraryLoad", b"clCreateProgramWith", b"zeModuleCreate")


def is_host(head: bytes) -> bool:
    """Return whether a file starts like an object or a program for any host."""
    return head.startswith(_MAGICS) or bool(other_hosts.unread_kind(head))


def open_host(data: Region) -> Host | None:
    """Return the sections of an ELF, COFF or PE file or of host bitcode; None for other bytes."""
    if unread := other_hosts.unread(data):
        return unread
    head = data.head(64)
    if head.startswith(elf.MAGIC):
        return Host(ElfFile(data))
    if kinds.identify(head) is kinds.BITCODE:
        return _host_bitcode(data)
    return other_hosts.windows(data)


def _host_bitcode(data: Region) -> Host | None:
    """Return the variables that bitcode puts in the sections of device code; None for an image."""
    from ...formats.llvm import bitcode
    from ...formats.sycl.structs import PAYLOAD_INDEX_SECTION

    variables = bitcode.variables_in(data, (*DEVICE_SECTIONS, PAYLOAD_INDEX_SECTION))
    sections = [
        HostSection(section, content, not name.startswith("llvm.embedded.object"))
        for name, section, content in variables
        if content
    ]
    uncompiled = next((section for _, section, content in variables if content is None), "")
    return Host(sections, uncompiled) if variables or bitcode.is_host_code(data) else None


def containers_of(host: Host, source: Source) -> list[Container]:
    """Return what each format's reader finds in a host file, and marks for stray device code.

    The code among its ordinary data comes last, and is searched for where no reader has been.
    """
    if host.unread:
        return [Container.unsupported("host", source.origin, host.unread)]
    if host.uncompiled:
        reason = "the tables of this host bitcode cannot be read until it is compiled"
        return [Container.unsupported("bitcode", source.origin.at(host.uncompiled), reason)]
    if host.elf and host.elf.is_debug_only:
        return []
    # An object can have thousands of sections, and few concern any format.
    names = {"", *(one.name for one in host.sections if one.name.startswith(_PREFIXES))}
    # The names are those of the runtimes' libraries, and a full table can be huge.
    strings = [section.data for section in host.named(".dynstr") or host.named(".strtab")]
    containers = []
    for row in FORMATS:
        prefixes = row.sections + row.signs
        if row.reader and (
            any(name.startswith(prefixes) for name in names)
            or any(table.find(symbol) >= 0 for symbol in row.symbols for table in strings)
        ):
            containers += row.reader().read_host(host, source)
    containers += strays.find(host, source.origin, containers)
    loads_code = any(_has_word(table, name) for name in _LOADERS for table in strings)
    return containers + search.read_host(host, source, containers, in_code=loads_code)


def _has_word(names: Region, word: bytes) -> bool:
    """Return whether a name has `word`, and not as the start of another, as `ModuleLoader` does."""
    at = names.find(word)
    while at >= 0:
        at += len(word)
        if not names.slice(at, min(1, names.size - at), "name").read().islower():
            return True
        at = names.find(word, at)
    return False


def needed(fat: FatBinary) -> list[str] | None:
    """Return the libraries that a file asks the loader for; None unless it is one linked file."""
    linked = [leaf.host for leaf in fat.root.leaves() if leaf.host and leaf.is_linked]
    with within(fat.name):
        return linked[0].needed_libraries() if len(linked) == 1 else None
