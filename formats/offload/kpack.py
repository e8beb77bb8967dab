"""ROCm's kpack archives, and the reference by which a library leads to its code in them.

Defined by shared/kpack/runtime/src in ROCm/rocm-systems.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from construct import Bytes, Int32ul, Int64ul, Struct

from ..base import limits
from ..base.errors import FormatError, UnsupportedError, within
from ..base.layout import Layout, Number
from ..base.pieces import Piece, total_size
from ..base.region import Region
from .runtimes import FATBIN_RECORD

_Value = TypeVar("_Value")

MAGIC = b"KPAK"
VERSION = 1
RECORD_MAGIC = 0x4B504948  # in a fat binary record, in place of HIP's
PLACEHOLDER = "@GFXARCH@"  # in a search path, it stands for the device's target id
MAX_INDEX_SIZE = 64 << 20
MAX_SEARCH_PATHS = 64
_MAX_REFERENCE_SIZE = 64 << 10  # the runtime reads no more
_DATA_START = 64
_LAYOUT_FIELDS = ("blobs", "zstd_offset", "zstd_size")
_UNIT_MASK = (1 << 32) - 1


class Header(NamedTuple):
    """The start of an archive. Its index runs from `toc_offset` to the end."""

    magic: bytes
    version: int
    toc_offset: int


HEADER = Layout(
    "kpack header",
    Header,
    Struct("magic" / Bytes(4), "version" / Int32ul, "toc_offset" / Int64ul),
)
LENGTH = Layout("kpack length", Number, Struct("value" / Int32ul))


class Entry(NamedTuple):
    """One code object."""

    target: str
    stored: Region
    size: int  # after decompression


class Archive(NamedTuple):
    """An archive's index.

    Attributes:
        targets: those that the runtime looks for in it.
        is_compressed: whether each entry is a zstd frame.
        units: the builds of each translation unit, by its key.
    """

    targets: frozenset[str]
    is_compressed: bool
    units: dict[str, list[Entry]]


class Reference(NamedTuple):
    """Where a library's code is: its units' keys, and paths that start at the library's folder."""

    keys: tuple[str, ...]
    search_paths: tuple[str, ...]


def parse(data: Region) -> Archive:
    """Return an archive's index, with the place of each code object."""
    magic, version, offset = HEADER.parse(data)
    if magic != MAGIC:
        raise FormatError(f"starts with {magic.hex()}, not {MAGIC.hex()}")
    if version != VERSION:
        raise UnsupportedError(f"kpack header: has the unknown version {version}")
    stored = data.slice(offset, max(len(data) - offset, 1), "kpack index")
    with within("kpack index"):
        if len(stored) > MAX_INDEX_SIZE:
            raise UnsupportedError(f"is larger than {MAX_INDEX_SIZE >> 20} MiB")
        index = _unpacked(stored.read())
        scheme = _field(index, "compression_scheme", str)
        if scheme not in _SCHEMES:
            raise UnsupportedError(f"has the unknown compression scheme {scheme[:40]!r}")
        blobs = _SCHEMES[scheme](index, data.slice(0, offset, "content"))
        is_compressed = scheme != "none"
        units = {}
        for key in (toc := _field(index, "toc", dict)):
            with within(key):
                builds = _field(toc, key, dict)
                units[key] = [_entry(one, builds[one], blobs, is_compressed) for one in builds]
        if len(used := {id(e.stored) for unit in units.values() for e in unit}) < len(blobs):
            raise FormatError(f"names only {len(used)} of the {len(blobs)} code objects")
        return Archive(frozenset(_texts(index, "gfx_arches")), is_compressed, units)


def rebuilt(
    data: Region, blobs: Mapping[tuple[str, str], Piece], is_compressed: bool
) -> list[Piece]:
    """Return an archive with only the code objects given, by key and target, as they are stored.

    `data` has been parsed before. All else that its index says is kept.
    """
    offset = HEADER.parse(data).toc_offset
    old: Any = _unpacked(data.slice(offset, len(data) - offset, "kpack index").read())
    sizes = {(key, e.target): e.size for key, unit in parse(data).units.items() for e in unit}
    toc: dict[str, dict[str, object]] = {}
    for ordinal, (key, target) in enumerate(blobs):
        changed = {"ordinal": ordinal, "original_size": sizes[key, target]}
        toc.setdefault(key, {})[target] = old["toc"][key][target] | changed
    lost = {target for _, target in sizes} - {target for _, target in blobs}
    body, layout = (_zstd_area if is_compressed else _plain_area)(list(blobs.values()))
    index = {name: value for name, value in old.items() if name not in _LAYOUT_FIELDS} | layout
    index |= {"toc": toc, "gfx_arches": [one for one in old["gfx_arches"] if one not in lost]}
    header = HEADER.build(magic=MAGIC, version=VERSION, toc_offset=_DATA_START + total_size(body))
    return [header.ljust(_DATA_START, b"\0"), *body, _packed(index)]


