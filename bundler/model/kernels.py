"""Images seen kernel by kernel."""

from collections.abc import Iterable
from typing import NamedTuple

from . import Image
from .filters import matching_kernels
from .names import demangle
from .survey import read_kernels


class Kernel(NamedTuple):
    name: str
    images: tuple[Image, ...]

    @property
    def demangled(self) -> str:
        return demangle(self.name)


def kernels(images: Iterable[Image], kernel: str | Iterable[str] | None = None) -> list[Kernel]:
    """Each kernel that matches the globs, in order of mangled name, with its images."""
    images = list(images)
    read_kernels(images)
    holders: dict[str, list[Image]] = {}
    for image in images:
        for name in dict.fromkeys(image.kernels):
            holders.setdefault(name, []).append(image)
    return [
        Kernel(name, tuple(holders[name]))
        for name in sorted(matching_kernels(holders, kernel, images))
    ]


def needs(kernel: Kernel, aspect: str) -> bool:
    """Whether one of its images requires the aspect, always or under some condition."""
    wanted = [image.properties.requirements for image in kernel.images]
    return any(
        aspect in one.aspects or any(aspect in c.aspects for c in one.conditional) for one in wanted
    )
