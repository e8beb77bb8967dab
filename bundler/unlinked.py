"""Kernels that the host code launches, though no device link gave them an image."""

from ..formats.region import decode_name
from .model import FatBinary

SECTION = ".tgtsym"
_KERNEL_MARKS = ("_ZTS", "__sycl_kernel_")  # the section lists functions and variables too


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
