"""SYCLBIN, Intel's file of device code for loading at run time (sycl/doc/design/SYCLBINDesign.md).

Version 1 has tables of its own inside an offload binary. Version 2 is that binary's entries.
"""

from collections.abc import Iterable, Sequence, Sized
from itertools import accumulate
from typing import NamedTuple

from construct import Bytes, Int32ul, Int64ul, Padding, Struct

from ..base.errors import FormatError, UnsupportedError, within
from ..base.layout import Layout, Number
from ..base.pieces import Piece, Span
from ..base.region import Region, align, encode_name
from ..offload import offload_binary
from . import properties
from .properties import RawSets

MAGIC = b"IBYS"
GLOBAL_SET = "SYCLBIN/global metadata"
IR_SET = "SYCLBIN/ir module metadata"
NATIVE_SET = "SYCLBIN/native device code image metadata"
STATES = ("input", "object", "executable")
IR_SPIRV, IR_PTX = 0, 1


class HeaderRecord(NamedTuple):
    """The start of a SYCLBIN of version 1."""

    Magic: bytes
    Version: int
    AbstractModuleCount: int
    IRModuleCount: int
    NativeDeviceCodeImageCount: int
    MetadataByteTableSize: int
    BinaryByteTableSize: int
    GlobalMetadataOffset: int
    GlobalMetadataSize: int


HEADER = Layout(
    "SYCLBIN header",
    HeaderRecord,
    Struct(
        "Magic" / Bytes(4),
        "Version" / Int32ul,
        "AbstractModuleCount" / Int32ul,
        "IRModuleCount" / Int32ul,
        "NativeDeviceCodeImageCount" / Int32ul,
        Padding(4),
        "MetadataByteTableSize" / Int64ul,
        "BinaryByteTableSize" / Int64ul,
        "GlobalMetadataOffset" / Int64ul,
        "GlobalMetadataSize" / Int64ul,
    ),
)
_METADATA = Struct("MetadataOffset" / Int64ul, "MetadataSize" / Int64ul)


class ModuleRecord(NamedTuple):
    """An abstract module. The last four fields count rows of the tables of images."""

    MetadataOffset: int
    MetadataSize: int
    IRModuleCount: int
    IRModuleOffset: int
    NativeDeviceCodeImageCount: int
    NativeDeviceCodeImageOffset: int


MODULE = Layout(
    "abstract module header",
    ModuleRecord,
    _METADATA
    + Struct(
        "IRModuleCount" / Int32ul,
        "IRModuleOffset" / Int32ul,
        "NativeDeviceCodeImageCount" / Int32ul,
        "NativeDeviceCodeImageOffset" / Int32ul,
    ),
)


class ImageRecord(NamedTuple):
    """An IR module or a native image, which have the same layout."""

    MetadataOffset: int
    MetadataSize: int
    BytesOffset: int
    BytesSize: int


IMAGE = Layout(
    "image header", ImageRecord, _METADATA + Struct("BytesOffset" / Int64ul, "BytesSize" / Int64ul)
)
METADATA_SIZE = Layout("metadata size", Number, Struct("value" / Int64ul))


class Image(NamedTuple):
    """An IR module or a native image, with the property sets that describe it."""

    native: bool
    metadata: RawSets
    code: Span  # a Region, when read


class Module(NamedTuple):
    """An abstract module: the same kernels, for any number of targets."""

    metadata: RawSets
    images: list[Image]


class Syclbin(NamedTuple):
    """A whole file, of either version."""

    version: int
    metadata: RawSets
    modules: list[Module]


def parse(binary: offload_binary.Binary) -> Syclbin:
    """Return the SYCLBIN that an offload binary holds."""
    first = binary.entries[0].image
    if first.head(len(MAGIC)) != MAGIC:
        return _version_2(binary.entries)
    if len(binary.entries) > 1:
        raise FormatError("a SYCLBIN of version 1 has more than one entry")
    return _version_1(first)


def _sets(data: Region) -> RawSets:
    with within("SYCLBIN metadata"):
        return properties.parse(data.read())


def _version_1(data: Region) -> Syclbin:
    header = HEADER.parse(data)
    if header.Version != 1:
        raise UnsupportedError(f"SYCLBIN has the unknown version {header.Version}")
    ir_count, native_count = header.IRModuleCount, header.NativeDeviceCodeImageCount
    sizes = {
        "module table": header.AbstractModuleCount * MODULE.size,
        "image table": (ir_count + native_count) * IMAGE.size,
        "metadata table": align(header.MetadataByteTableSize, 8),
        "binary table": header.BinaryByteTableSize,
    }
    starts = accumulate(sizes.values(), initial=HEADER.size)
    module_table, image_table, texts, blobs = (
        data.slice(start, size, what)
        for (what, size), start in zip(sizes.items(), starts, strict=False)
    )
    module_records = MODULE.parse_table(module_table.view())
    records = IMAGE.parse_table(image_table.view())
    claimed = sum(r.MetadataSize for r in module_records) + sum(r.MetadataSize for r in records)
    if claimed > len(texts):
        raise FormatError("SYCLBIN claims more metadata than its table holds")

    def sets(offset: int, size: int) -> RawSets:
        return _sets(texts.slice(offset, size, "metadata"))

    unclaimed = {}  # by whether the image is native, and its number among those of its kind
    for row, record in enumerate(records):
        native = row >= ir_count
        metadata = sets(record.MetadataOffset, record.MetadataSize)
        code = blobs.slice(record.BytesOffset, record.BytesSize, "image")
        unclaimed[native, row - ir_count if native else row] = Image(native, metadata, code)
    modules: list[Module] = []
    for offset, size, irs, first_ir, natives, first_native in module_records:
        try:
            images = [unclaimed.pop((False, first_ir + n)) for n in range(irs)]
            images += [unclaimed.pop((True, first_native + n)) for n in range(natives)]
        except KeyError:
            raise FormatError(
                f"SYCLBIN module {len(modules)} names an image that is not its own"
            ) from None
        modules.append(Module(sets(offset, size), images))
    if unclaimed:
        raise FormatError(f"{len(unclaimed)} SYCLBIN images belong to no module")
    return Syclbin(1, sets(header.GlobalMetadataOffset, header.GlobalMetadataSize), modules)


