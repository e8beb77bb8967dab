"""What `size` and `diff` need to know of each image's code, read once."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...formats.base.errors import within
from ...formats.base.region import Region
from ...formats.code import kernel_code, kinds
from ...formats.code.build_marks import unmarked_code
from ..model.image import Image
from ..model.survey import survey

_SIZE_STEP = 64  # a mark of another length changes an image's size a little


class Contents(NamedTuple):
    """The size and digest of one image's code, and of each kernel in it."""

    size: int
    digest: bytes
    kernels: tuple[str, ...]
    bodies: dict[str, tuple[int, int]]  # each kernel's own size and checksum, where they are known


def contents_of(images: Sequence[Image], checksums: bool = True) -> dict[Image, Contents]:
    """Read each image's code. Without `checksums`, the digests compare only among these images."""
    sizes = Counter(image.payload.size for image in images)
    found = survey(images, lambda i: _read(i, checksums, checksums or sizes[i.payload.size] > 1))
    return dict(zip(images, found, strict=True))


def _read(image: Image, checksums: bool, hashed: bool) -> Contents:
    import hashlib

    data = image.payload.region()
    kernels = image.kernels_in(data)
    kind = kinds.identify(data.head(kinds.HEAD_SIZE))
    with within(image.origin):
        bodies = kernel_code.bodies(kind, data, set(kernels))
    digest = hashlib.sha256(data.view()).digest() if hashed else b"%d" % image.payload.size
    marks = {n: (b.size, _checksum(b, kind) if checksums else 0) for n, b in bodies.items()}
    return Contents(len(data), digest, kernels, marks)


def _checksum(body: Region, kind: kinds.Code) -> int:
    return zlib.crc32(b"".join(unmarked_code(body)) if kind.name == "ptx" else body.view())


def comparable_contents(
    old: Sequence[Image], new: Sequence[Image]
) -> tuple[dict[Image, Contents], dict[Image, Contents]]:
    """Read two files' code, so that images which differ only in build marks get one digest.

    That takes a second reading, so only images that lack a twin but have a likely one get it.
    """
    sides = contents_of(old), contents_of(new)
    twins = {c.digest for c in sides[0].values()} & {c.digest for c in sides[1].values()}
    sizes = [{c.size // _SIZE_STEP for c in s.values() if c.digest not in twins} for s in sides]
    for side, others in zip(sides, reversed(sizes), strict=True):
        near = {size + step for size in others for step in (-1, 0, 1)}
        again = [
            i for i, c in side.items() if c.digest not in twins and c.size // _SIZE_STEP in near
        ]
        for image, digest in zip(again, survey(again, _unmarked_digest), strict=True):
            side[image] = side[image]._replace(digest=digest)
    return sides


def _unmarked_digest(image: Image) -> bytes:
    import hashlib

    digest = hashlib.sha256()
    with within(image.origin):
        for piece in unmarked_code(image.payload.region()):
            digest.update(piece)
    return digest.digest()
