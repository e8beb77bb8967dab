"""The CUDA, HIP and OpenMP kernels that a file's host code registers with their runtime."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from ...formats.base.errors import FormatError, within
from ...formats.base.memory import Memory
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.code.cpu_image import OPENMP_PREFIX
from ...formats.elf.memory import code_targets
from ...formats.offload import openmp, register_calls
from ...formats.offload.entries import LONG_ENTRY, SHORT_ENTRY
from ...formats.offload.runtimes import CUDA, HIP, OPENMP
from ..containers.shared.program import Program, program_of
from ..model.file import File, Host
from ..model.image import Image
from ..targets.target import Kind

# By ELF's `e_machine` or COFF's `Machine`.
_CONVENTIONS = {
    62: register_calls.SYSTEM_V,
    183: register_calls.AARCH64,
    0x8664: register_calls.WINDOWS,
    0xAA64: register_calls.AARCH64,
}
_SHORT_ENTRIES = {
    openmp.SHORT_ENTRY_SECTION: OPENMP.name,
    "cuda_offloading_entries": CUDA.name,
    "hip_offloading_entries": HIP.name,
}
_ENTRY_KINDS = {runtime.entry_kind: runtime.name for runtime in (OPENMP, CUDA, HIP)}
_VARIABLE_FLAGS = 7  # of CUDA and HIP: managed, surface or texture
_NAME = re.compile(r"[\w$.]+", re.ASCII)


def registered_kernels(file: File) -> dict[str, str]:
    """Return the runtime of each kernel that the host code registers, such as `cuda`.

    A runtime is left out where some of the file's code for it does not show its kernels.
    """
    images = [image for image in file.images() if not image.loaded_by_host]
    if not file.host or any(one.unopened for one in file.containers):
        return {}
    unread = {
        image.kind
        for image in images
        if image.is_opaque or (image.symbols is None and not kinds.kernel_reader(image.code_type))
    }
    if file.is_linked and all(image.code_type is kinds.LTO for image in images):
        unread.clear()  # no driver loads that, whichever kernels it has
    with within(file.origin):
        runtimes = {image.kind for image in images} - {Kind.SYCL} - unread
        if not runtimes or (program := program_of(file.host)) is None:
            return {}
        # An object's entries may be for images that only other objects or its device link bring.
        found = dict(_entries(program)) if file.is_linked else {}
        if callers := sorted(runtimes & {Kind.CUDA, Kind.HIP}):
            found |= dict.fromkeys(_called(file.host, program), callers[0])
    return {name: kind for name, kind in found.items() if kind not in unread}


def openmp_descriptors(file: File) -> list[tuple[Image, ...]]:
    """Return the images that each of a file's OpenMP descriptors registers, in its own order."""
    by_start = {
        image.payload.stored.start: image
        for image in file.images()
        if image.kind == Kind.OPENMP and isinstance(image.payload.stored, Region)
    }
    starts = sorted(by_start)

    def inside(stored: Region) -> list[Image]:
        first, end = (bisect_left(starts, at) for at in (stored.start, stored.start + stored.size))
        return [by_start[start] for start in starts[first:end]]

    with within(file.origin):
        if not (file.host and by_start) or (program := program_of(file.host)) is None:
            return []
        return [
            tuple(dict.fromkeys(image for stored in found.images for image in inside(stored)))
            for found in openmp.find(program.memory, program.pointer_areas)
        ]


def runtimes_with_entries(host: Host) -> list[str]:
    """Return which of `cuda` and `hip` the tables of LLVM's new driver have entries for."""
    found = {_SHORT_ENTRIES[section.name] for section in host.named(*_SHORT_ENTRIES)}
    for section in host.named(openmp.LONG_ENTRY_SECTION):
        found.update(_ENTRY_KINDS.get(n, "") for n in LONG_ENTRY.column(section.data, "Kind"))
    return sorted(found & {CUDA.name, HIP.name})


def _entries(program: Program) -> Iterator[tuple[str, str]]:
    """Yield the name and the runtime of each kernel in the tables of LLVM's new driver."""
    memory = program.memory
    for section, (address, data) in program.sections:
        if section == openmp.LONG_ENTRY_SECTION:
            table = memory.table(LONG_ENTRY, address, address + len(data))
            rows = [(e.name, e.size, e.Flags, _ENTRY_KINDS.get(e.Kind)) for e in table]
        elif section in _SHORT_ENTRIES:
            short = memory.table(SHORT_ENTRY, address, address + len(data))
            rows = [(e.name, e.size, e.flags, _SHORT_ENTRIES[section]) for e in short]
        else:
            continue
        for at, size, flags, kind in rows:
            name = "" if size or flags & _VARIABLE_FLAGS else _name(memory, at)
            if kind and name and (kind != Kind.OPENMP or name.startswith(OPENMP_PREFIX)):
                yield name, kind


def _called(host: Host, program: Program) -> Iterator[str]:
    """Yield the kernels that are registered by a call each, as nvcc and Clang's old driver do."""
    machine = host.elf.header.e_machine if host.elf else host.coff and host.coff.header.Machine
    convention = _CONVENTIONS.get(machine or 0)
    if convention is None or not (host.is_linked or host.elf):
        return
    for section, code in program.sections:
        if not section.startswith((".text", ".ltext")):
            continue
        is_object = host.elf and host.elf.is_object
        targets = partial(code_targets, host.elf, code) if host.elf and is_object else dict
        for third, fourth in register_calls.name_arguments(code, convention, targets):
            name = _name(program.memory, third)
            if name and (third == fourth or name == _name(program.memory, fourth)):
                yield name


def _name(memory: Memory, address: int) -> str:
    """Return the symbol's name at an address, or "" if something else lies there."""
    try:
        text = memory.string(address, "kernel name")
    except FormatError:
        return ""
    return text if _NAME.fullmatch(text) else ""
