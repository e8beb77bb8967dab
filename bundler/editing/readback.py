"""Reading a result back, before it takes its name."""

from collections.abc import Hashable, Sequence
from itertools import groupby

from ...formats.base.errors import OffbinError, UnsupportedError
from ..containers.kpack.join import apart
from ..containers.kpack.read import Unit
from ..containers.rows import KPACK, format_of
from ..model.file import FatBinary
from ..model.image import Image
from ..model.payload import Payload
from ..reading import scan
from ..system.spread import spread_small
from ..system.streams import equal

_Pairs = Sequence[tuple[Image, Image]]  # each image as it should be, and as it was read back
_PER_IMAGE = 16 << 10  # for its names and properties


def own_images(fat: FatBinary) -> list[Image]:
    """Return the images, less those that a library finds in kpack archives outside the file."""
    containers = FatBinary(apart(fat.root)).containers
    units = [one for one in containers if isinstance(one.record, Unit)]
    units.sort(key=lambda one: one.origin.members)  # `apart` moves some archives to the end
    others = (one for one in containers if format_of(one) is not KPACK)
    return [image for container in (*others, *units) for image in container.images]


def check(path: str, expected: Sequence[Image], unopened: int) -> None:
    """Raise unless the file has these images in order, and at most `unopened` unread containers."""
    try:
        fat = scan.open(path)
        images, marks = own_images(fat), [c for c in fat.unopened if format_of(c) is not KPACK]
        if len(marks) > unopened:
            raise UnsupportedError("; ".join(dict.fromkeys(c.unopened for c in marks)))
        if len(images) != len(expected):
            raise UnsupportedError(f"it has {len(images)} images, not {len(expected)}")
        # Images that share a compressed stream are best read in order, by one process.
        pairs = zip(expected, images, strict=True)
        lanes = [list(run) for _, run in groupby(pairs, lambda pair: pair[1].payload.lane)]
        if difference := next(filter(None, spread_small(_first_difference, lanes, _cost)), None):
            raise UnsupportedError(difference)
    except OffbinError as error:
        raise UnsupportedError(
            f"the result was discarded, as it reads back wrong: {error}"
        ) from None


def _cost(pairs: _Pairs) -> int:
    """Return the work of comparing these images, as a number of bytes."""
    return sum(max(a.payload.stored_size, b.payload.stored_size) + _PER_IMAGE for a, b in pairs)


def _first_difference(pairs: _Pairs) -> str:
    streams: dict[Hashable, bool] = {}
    for wanted, found in pairs:
        if part := _difference(wanted, found, streams):
            return f"image {wanted.index} differs in its {part}"
    return ""


def _difference(wanted: Image, found: Image, streams: dict[Hashable, bool]) -> str:
    for part in ("kind", "target", "compile_options", "link_options"):
        if getattr(wanted, part) != getattr(found, part):
            return part.replace("_", " ")
    if None not in (wanted.symbols, found.symbols) and list(wanted.entries) != list(found.entries):
        return "symbols"
    if not wanted.properties.same_as(found.properties) and _sets(wanted) != _sets(found):
        return "properties"
    one, other = wanted.payload, found.payload
    same = _stored_alike(one, other, streams) or equal(one.unpacked(), other.unpacked())
    return "" if same else "payload"


def _sets(image: Image) -> dict[str, object]:
    """Return the sets as they are stored: with readable values encoded, and no empty set."""
    sets = image.properties
    readable = any(isinstance(v, str) for values in sets.values() for v in values.values())
    raw = sets.encoded(sets.abi) if readable and sets.abi else sets
    return {name: dict(values) for name, values in raw.items() if values}


def _stored_alike(one: Payload, other: Payload, streams: dict[Hashable, bool]) -> bool:
    """Return whether two compressed payloads are stored alike, which spares unpacking them."""
    if not one.compression or one.compression != other.compression:
        return False
    if (len(one.stored), one.size) != (len(other.stored), other.size):
        return False
    key = one.lane, other.lane
    if key not in streams:
        streams[key] = equal(one.stored, other.stored)
    return streams[key]
