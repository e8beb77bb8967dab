"""What `size` and `diff` need to know of each image's code, read once."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...formats import code, kernel_code
from ...formats.errors import within
from ..model import Image
from ..survey import survey


class Contents(NamedTuple):
    size: int
    digest: bytes
    kernels: tuple[str, ...]
    bodies: dict[str, tuple[int, int]]  # each kernel's own size and checksum, where they are known


def contents_of(images: Sequence[Image], checksums: bool = True) -> dict[Image, Contents]:
    """Without `checksums`, digests serve only to compare these images with each other."""
    sizes = Counter(image.payload.size for image in images)
    found = survey(images, lambda i: _read(i, checksums, checksums or sizes[i.payload.size] > 1))
    return dict(zip(images, found, strict=True))


def _read(image: Image, checksums: bool, hashed: bool) -> Contents:
    import hashlib

    data = image.payload.region()
    kernels = image.kernels_in(data)
    kind = code.identify(data.head(code.HEAD_SIZE))
    with within(image.origin):
        bodies = kernel_code.bodies(kind, data, set(kernels))
    digest = hashlib.sha256(data.view()).digest() if hashed else b"%d" % image.payload.size
    marks = {n: (b.size, zlib.crc32(b.view()) if checksums else 0) for n, b in bodies.items()}
    return Contents(len(data), digest, kernels, marks)
