"""Kernels that the host code launches, though no device link gave them an image."""

from ..formats.elf import structs as elf
from ..formats.region import decode_name
from .model import FatBinary, Image

SECTION = ".tgtsym"
_KERNEL_MARKS = ("_ZTS", "__sycl_kernel_")  # the section lists functions and variables too
_CUDA_REGISTER = b"__cudaRegisterLinkedBinary"  # the device link defines one for each source


def compiled_kernels(fat: FatBinary) -> dict[str, list[str]]:
    """The SYCL targets that each kernel of a linked file was compiled for, stripped or not."""
    found: dict[str, list[str]] = {}
    for _, host in fat.hosts:
        for section in host.named(SECTION) if host.elf and not host.elf.is_object else ():
            for entry in decode_name(section.data.read()).split("\0"):
                bundle_id, _, name = entry.partition(".")
                kind, _, triple = bundle_id.partition("-")
                if kind == "sycl" and any(mark in name[:32] for mark in _KERNEL_MARKS):
                    found.setdefault(name, []).append(triple.partition("-")[0])
    return {name: list(dict.fromkeys(targets)) for name, targets in found.items()}


def stranded_images(fat: FatBinary) -> set[Image]:
    """The relocatable CUDA code of libraries that were linked without `nvcc -dlink`."""
    waiting = [i for i in fat.images if i.kind == "cuda" and i.fields.get("before_link")]
    places = {image.origin[:2] for image in waiting}
    broken = set()
    for origin, host in fat.hosts:
        if origin[:2] not in places or not host.elf or host.elf.is_object:
            continue
        for table, names in zip(host.named(".dynsym"), host.named(".dynstr"), strict=False):
            columns = (elf.SYM.column(table.data, field) for field in ("st_name", "st_shndx"))
            strings = names.data.read()
            if any(
                not section and strings.startswith(_CUDA_REGISTER, name)
                for name, section in zip(*columns, strict=True)
            ):
                broken.add(origin[:2])
    return {image for image in waiting if image.origin[:2] in broken}