def _version_2(entries: Sequence[offload_binary.Entry]) -> Syclbin:
    if sum(len(e.image) for e in entries) > len(entries[0].image.buffer):
        raise FormatError("SYCLBIN entries overlap")
    roles: dict[str, list[offload_binary.Entry]] = {"global_metadata": [], "am_metadata": []}
    code: list[offload_binary.Entry] = []
    for entry in entries:
        role = entry.strings.get("role", "")
        if role not in (*roles, "ir", "native"):
            raise UnsupportedError(f"a SYCLBIN entry has the unknown role {role!r}")
        roles.get(role, code).append(entry)
    if len(roles["global_metadata"]) != 1:
        raise FormatError(f"SYCLBIN has {len(roles['global_metadata'])} global entries, not 1")
    described = {e.strings.get("am_index"): e for e in roles["am_metadata"]}
    numbers = list(map(str, range(len(roles["am_metadata"]))))
    if described.keys() != set(numbers):
        raise FormatError("SYCLBIN modules are not numbered from 0 up")
    modules = {number: Module(_sets(described[number].image), []) for number in numbers}
    for entry in code:
        number = entry.strings.get("am_index", "")
        if number not in modules:
            raise FormatError(f"a SYCLBIN image names module {number!r} of {len(modules)}")
        modules[number].images.append(_image(entry))
    return Syclbin(2, _sets(roles["global_metadata"][0].image), list(modules.values()))


def _image(entry: offload_binary.Entry) -> Image:
    """Return the image in an entry of version 2. The entry's strings fill in missing metadata."""
    (size,) = METADATA_SIZE.parse(entry.image)
    metadata = _sets(entry.image.slice(METADATA_SIZE.size, size, "image metadata"))
    native, strings = entry.strings["role"] == "native", entry.strings
    values = metadata.setdefault(NATIVE_SET if native else IR_SET, {})
    if "ir_type" in strings:
        values.setdefault("type", properties.parse_uint(strings["ir_type"], 32))
    for key, string in (("arch", "arch"), ("target", "triple")):
        if string in strings:
            values.setdefault(key, text_value(strings[string]))
    start = METADATA_SIZE.size + size
    return Image(native, metadata, entry.image.slice(start, len(entry.image) - start, "image"))


def text_value(text: str) -> properties.ByteArray:
    """Return text as the value of a metadata property."""
    return properties.ByteArray.of(encode_name(text))


def build(metadata: RawSets, modules: Sequence[Module]) -> list[Piece]:
    """Return a SYCLBIN of version 1, which every runtime reads, in its offload binary."""
    irs, natives = (
        [[image for image in module.images if image.native == native] for module in modules]
        for native in (False, True)
    )
    images = [image for own in (*irs, *natives) for image in own]
    described = [metadata, *(m.metadata for m in modules), *(i.metadata for i in images)]
    texts = list(map(properties.build, described))
    text_spans = iter(_spans(texts))
    blob_size = sum(len(image.code) for image in images)
    counts = len(modules), sum(map(len, irs)), sum(map(len, natives))
    head = [HEADER.pack(MAGIC, 1, *counts, sum(map(len, texts)), blob_size, *next(text_spans))]
    for ir, native in zip(_spans(irs), _spans(natives), strict=True):
        head.append(MODULE.pack(*next(text_spans), ir[1], ir[0], native[1], native[0]))
    head += [IMAGE.pack(*next(text_spans), *span) for span in _spans(i.code for i in images)]
    tables = b"".join((*head, *texts))
    pieces: list[Piece] = [tables, bytes(-len(tables) % 8)]
    pieces += [*(image.code for image in images), bytes(-blob_size % 8)]
    return offload_binary.build(
        pieces, offload_binary.IMG_SYCLBIN, offload_binary.OFFLOAD_KINDS["sycl"], {}
    )


def _spans(items: Iterable[Sized]) -> list[tuple[int, int]]:
    """Return the offset and the size of each item, when they stand in a row."""
    sizes = list(map(len, items))
    return list(zip(accumulate(sizes, initial=0), sizes, strict=False))
