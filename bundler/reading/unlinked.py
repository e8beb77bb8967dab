"""Kernels that the host code launches, though no device link gave them an image."""

from collections.abc import Iterable

from ...formats.base.errors import within
from ...formats.base.memory import WORD
from ...formats.base.region import decode_name
from ...formats.elf import structs as elf
from ..model.file import File
from ..model.image import Image
from ..targets.target import Kind
from .hosts import COMPILED_KERNELS

_CUDA_REGISTER = b"__cudaRegisterLinkedBinary"  # the device link defines one for each source
_CUDA_RELOCATABLE, _CUDA_LINKED = "__nv_relfatbin", ".nv_fatbin"
_HIP_BUNDLE = b"__hip_fatbin"
_LINKED_RECORD = 2  # the version of a record that also lists the inputs of its device link


def compiled_kernels(files: Iterable[File]) -> dict[str, list[str]]:
    """Return the SYCL targets that each kernel of linked files was compiled for."""
    from ..model.names import is_sycl_kernel  # a listing needs no names

    found: dict[str, list[str]] = {}
    for host in (file.host for file in files if file.host and file.is_linked):
        for section in host.named(COMPILED_KERNELS):
            for entry in decode_name(section.data.read()).split("\0"):
                bundle_id, _, name = entry.partition(".")
                kind, _, triple = bundle_id.partition("-")
                if kind == Kind.SYCL and is_sycl_kernel(name):  # it lists variables too
                    found.setdefault(name, []).append(triple.partition("-")[0])
    return {name: list(dict.fromkeys(targets)) for name, targets in found.items()}


def stranded_images(file: File) -> list[Image]:
    """Return the images of a linked file whose host code cannot reach its device code.

    That is relocatable CUDA code after a link without `nvcc -dlink`, and HIP code that was wrapped
    without the symbol that the host object asks for.
    """
    images = file.images()
    cuda = [i for i in images if i.kind == Kind.CUDA and i.before_link]
    hip = [i for i in images if i.kind == Kind.HIP]
    if file.host and file.host.coff:
        # A PE file has no undefined symbols. A forced link shows by having no linked code.
        relocatable = [i for i in cuda if i.origin.section == _CUDA_RELOCATABLE]
        return relocatable if file.is_linked and not file.host.named(_CUDA_LINKED) else []
    stranded = cuda if cuda and _imports(file, _CUDA_REGISTER) else []
    return stranded + (hip if hip and _imports(file, _HIP_BUNDLE) else [])


def device_links(file: File) -> list[tuple[Image, ...]]:
    """Return the images of each CUDA container that a device link made; none if it was emptied."""
    from ...formats.offload.runtimes import CUDA, FATBIN_RECORD
    from ..containers.shared.program import program_of

    if not (file.host and file.host.named(_CUDA_LINKED)):
        return []
    starts = set()
    with within(file.origin):
        if (program := program_of(file.host)) is None:
            return []
        tables = [table for name, table in program.sections if name == CUDA.record_section]
        for address, data in tables:
            for at in range(0, len(data) - FATBIN_RECORD.size + 1, WORD):
                if FATBIN_RECORD.parse(data, at)[:2] == (CUDA.magic, _LINKED_RECORD):
                    code = program.memory.record(FATBIN_RECORD, address + at).data
                    if program.memory.holds(code, 1):
                        starts.add(program.memory.region(code, 1, "fatbin").start)
    return [one.images for one in file.containers if one.stored and one.stored.start in starts]


def _imports(file: File, prefix: bytes) -> bool:
    """Return whether a linked file leaves a symbol with this prefix undefined."""
    if not (file.host and file.is_linked):
        return False
    for table, names in zip(file.host.named(".dynsym"), file.host.named(".dynstr"), strict=False):
        columns = (elf.SYM.column(table.data, field) for field in ("st_name", "st_shndx"))
        strings = names.data.read()
        if any(
            not section and strings.startswith(prefix, name)
            for name, section in zip(*columns, strict=True)
        ):
            return True
    return False
