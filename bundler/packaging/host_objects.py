"""What a program's host objects need of the object that `wrap` makes for their device code.

They get their kernels registered in one of two ways. Clang's new driver lists them as entries, for
our constructor to register. For HIP, its old driver gives each object a constructor of its own,
which names the container by a symbol that differs for each compile.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...formats.base.errors import FormatError, UsageError, within
from ...formats.base.region import Region, encode_name
from ...formats.elf import structs as elf
from ...formats.elf.file import ElfFile
from ...formats.elf.machines.machine import Machine
from ...formats.hosts import archive
from ...formats.offload import openmp
from ...formats.offload.entries import LONG_ENTRY
from ...formats.offload.registration import Needs
from ...formats.offload.runtimes import CUDA, HIP, OPENMP, Runtime
from ..model.image import Image
from ..model.names import demangle
from ..reading.members import of_archive
from ..system.files import map_file

_CONTAINER_SYMBOL = r"__hip_fatbin(_\w*)?"
_HANDLE_SYMBOL = r"__hip_gpubin_handle(_\w*)?"
_STUB = "__device_stub__"
# Under -fgpu-rdc, the device's name of a static kernel gets an ending that is unique to its source.
_UNIQUE_ENDING = r"(\.static\.|\.intern\.|__static__|__intern__)\w+$"
_NEW_DRIVER = "compile it with clang 22 and --offload-new-driver -fgpu-rdc"
_REMEDIES = {
    HIP: f"{_NEW_DRIVER}, or with --cuda-host-only and the old driver",
    CUDA: _NEW_DRIVER,
    OPENMP: "compile it with clang 22 and -fopenmp-targets",
}


class _HostObject(NamedTuple):
    """A relocatable object, with the names of its symbols."""

    name: str
    file: ElfFile
    defined: list[str]
    undefined: list[str]
    entry_symbols: list[str]

    def wanted(self, pattern: str) -> list[str]:
        """Return its undefined symbols that match a pattern."""
        return [symbol for symbol in self.undefined if re.fullmatch(pattern, symbol)]


def needs_of(
    paths: Sequence[str], runtime: Runtime, images: Sequence[Image], machine: Machine
) -> Needs:
    """Return what the objects and archives at `paths` need, so that their kernels are registered.

    Raises UsageError if one has kernels that no object could register with these images.
    """
    kernels = {name for image in images for name in image.kernels}
    served, registered, entries = [], set[str](), False
    for host in (host for path in paths for host in _read(path, machine)):
        with within(host.name):
            lists_entries = runtime.entry_kind in _entry_kinds(host.file)
            if not (lists_entries or (runtime is HIP and host.wanted(_CONTAINER_SYMBOL))):
                _refuse_if_it_has_kernels(host, runtime)
                continue
            named = _named_in(host.file, kernels)
            _refuse_missing_kernels(host, named)
        served.append(host)
        registered |= named
        entries |= lists_entries
    if not served:
        raise UsageError(f"has no {runtime.name} host code to register").at(", ".join(paths))
    if kernels and not registered:
        raise UsageError(
            f"names none of the images' kernels, such as "
            f"{demangle(min(kernels))}, so none would be registered"
        ).at(served[0].name)
    return Needs(
        entries,
        sorted({name for host in served for name in host.wanted(_CONTAINER_SYMBOL)}),
        sorted({name for host in served for name in host.wanted(_HANDLE_SYMBOL)}),
        sorted({name for host in served for name in host.entry_symbols}),
    )


def _read(path: str, machine: Machine) -> Iterator[_HostObject]:
    data = map_file(path)
    named = [(path, data)]
    if data.head(len(archive.MAGIC)) in (archive.MAGIC, archive.THIN_MAGIC):
        with within(path):
            named = [(f"{path}({one.name})", one.data) for one in of_archive(data, path)]
    for name, content in named:
        with within(name):
            host = _parse(name, content, machine)
        yield host


def _parse(name: str, data: Region, machine: Machine) -> _HostObject:
    if data.head(len(elf.MAGIC)) != elf.MAGIC or not (file := ElfFile(data)).is_object:
        raise UsageError("is no relocatable ELF object; compile the host code with -c and no -flto")
    if file.header.e_machine != machine.e_machine:
        raise UsageError(f"is not for {machine.triple}; give --host")
    host = _HostObject(name, file, [], [], [])
    sections = enumerate(file.sections)
    entry_sections = {n for n, one in sections if one.name == openmp.LONG_ENTRY_SECTION}
    for table in (s for s in file.sections if s.header.sh_type == elf.SHT_SYMTAB):
        strings = file.section(table.header.sh_link, "the symbol table").data
        for symbol in elf.SYM.parse_table(table.data.view()):
            own = strings.string(symbol.st_name, "symbol name")
            (host.defined if symbol.st_shndx else host.undefined).append(own)
            is_local = not symbol.st_info >> 4
            if symbol.st_shndx in entry_sections and not is_local:
                host.entry_symbols.append(own)
    return host


def _entry_kinds(file: ElfFile) -> set[int]:
    kinds = set()
    for section in file.sections:
        if section.name == openmp.LONG_ENTRY_SECTION:
            if len(section.data) % LONG_ENTRY.size:
                raise FormatError(f"section {section.name} holds no whole number of entries")
            kinds |= {entry.Kind for entry in LONG_ENTRY.parse_table(section.data.view())}
    return kinds


def _refuse_if_it_has_kernels(host: _HostObject, runtime: Runtime) -> None:
    """Raise if an object has kernels that it lists in no way that we can serve."""
    old_section = f"{'omp' if runtime is OPENMP else runtime.name}_offloading_entries"
    if host.wanted(rf"__{runtime.name}Register(FatBinary|LinkedBinary\w*)"):
        raise UsageError(
            "registers device code of its own, as all of nvcc's objects do, so these images would "
            f"go unused; replace that code with `offbin edit`, or {_NEW_DRIVER}"
        )
    if any(section.name == old_section for section in host.file.sections):
        raise UsageError(f"lists its kernels as clang 19 and older do; {_REMEDIES[runtime]}")
    if runtime is not OPENMP and any(_STUB in symbol for symbol in host.defined):
        raise UsageError(f"does not list its kernels for {runtime.name}; {_REMEDIES[runtime]}")


def _refuse_missing_kernels(host: _HostObject, kernels: Collection[str]) -> None:
    present = {re.sub(_UNIQUE_ENDING, "", name) for name in kernels}
    for symbol in host.defined:
        # A compiler's clone or a local variable of a stub is no stub.
        is_stub = _STUB in symbol and "." not in symbol and not symbol.startswith(("_ZZ", "_ZGV"))
        if is_stub and present.isdisjoint(_kernels_of_stub(symbol)):
            kernel = demangle(symbol).replace(_STUB, "")
            raise UsageError(f"has the kernel {kernel}, and no image holds it under its name")


def _kernels_of_stub(stub: str) -> list[str]:
    """Return the names that its kernel may have.

    A mangled name has its length before it, and those digits may follow others, as in `3ns117`.
    """
    before, _, after = stub.partition(_STUB)
    starts = range(len(before.rstrip("0123456789")), len(before))
    mangled = [f"{before[:at]}{int(before[at:]) - len(_STUB)}{after}" for at in starts]
    return mangled or [before + after]


def _named_in(file: ElfFile, kernels: Collection[str]) -> set[str]:
    """Return the kernels whose names it holds as strings, which is how the runtime gets them."""
    strings = {
        string
        for section in file.sections
        if ".rodata" in section.name
        for string in section.data.read().split(b"\0")
    }
    return {name for name in kernels if encode_name(name) in strings}
