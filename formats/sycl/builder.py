"""Building descriptors (sycl/source/detail/compiler.hpp) as blocks of data with pointers.

`wrapper` and `wrapper_ir` turn the blocks into a file.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from ..base.block import TABLES, Block
from ..base.errors import UnsupportedError
from ..base.layout import RawLayout
from ..base.pieces import Piece
from ..base.region import encode_name
from ..offload.entries import SHORT_ENTRY
from . import structs as sycl
from .properties import ByteArray, CString, Value

CONSTANTS = ".rodata"
PAYLOAD_ALIGNMENT = 16


class DeviceImage(NamedTuple):
    """All that a descriptor says about one image."""

    target: str
    payload: Piece
    size: int  # after decompression
    format: int
    compile_options: str
    link_options: str
    manifest: bytes
    entries: Sequence[str]
    properties: Mapping[str, Mapping[str, Value]]  # with no readable values left


class Built(NamedTuple):
    """The blocks that hold some descriptors and all that they point at."""

    payloads: list[Block]
    payload_index: Block
    constants: Block
    tables: Block
    descriptors: list[int]  # offsets in `tables`


def build(groups: Sequence[Sequence[DeviceImage]], abi: int) -> Built:
    """Build a descriptor for each group of images, or several where its count would overflow."""
    images = list(chain.from_iterable(groups))
    constants, tables = Block(CONSTANTS), Block(TABLES)
    payloads, sections, starts = _add_payloads(images)
    ends = [start + len(image.payload) for start, image in zip(starts, images, strict=True)]
    index = Block(sycl.PAYLOAD_INDEX_SECTION)
    sizes = [image.size for image in images]
    index.add_table(sycl.PAYLOAD_INDEX, len(images), {"Start": (sections, starts)}, Size=sizes)

    entries = _add_entries(tables, constants, images)
    sets = _add_property_sets(tables, constants, images)
    first_image = tables.add_table(
        sycl.IMAGE[abi],
        len(images),
        {
            "DeviceTargetSpec": _add_strings(constants, [i.target for i in images]),
            "CompileOptions": _add_strings(constants, [i.compile_options for i in images]),
            "LinkOptions": _add_strings(constants, [i.link_options for i in images]),
            **_add_manifests(constants, images, abi),
            "BinaryStart": (sections, starts),
            "BinaryEnd": (sections, ends),
            "EntriesBegin": (TABLES, entries[0]),
            "EntriesEnd": (TABLES, entries[1]),
            "PropertySetsBegin": (TABLES, sets[0]),
            "PropertySetsEnd": (TABLES, sets[1]),
        },
        Version=sycl.VERSION_OF_ABI[abi],
        Kind=sycl.KIND_SYCL,
        Format=[image.format for image in images],
    )
    counts = [
        min(sycl.MAX_IMAGES, len(group) - done)
        for group in groups
        for done in range(0, len(group), sycl.MAX_IMAGES)
    ]
    first = tables.add_table(
        sycl.DESCRIPTOR,
        len(counts),
        {"DeviceBinaries": (TABLES, _ranges(first_image, sycl.IMAGE[abi], counts)[0])},
        Version=sycl.DESCRIPTOR_VERSION,
        NumDeviceBinaries=counts,
    )
    descriptors = list(range(first, tables.size, sycl.DESCRIPTOR.size))
    return Built(payloads, index, constants, tables, descriptors)


_Ranges = tuple[list[int | None], list[int | None]]


def _ranges(start: int, layout: RawLayout, counts: Iterable[int]) -> _Ranges:
    """Return the begins and ends of consecutive runs of records; both null for an empty run."""
    runs = list(pairwise(accumulate(map(layout.size.__mul__, counts), initial=start)))
    return [a if a != b else None for a, b in runs], [b if a != b else None for a, b in runs]


def _add_payloads(images: list[DeviceImage]) -> tuple[list[Block], list[str], list[int]]:
    """Return a block for each target, then each image's block name and offset."""
    targets = dict.fromkeys(image.target for image in images)
    blocks = {target: Block(f"{sycl.BUNDLE_PREFIX}sycl-{target}") for target in targets}
    starts = [blocks[image.target].add(image.payload, PAYLOAD_ALIGNMENT) for image in images]
    return list(blocks.values()), [blocks[image.target].name for image in images], starts


