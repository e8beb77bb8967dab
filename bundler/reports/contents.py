"""What `size` and `diff` need to know of each image's code, read once."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

from ...formats import code, kernel_code
from ...formats.errors import within
from ...formats.region import Region
from ..model import Image
from ..survey import survey


class Contents(NamedTuple):
    size: int
    digest: bytes
    kernels: tuple[str, ...]
    bodies: dict[str, tuple[int, int]]  # each kernel's own size and checksum, where they are known


def contents_of(images: Sequence[Image]) -> dict[Image, Contents]:
    return dict(zip(images, survey(images, _read), strict=True))


def _read(image: Image) -> Contents:
    import hashlib

    data = image.payload.region()
    kind = image.code_type if "code" in image.fields else code.identify(data.head(code.HEAD_SIZE))
    kernels = image.kernels_in(data)
    with within(image.origin):
        bodies = kernel_code.bodies(kind, data, set(kernels))
    digest = hashlib.sha256(data.view()).digest()
    return Contents(
        len(data), digest, kernels, {name: _mark(body) for name, body in bodies.items()}
    )


def _mark(body: Region) -> tuple[int, int]:
    return len(body), zlib.crc32(body.view())
