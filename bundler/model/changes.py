"""What is to become of each image of a file that is edited."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from .image import Image, Origin


class Changes(NamedTuple):
    """What an edit is to do to the images of one path."""

    # By `Image.index`: another payload or other properties, or None to remove it.
    images: Mapping[int, Image | None] = MappingProxyType({})
    compress: bool | None = None  # None keeps each image's form
    level: int | None = None
    # The versions that the user vouches for, such as {"rocm": (6, 4), "cuda": (12, 8)}.
    runtimes: Mapping[str, tuple[int, ...]] = MappingProxyType({})
    pin: bool = False  # the safe mode: no container moves or gets shorter
    # Images that stay only to show what a device lacks. A file with no others counts as emptied.
    witnesses: frozenset[int] = frozenset()
    # Whole files of a folder or a wheel that go, with or without device code. The symbolic links to
    # one go with it. Another hard link is a file of its own, and goes if it is named too.
    deleted: frozenset[Origin] = frozenset()

    def result(self, image: Image) -> Image | None:
        """Return what an image becomes: itself, its replacement, or None if it goes."""
        return self.images.get(image.index, image)
