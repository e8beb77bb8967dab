"""Files into a wrapper module of IR, with the meanings that Intel's clang-offload-wrapper gives."""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...formats.base.block import Block
from ...formats.base.errors import OffbinWarning, UnsupportedError, UsageError
from ...formats.base.pieces import Piece
from ...formats.sycl import builder, structs, wrapper_ir
from ...formats.sycl.sets import PropertySets
from ...formats.sycl.wrapper_ir import Descriptor
from ..containers.loose import sidecars
from ..containers.loose.unlisted import check_symbol_lists
from ..containers.sycl import compression as sycl_compression
from ..containers.sycl import write as sycl_writer
from ..containers.sycl.abi_choice import choose_abi
from ..containers.sycl.details import SyclRecord
from ..model.abi import abi_of_caller
from ..model.details import Description
from ..model.image import Image, Origin
from ..model.payload import Payload
from ..system.files import WholeFile, read_file
from ..targets.target import Kind
from . import tform

FORMATS = {"none": 0, "native": 1, "spirv": 2, "llvmbc": 3}
_COLUMNS = {
    "Code": "code",
    "Symbols": "entries",
    "Properties": "properties",
    "Manifest": "manifest",
}


class Input(NamedTuple):
    """One image as the command line gives it. The files are paths, or "" where there is none."""

    kind: str = "unknown"
    target: str = ""
    format: str = "none"
    compile_options: str = ""
    link_options: str = ""
    code: str = ""
    entries: str = ""
    properties: str = ""
    manifest: str = ""
    row: int | None = None  # in the table that it came from


class Compression(NamedTuple):
    """The level of zstd, and the least size of an image that is compressed."""

    level: int
    threshold: int


class Options(NamedTuple):
    """What holds for the whole module."""

    host: str
    sycl_abi: int | None
    compression: Compression | None
    register: bool
    descriptor_name: str | None  # which also makes it global


def from_table(table: Input) -> Iterator[Input]:
    """Yield the rows of the table `table.code`. The files of `table` fill absent columns."""
    columns, rows, _ = tform.read(table.code)
    if not rows:
        _warn(f"{table.code}: the table has no rows, so it adds no image")
    if unknown := [column for column in columns if column not in _COLUMNS]:
        _warn(
            f"{table.code}: the columns {', '.join(unknown)} are ignored, as by the native tool; "
            "`offbin wrap` reads offbin's own"
        )
    for number, row in enumerate(rows):
        cells = {_COLUMNS[c]: cell for c, cell in zip(columns, row, strict=True) if c in _COLUMNS}
        if not cells.get("code"):
            raise UsageError(f"row {number}: image file name missing").at(table.code)
        yield table._replace(row=number, **cells)


def _warn(message: str) -> None:
    warnings.warn(message, OffbinWarning, stacklevel=3)


def module(inputs: Sequence[Input], options: Options) -> list[Piece]:
    """Return the text of a module of IR with one descriptor for each kind of image."""
    blocks: list[Block] = []
    descriptors = []
    for kind in dict.fromkeys(one.kind for one in inputs):
        same = [one for one in inputs if one.kind == kind]
        if kind != Kind.SYCL and (ignored := _ignored_for_openmp(same, options)):
            _warn(f"images of the kind {kind} have no place for {', '.join(ignored)}")
        built = _sycl(same, options) if kind == Kind.SYCL else _openmp(same)
        blocks += built.payloads
        if options.register:
            blocks.append(built.payload_index)
        blocks += [built.constants, built.tables]
        name = f".{kind}_offloading.{options.descriptor_name or 'descriptor'}"
        runtime = "__sycl" if kind == Kind.SYCL else "__tgt"
        descriptors += [
            Descriptor(f"{name}.{number}" if number else name, built.tables, offset, kind, runtime)
            for number, offset in enumerate(built.descriptors)
        ]
    export = options.descriptor_name is not None
    return wrapper_ir.build(
        blocks, descriptors, options.host, register=options.register, export=export
    )


