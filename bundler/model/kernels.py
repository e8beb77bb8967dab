"""Images seen kernel by kernel."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from ..system.collector import collecting_rarely
from .filters import matching_kernels
from .image import Image
from .names import REMEMBERED_NAMES, demangle
from .survey import read_kernels, with_kernels


class Kernel(NamedTuple):
    """A kernel, with the images that hold its code.

    Attributes:
        name: the kernel's mangled name.
        images: the images that hold it, in the order of the file.
    """

    name: str
    images: tuple[Image, ...]

    @property
    def demangled(self) -> str:
        """The kernel's name as the source spells it."""
        return demangle(self.name)


@collecting_rarely
def kernels(images: Iterable[Image], kernel: str | Iterable[str] | None = None) -> list[Kernel]:
    """List the kernels that some images hold.

    Args:
        images: the images to look in, such as `fat.images`.
        kernel: list only the kernels that match: one name or several, each as `select()` takes it.

    Returns:
        One entry for each kernel, sorted by mangled name.

    Raises:
        FormatError: the part of an image that names its kernels is damaged. Damage elsewhere may
            go unseen; `verify()` reads everything.
    """
    images = list(images)
    read_kernels(images, is_judged=lambda _: False)
    holders: dict[str, list[Image]] = {}
    for image in images:
        for name in dict.fromkeys(image.kernels):
            holders.setdefault(name, []).append(image)
    return [
        Kernel(name, tuple(holders[name]))
        for name in sorted(matching_kernels(holders, kernel, images))
    ]


def read_source_names(images: Iterable[Image]) -> None:
    """Read the kernels of the images, and demangle their names while workers read further ones."""
    seen: set[str] = set()
    for image in with_kernels(images, is_judged=lambda _: False):
        if len(seen) < REMEMBERED_NAMES:
            seen.update(image.kernels)
            deque(map(demangle, image.kernels), maxlen=0)


def needs(kernel: Kernel, aspect: str) -> bool:
    """Return whether one of its images requires the aspect, always or under some condition."""
    wanted = [image.properties.requirements for image in kernel.images]
    return any(
        aspect in one.aspects or any(aspect in c.aspects for c in one.conditional) for one in wanted
    )
