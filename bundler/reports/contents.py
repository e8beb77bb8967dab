"""What `size` and `diff` need to know of each image's code, read once."""

import re
import sys
import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...formats.base.errors import within
from ...formats.base.region import Region
from ...formats.code import kernel_code, kinds
from ...formats.elf.symbols import SymbolTable
from ..model.image import Image
from ..model.survey import survey

if TYPE_CHECKING:
    from ..model.resources import Resources

_NO_BODY = Region(b"")
# PTX numbers a function's labels and its stack by the function's place in the file.
_NUMBERED_BY_PLACE = (rb"\$L__BB", rb"__local_depot")


class Contents(NamedTuple):
    """One image's code. Each sequence has an entry for each of `kernels`, or is empty.

    Attributes:
        size: its bytes, unpacked.
        digest: equal for images with equal code.
        kernels: the mangled names of its kernels, each once.
        sizes: the bytes of each kernel's own function; 0 where they are not known.
        checksums: of the same bytes.
        resources: what each kernel takes of a GPU.
    """

    size: int
    digest: bytes
    kernels: tuple[str, ...]
    sizes: Sequence[int] = ()
    checksums: Sequence[int] = ()
    resources: "Sequence[Resources]" = ()


def contents_of(
    images: Sequence[Image], alone: Container[Image]
) -> Iterator[tuple[Image, Contents]]:
    """Yield the size of each image and kernel. The digests compare only among these images.

    Checksums are 0 but for kernels whose names are not mangled, in images that are not `alone`.
    """
    uses = Counter(image.payload.size for image in images)

    def is_summed(image: Image, kernel: str) -> bool:
        return image not in alone and not kernel.startswith("_Z")

    def measured(image: Image) -> Contents:
        size = image.payload.size
        if uses[size] == 1 and (outline := image.payload.outline()):
            kernels = _kernels(image, outline)
            if not any(is_summed(image, name) for name in kernels):
                with within(image.origin):
                    found = SymbolTable(outline).function_sizes(set(kernels))
                sizes = array("Q", map(found.__getitem__, kernels))
                return Contents(size, b"%d" % size, kernels, sizes, array("I", [0]) * len(sizes))
        data, kernels = _opened(image)
        digest = digest_of(data.views()) if uses[size] > 1 else b"%d" % size
        bodies = _bodies(image, data, kernels)
        checksums = _checksums(
            body if is_summed(image, name) else _NO_BODY
            for name, body in zip(kernels, bodies, strict=True)
        )
        return Contents(size, digest, kernels, _sizes(bodies), checksums)

    return read_each(images, measured)


def comparable(image: Image) -> Contents:
    """Read all that tells an image from another build of it. Build marks do not count."""
    from ...formats.code.build_marks import unmarked_code
    from ..model.resources import UNKNOWN, resources_of

    data, kernels = _opened(image)
    bodies, resources = _bodies(image, data, kernels), resources_of(image, data)
    if image.code_type is kinds.PTX:
        digest, checksums = _digests_of_ptx(data.read(), bodies)
    else:
        with within(image.origin):
            digest, checksums = digest_of(unmarked_code(data)), _checksums(bodies)
    taken = [resources.get(name, UNKNOWN) for name in kernels]
    return Contents(len(data), digest, kernels, _sizes(bodies), checksums, taken)


def _digests_of_ptx(text: bytes, bodies: Iterable[Region]) -> tuple[bytes, Sequence[int]]:
    from ...formats.code.build_marks import marks_in, unmarked_text

    marks = marks_in(text)

    def plain(body: Region) -> Region:
        own = unmarked_text(body.read(), marks)
        for prefix in _NUMBERED_BY_PLACE:
            own = re.sub(prefix + rb"\d+", b"", own)
        return Region(own)

    return digest_of([unmarked_text(text, marks)]), _checksums(map(plain, bodies))


def names_only(image: Image) -> Contents:
    """Read an image's size and the names of its kernels."""
    data, kernels = _opened(image)
    return Contents(len(data), b"", kernels)


def read_all(images: Sequence[Image], read: Callable[[Image], Contents]) -> dict[Image, Contents]:
    """Return what `read` gives for each image."""
    return dict(read_each(images, read))


def read_each(
    images: Sequence[Image], read: Callable[[Image], Contents]
) -> Iterator[tuple[Image, Contents]]:
    """Yield each image and what `read` gives for it, with one copy of each name.

    A library has each name once for each target, which can come to hundreds of megabytes.
    """
    pool: dict[Resources, Resources] = {}

    def shared(found: Contents) -> Contents:
        resources = tuple([pool.setdefault(one, one) for one in found.resources])
        return found._replace(kernels=tuple(map(sys.intern, found.kernels)), resources=resources)

    # Once where it is read, which may be a worker, and once where it arrives.
    results = survey(images, lambda image: shared(read(image)))
    return zip(images, map(shared, results), strict=True)


def digest_of(pieces: Iterable[bytes | memoryview]) -> bytes:
    """Return the hash of the pieces, taken as one."""
    import hashlib

    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _opened(image: Image) -> tuple[Region, tuple[str, ...]]:
    data = image.payload.region()
    return data, _kernels(image, data)


def _kernels(image: Image, data: Region) -> tuple[str, ...]:
    return tuple(dict.fromkeys(image.kernels_in(data)))


def _bodies(image: Image, data: Region, kernels: Sequence[str]) -> list[Region]:
    """Return each kernel's own bytes; none where the code does not show them."""
    kind = kinds.identify(data.head(kinds.HEAD_SIZE))
    with within(image.origin):
        found = kernel_code.bodies(kind, data, set(kernels))
    return [found.get(name, _NO_BODY) for name in kernels]


def _sizes(bodies: Iterable[Region]) -> Sequence[int]:
    return array("Q", map(len, bodies))


def _checksums(bodies: Iterable[Region]) -> Sequence[int]:
    return array("I", map(_checksum, bodies))


def _checksum(body: Region) -> int:
    checksum = 0
    for chunk in body.views() if body.size else ():
        checksum = zlib.crc32(chunk, checksum)
    return checksum
