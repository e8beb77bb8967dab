"""Files into a wrapper module of IR, with the meanings that Intel's clang-offload-wrapper gives."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..formats.errors import UnsupportedError, UsageError
from ..formats.pieces import Piece
from ..formats.sycl import builder, structs, wrapper_ir
from ..formats.sycl.builder import Block
from ..formats.sycl.sets import PropertySets
from ..formats.sycl.wrapper_ir import Descriptor
from . import sidecars, tform
from .abi import abi_of_caller, choose_abi
from .files import WholeFile, read_file
from .model import Image, Origin
from .payload import Payload

FORMATS = {"none": 0, "native": 1, "spirv": 2, "llvmbc": 3}
_COLUMNS = {"Code": "code", "Symbols": "entries", "Properties": "properties"}
_COLUMNS["Manifest"] = "manifest"


class Input(NamedTuple):
    """One image. From `code` to `manifest` are paths, which may be empty."""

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
    level: int
    threshold: int


class Options(NamedTuple):
    host: str
    sycl_abi: int | None
    compression: Compression | None
    register: bool
    descriptor_name: str | None  # which also makes it global


def from_table(table: Input) -> Iterator[Input]:
    """The rows of the table `table.code`. Its own files stand in for absent columns."""
    columns, rows, _ = tform.read(table.code)
    for number, row in enumerate(rows):
        cells = {_COLUMNS[c]: cell for c, cell in zip(columns, row, strict=True) if c in _COLUMNS}
        if not cells.get("code"):
            raise UsageError(f"{table.code}: row {number}: image file name missing")
        yield table._replace(row=number, **cells)


def module(inputs: Sequence[Input], options: Options) -> list[Piece]:
    blocks: list[Block] = []
    descriptors = []
    for kind in dict.fromkeys(one.kind for one in inputs):
        same = [one for one in inputs if one.kind == kind]
        built = _sycl(same, options) if kind == "sycl" else _openmp(same)
        blocks += [*built.payloads, *[built.payload_index] * options.register]
        blocks += [built.constants, built.tables]
        name = f".{kind}_offloading.{options.descriptor_name or 'descriptor'}"
        runtime = "__sycl" if kind == "sycl" else "__tgt"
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
    payloads = [Payload(WholeFile(one.code), origin=one.code) for one in inputs]
    first = Image(payloads[0], origin=Origin(inputs[0].code))
    abi = choose_abi(abi_of_caller() if options.sycl_abi is None else options.sycl_abi, [first])
    if options.compression:
        from .compress import compress_all

        level, threshold = options.compression
        # Compression is told by the format field, so an image that uses the field stays plain.
        chosen = [
            number
            for number, one in enumerate(inputs)
            if one.format == "none" and payloads[number].size >= threshold
        ]
        packed = compress_all([payloads[number] for number in chosen], level)
        for number, payload in zip(chosen, packed, strict=True):
            payloads[number] = payload
    images = [
        builder.DeviceImage(
            one.target,
            payload.stored,
            payload.size,
            structs.FORMAT_ZSTD if payload.compression else FORMATS[one.format],
            one.compile_options,
            one.link_options,
            read_file(one.manifest) if one.manifest else b"",
            sidecars.read_symbols(one.entries) if one.entries else [],
            _properties(one.properties).encoded(abi),
        )
        for one, payload in zip(inputs, payloads, strict=True)
    ]
    return builder.build([images], abi)


def _properties(path: str) -> PropertySets:
    return sidecars.read_properties(path) if path else PropertySets()


def _openmp(inputs: Sequence[Input]) -> builder.Built:
    """The tool gives every kind but SYCL this layout."""
    from ..formats import openmp, registration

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
    """The files for SPIR targets are parts of one image."""
    from ..formats import intel_openmp

    parts = []
    for one in inputs:
        file = WholeFile(one.code)
        if one.kind == "openmp" and one.target.startswith("spir"):
            is_spirv = "_" not in one.target.partition("-")[0]  # not spir64_gen and the like
            options = one.compile_options, one.link_options
            parts.append(intel_openmp.Part(file, is_spirv, *options, one.row))
        else:
            yield one.target, [file]
    if parts:
        yield "spirv", intel_openmp.build(parts)