def _sycl(inputs: Sequence[Input], options: Options) -> builder.Built:
    if any(one.target == "native_cpu" for one in inputs):
        raise UnsupportedError("the target native_cpu needs Intel's own clang-offload-wrapper")
    images = [_image(one) for one in inputs]
    requested = abi_of_caller() if options.sycl_abi is None else options.sycl_abi
    abi = choose_abi(requested, images[:1], compressing=options.compression is not None)
    check_symbol_lists(images)
    packed, level = [False for _ in images], 0
    if options.compression:
        packed = _to_compress(images, options.compression.threshold, abi)
        level = options.compression.level
    # The native tool stores each target as it is given.
    return sycl_writer.build(images, [one.target for one in inputs], packed, level, abi)


def _image(one: Input) -> Image:
    payload = Payload(WholeFile(one.code), origin=one.code)
    record = SyclRecord(read_file(one.manifest) if one.manifest else b"", FORMATS[one.format])
    return Image(
        payload,
        one.target,
        sidecars.read_symbols(one.entries) if one.entries else [],
        sidecars.read_properties(one.properties) if one.properties else PropertySets(),
        one.compile_options,
        one.link_options,
        origin=Origin(one.code),
        description=Description(payload, record),
    )


def _to_compress(images: Sequence[Image], threshold: int, abi: int) -> list[bool]:
    """Choose what the native tool compresses, less the images that the runtime could not use."""
    candidates = [
        sycl_compression.Candidate(
            image.target,
            image.properties,
            # Compression is told by the format field, so an image that uses the field stays plain.
            wanted=not SyclRecord.of(image).format and image.payload.size >= threshold,
            by_vendor=True,
        )
        for image in images
    ]
    return sycl_compression.choose(candidates, sycl_compression.Runtime(abi))


def _ignored_for_openmp(inputs: Sequence[Input], options: Options) -> list[str]:
    """Return the options that were given for these images and that their layout cannot hold."""
    bare = [one for one in inputs if not _is_openmp_spir(one)]
    given = {
        "-entries": any(one.entries for one in inputs),
        "-properties": any(one.properties for one in inputs),
        "a manifest": any(one.manifest for one in inputs),
        "-format": any(one.format != "none" for one in inputs),
        "-compile-opts": any(one.compile_options for one in bare),
        "-link-opts": any(one.link_options for one in bare),
        "-offload-compress": options.compression is not None,
    }
    return [name for name, is_given in given.items() if is_given]


def _is_openmp_spir(one: Input) -> bool:
    return one.kind == Kind.OPENMP and one.target.startswith("spir")


def _openmp(inputs: Sequence[Input]) -> builder.Built:
    """Return the images in OpenMP's layout, which the tool gives to every kind but SYCL."""
    from ...formats.offload import openmp, registration

    payloads: dict[str, Block] = {}
    places = []
    for target, pieces in _openmp_images(inputs):
        name = f"{structs.BUNDLE_PREFIX}{inputs[0].kind}-{target}"
        block = payloads.setdefault(name, Block(name))
        start = block.add(b"", builder.PAYLOAD_ALIGNMENT)
        for piece in pieces:
            block.add(piece, 1)
        places.append(registration.Place(name, start, block.size - start))
    index = Block(structs.PAYLOAD_INDEX_SECTION)
    sections, starts, sizes = zip(*places, strict=True)
    index.add_table(structs.PAYLOAD_INDEX, len(places), {"Start": (sections, starts)}, Size=sizes)
    entries = Block(openmp.SHORT_ENTRY_SECTION)  # so that the linker marks its ends
    tables = registration.openmp_tables(places, entries.name)
    return builder.Built(list(payloads.values()), index, entries, tables, [0])


def _openmp_images(inputs: Sequence[Input]) -> Iterator[tuple[str, list[Piece]]]:
    """Yield each image's target and bytes. The files for SPIR targets make one image."""
    from ...formats.offload import intel_openmp

    parts = []
    for one in inputs:
        file = WholeFile(one.code)
        if _is_openmp_spir(one):
            is_spirv = "_" not in one.target.partition("-")[0]  # not spir64_gen and the like
            options = one.compile_options, one.link_options
            parts.append(intel_openmp.Part(file, is_spirv, *options, one.row))
        else:
            yield one.target, [file]
    if parts:
        yield "spirv", intel_openmp.build(parts)