def _plain_area(blobs: list[Piece]) -> tuple[list[Piece], dict[str, object]]:
    places, offset = [], _DATA_START
    for blob in blobs:
        places.append({"offset": offset, "size": len(blob)})
        offset += len(blob)
    return blobs, {"compression_scheme": "none", "blobs": places}


def _zstd_area(frames: list[Piece]) -> tuple[list[Piece], dict[str, object]]:
    body: list[Piece] = [LENGTH.build(value=len(frames))]
    for frame in frames:
        body += [LENGTH.build(value=len(frame)), frame]
    place = {"zstd_offset": _DATA_START, "zstd_size": total_size(body)}
    return body, {"compression_scheme": "zstd-per-kernel", **place}


def _packed(index: object) -> bytes:
    import msgpack

    return bytes(msgpack.packb(index))


def _entry(target: str, values: object, blobs: list[Region], is_compressed: bool) -> Entry:
    ordinal = _field(values, "ordinal", int)
    if not 0 <= ordinal < len(blobs):
        raise FormatError(f"names code object {ordinal} of {len(blobs)}")
    stored = blobs[ordinal]
    size = _field(values, "original_size", int) if is_compressed else len(stored)
    if size < 0:
        raise FormatError(f"code object {ordinal} has the size {size}")
    return Entry(target, stored, size)


def _plain_blobs(index: object, data: Region) -> list[Region]:
    return [
        data.slice(_field(blob, "offset", int), _field(blob, "size", int), "code object")
        for blob in _field(index, "blobs", list)
    ]


def _zstd_frames(index: object, data: Region) -> list[Region]:
    """Return the frames of an area that holds their count, and then each after its length."""
    area = data.slice(_field(index, "zstd_offset", int), _field(index, "zstd_size", int), "frames")
    frames, offset = [], LENGTH.size
    for number in range(LENGTH.parse(area).value):
        if not (size := LENGTH.parse(area, offset).value):
            raise FormatError(f"frame {number} is empty")
        frames.append(area.slice(offset + LENGTH.size, size, "frame"))
        offset += LENGTH.size + size
    return frames


_SCHEMES = {"none": _plain_blobs, "zstd-per-kernel": _zstd_frames}


def units_of(records: Region) -> list[int]:
    """Return the number of each unit that a section of fat binary records leaves to archives."""
    offsets = range(0, len(records) - FATBIN_RECORD.size + 1, FATBIN_RECORD.size)
    found = (FATBIN_RECORD.parse(records, offset) for offset in offsets)
    return [record.prelinked & _UNIT_MASK for record in found if record.magic == RECORD_MAGIC]


def parse_reference(data: Region, units: list[int]) -> Reference:
    """Return what a library's section of kpack metadata says of these units."""
    values = _unpacked(data.head(_MAX_REFERENCE_SIZE))
    name, paths = _field(values, "kernel_name", str), _texts(values, "kpack_search_paths")
    if not paths or any("\0" in path for path in paths):
        raise FormatError("kpack_search_paths is no list of paths")
    if len(paths) > MAX_SEARCH_PATHS:
        raise UnsupportedError(f"has more than {MAX_SEARCH_PATHS} search paths")
    limits.sharing(len(units) * FATBIN_RECORD.size, "its keys").spend(len(units) * len(name))
    return Reference(tuple(f"{name}#{unit}" for unit in sorted(set(units))), tuple(paths))


def _unpacked(data: bytes) -> object:
    """Return the MessagePack value that `data` starts with. Padding may follow it."""
    import msgpack

    unpacker = msgpack.Unpacker(
        max_buffer_size=max(len(data), 1), object_pairs_hook=_with_text_keys
    )
    unpacker.feed(data)
    try:
        return unpacker.unpack()
    except (ValueError, msgpack.UnpackException):
        raise FormatError("is no MessagePack: truncated or damaged") from None


def _with_text_keys(pairs: list[tuple[object, object]]) -> dict[object, object]:
    values = dict(pairs)
    if len(values) < len(pairs) or not all(isinstance(key, str) for key in values):
        raise FormatError("has a key that is repeated, or is no text")
    return values


def _field(values: Any, key: str, kind: type[_Value]) -> _Value:
    value = values.get(key) if isinstance(values, dict) else None
    if not isinstance(value, kind):
        raise FormatError(f"{key} is missing, or is no {kind.__name__}")
    return value


def _texts(values: object, key: str) -> list[str]:
    texts = _field(values, key, list)
    if not all(isinstance(text, str) for text in texts):
        raise FormatError(f"{key} is no list of texts")
    return texts
