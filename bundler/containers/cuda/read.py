"""CUDA fatbins: files of their own, and the sections that nvcc and clang put them in.

An image's fields are `code`, `code_version`, and what is unusual about its entry: `entry_kind`,
`entry_flags`, `identifier`, `attributes` (hexadecimal), `lz4`; and for code that is handed over as
it is stored, `key` and `unpacked_size`.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ....formats.base.errors import within
from ....formats.base.pieces import Piece
from ....formats.base.region import Region, decode_name
from ....formats.offload import cuda_fatbin as fatbin
from ...model import Container, Host, Image, Origin
from ...model.payload import Packing, Payload
from ...targets.nvidia import TRIPLE
from ...targets.target import Kind
from .. import DEVICE_SECTIONS, Settings, Source

CODES = {fatbin.KIND_PTX: "ptx", fatbin.KIND_CUBIN: "cubin", fatbin.KIND_LTO: "lto"}
_LINKED, _RELOCATABLE = ".nv_fatbin", "__nv_relfatbin"
_NO_DATA = (".text", ".eh_frame", ".rela", ".dyn", ".gcc_except_table")
_IN_TARGET = sum(fatbin.SUFFIX_FLAGS.values())
_IN_PAYLOAD = sum(fatbin.COMPRESSION_FLAGS.values())


def read_file(source: Source) -> list[Container]:
    return list(_containers(source.data, "", source))


def read_host(host: Host, source: Source) -> list[Container]:
    containers: list[Container] = []
    for name, data, loaded in host.sections:
        if name in (_LINKED, _RELOCATABLE):
            with within(f"section {name}"):
                containers += _containers(data, name, source)
        elif loaded and not name.startswith(DEVICE_SECTIONS + _NO_DATA):
            containers += _elsewhere(data, source.origin.at(name))
    return containers


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    from . import write as cuda_writer

    return cuda_writer.write(images, settings)


def usual_flags(kind: int, sm: int) -> int:
    recent = kind == fatbin.KIND_CUBIN and sm >= 100
    return fatbin.FLAG_64_BIT | fatbin.FLAG_LINUX | fatbin.FLAG_SM_100 * recent


def _elsewhere(data: Region, origin: Origin) -> list[Container]:
    """Libraries hand such fatbins to the driver themselves, by rules that no file records."""
    sizes = [len(found.stored) for found in fatbin.search(data)]
    count = "1 CUDA fatbin lies" if len(sizes) == 1 else f"{len(sizes)} CUDA fatbins lie"
    reason = f"{count} outside the fatbin sections ({sum(sizes)} bytes)"
    return [Container.unsupported("fatbin", origin, reason)] if sizes else []


def _containers(data: Region, section: str, source: Source) -> Iterator[Container]:
    scope = object()
    for stored, entries in fatbin.parse_all(data):
        group = object()
        images = tuple(
            _image(entry, source.origin.at(section, entry.stored.start - data.start), source, group)
            for entry in entries
        )
        origin = source.origin.at(section, stored.start - data.start)
        yield Container("fatbin", fatbin.VERSION, origin, images, scope, stored)


def _image(entry: fatbin.Entry, origin: Origin, source: Source, group: object) -> Image:
    header = entry.header
    fields = _fields(header)
    if origin.section == _RELOCATABLE or header.kind == fatbin.KIND_LTO:
        fields["before_link"] = True
    return Image(
        _payload(entry, origin),
        header.processor,
        compile_options="" if "attributes" in fields else decode_name(header.options[:-1]),
        kind=Kind.CUDA,
        origin=origin,
        index=next(source.numbers),
        group=group,
        fields=fields,
        sources=source.paths,
        triple=TRIPLE,
    )


def _payload(entry: fatbin.Entry, origin: Origin) -> Payload:
    header, stored = entry
    stated = _stated_code(header)
    if header.is_opaque or not header.compression:
        return Payload(stored, None, origin, stated_code=stated)
    exact = header.kind != fatbin.KIND_PTX
    is_frame = exact and header.compression == "zstd"
    packing = None if is_frame else Packing(partial(fatbin.unpack, entry), exact=exact)
    return Payload(stored, header.compression, origin, header.unpacked_size, packing, stated)


def _stated_code(header: fatbin.Header) -> str | None:
    is_known = header.kind == fatbin.KIND_LTO or not header.is_opaque
    return CODES.get(header.kind) if is_known else None


def _fields(header: fatbin.Header) -> dict[str, Any]:
    opaque = header.is_opaque
    fields: dict[str, Any] = {"code_version": list(header.code_version)}
    if stated := _stated_code(header):
        fields["code"] = stated
    else:
        fields["entry_kind"] = header.kind
    flags = header.flags & ~(_IN_TARGET if opaque else _IN_TARGET | _IN_PAYLOAD)
    if flags != usual_flags(header.kind, header.sm):
        fields["entry_flags"] = flags
    if header.identifier:
        fields["identifier"] = decode_name(header.identifier)
    if header.options and header.kind not in (fatbin.KIND_PTX, fatbin.KIND_LTO):
        fields["attributes"] = header.options.hex()
    if opaque:
        fields |= {"key": header.key, "unpacked_size": header.unpacked_size}
    elif header.compression == "lz4":
        fields["lz4"] = True
    return fields
