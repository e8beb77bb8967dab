"""Images seen kernel by kernel."""

from collections.abc import Iterable
from typing import NamedTuple

from .filters import matching_kernels
from .model import Image
from .names import demangle


class Kernel(NamedTuple):
    name: str
    images: tuple[Image, ...]

    @property
    def demangled(self) -> str:
        return demangle(self.name)


def kernels(images: Iterable[Image], kernel: str | Iterable[str] | None = None) -> list[Kernel]:
    """Each kernel that matches the globs, in order of mangled name, with its images."""
    holders: dict[str, list[Image]] = {}
    for image in images:
        for name in dict.fromkeys(image.kernels):
            holders.setdefault(name, []).append(image)
    return [
        Kernel(name, tuple(holders[name])) for name in sorted(matching_kernels(holders, kernel))
    ]