def _add_strings(constants: Block, strings: list[str]) -> tuple[str, list[int]]:
    distinct = dict.fromkeys(strings)
    pool = encode_name("\0".join([*distinct, ""]))
    if pool.count(0) != len(distinct):
        raise UnsupportedError("a name or an option holds a NUL character")
    lengths = [len(encoded) + 1 for encoded in pool.split(b"\0")]
    offsets = dict(zip(distinct, accumulate(lengths, initial=constants.add(pool)), strict=False))
    return CONSTANTS, list(map(offsets.__getitem__, strings))


def _add_manifests(
    constants: Block, images: list[DeviceImage], abi: int
) -> dict[str, tuple[str, list[int | None]]]:
    if not any(image.manifest for image in images):
        return {}
    if "ManifestStart" not in sycl.IMAGE[abi].offsets:
        raise UnsupportedError(f"an image has a manifest, which SYCL ABI {abi} cannot hold")
    begins = [constants.add(image.manifest) if image.manifest else None for image in images]
    ends = [b if b is None else b + len(i.manifest) for b, i in zip(begins, images, strict=True)]
    return {"ManifestStart": (CONSTANTS, begins), "ManifestEnd": (CONSTANTS, ends)}


def _add_entries(tables: Block, constants: Block, images: list[DeviceImage]) -> _Ranges:
    names = [name for image in images for name in image.entries]
    start = tables.add_table(SHORT_ENTRY, len(names), {"name": _add_strings(constants, names)})
    return _ranges(start, SHORT_ENTRY, [len(image.entries) for image in images])


def _add_property_sets(tables: Block, constants: Block, images: list[DeviceImage]) -> _Ranges:
    sets = [values for image in images for values in image.properties.values()]
    values = [value for one in sets for value in one.values()]
    types, addresses, sizes = _add_values(constants, values)
    keys = _add_strings(constants, list(chain.from_iterable(sets)))
    pointers = {"Name": keys, "ValAddr": addresses}
    start = tables.add_table(sycl.PROPERTY, len(values), pointers, Type=types, ValSize=sizes)

    begins, ends = _ranges(start, sycl.PROPERTY, map(len, sets))
    names = _add_strings(constants, [name for image in images for name in image.properties])
    start = tables.add_table(
        sycl.PROPERTY_SET,
        len(sets),
        {"Name": names, "PropertiesBegin": (TABLES, begins), "PropertiesEnd": (TABLES, ends)},
    )
    return _ranges(start, sycl.PROPERTY_SET, [len(image.properties) for image in images])


def _add_values(
    constants: Block, values: list[Value]
) -> tuple[Iterable[int], tuple[str, Sequence[int | None]], Iterable[int]]:
    """Store each distinct value once, and return the columns Type, ValAddr and ValSize."""
    numbers: dict[Value, int] = {}
    order = [numbers.setdefault(value, len(numbers)) for value in values]
    types, contents, sizes = list(zip(*map(stored_value, numbers), strict=True)) or ((), (), ())
    offsets = iter(constants.add_each([stored for stored in contents if stored is not None]))
    addresses = [None if stored is None else next(offsets) for stored in contents]
    return (
        map(types.__getitem__, order),
        (CONSTANTS, list(map(addresses.__getitem__, order))),
        map(sizes.__getitem__, order),
    )


def stored_value(value: Value) -> tuple[int, bytes | None, int]:
    """Return a property's Type, the bytes at its ValAddr, and its ValSize.

    A NUL follows each byte array, outside its size: the runtime reads the names of
    virtual-function sets up to one, though the compiler writes none.
    """
    if isinstance(value, ByteArray):
        stored = value.build()
        return sycl.TYPE_BYTE_ARRAY, stored + b"\0", len(stored)
    if isinstance(value, CString):
        return sycl.TYPE_STRING, value.data, len(value.data)
    return sycl.TYPE_UINT32, None, int(value)
