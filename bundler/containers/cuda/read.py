"""CUDA fatbins: files of their own, and the sections that nvcc and clang put them in."""

from collections.abc import Iterator
from functools import partial

from ....formats.base.errors import within
from ....formats.base.region import Region, decode_name
from ....formats.code import kinds
from ....formats.offload import cuda_fatbin as fatbin
from ...model.details import Description
from ...model.file import Container, Host
from ...model.image import Image, Origin
from ...model.payload import Packing, Payload
from ...targets.target import Kind
from ..format import Source
from ..rows import DEVICE_SECTIONS
from .details import FatbinEntry, usual_flags

_CODES = {fatbin.KIND_PTX: "ptx", fatbin.KIND_CUBIN: "cubin", fatbin.KIND_LTO: "lto"}
_LINKED, _RELOCATABLE = ".nv_fatbin", "__nv_relfatbin"
_NO_DATA = (".text", ".eh_frame", ".rela", ".dyn", ".gcc_except_table")
_IN_TARGET = sum(fatbin.SUFFIX_FLAGS.values())
_IN_PAYLOAD = sum(fatbin.COMPRESSION_FLAGS.values())


def read_file(source: Source) -> list[Container]:
    """Return the fatbins of a file."""
    return list(_containers(source.data, "", source))


def read_host(host: Host, source: Source) -> list[Container]:
    """Return the fatbins in their two sections, and a mark for any among other data."""
    containers: list[Container] = []
    for name, data, loaded in host.sections:
        if name in (_LINKED, _RELOCATABLE):
            with within(f"section {name}"):
                containers += _containers(data, name, source)
        elif loaded and not name.startswith(DEVICE_SECTIONS + _NO_DATA):
            containers += _elsewhere(data, source.origin.at(name))
    return containers


def _elsewhere(data: Region, origin: Origin) -> list[Container]:
    """Return a mark for the fatbins in a section of other data.

    Libraries hand such fatbins to the driver themselves, by rules that no file records.
    """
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
    details = _details(header)
    payload = _payload(entry, origin, details.code)
    before_link = origin.section == _RELOCATABLE or header.kind == fatbin.KIND_LTO
    return Image(
        payload,
        header.processor,
        compile_options="" if details.attributes else decode_name(header.options[:-1]),
        kind=Kind.CUDA,
        origin=origin,
        index=next(source.numbers),
        group=group,
        description=Description(payload, details, before_link),
        sources=source.paths,
        triple=kinds.TRIPLES["nvptx64"],
    )


def _payload(entry: fatbin.Entry, origin: Origin, stated: str | None) -> Payload:
    header, stored = entry
    if header.is_opaque or not header.compression:
        return Payload(stored, None, origin, stated_code=stated)
    exact = header.kind != fatbin.KIND_PTX
    is_frame = exact and header.compression == "zstd"
    packing = None if is_frame else Packing(partial(fatbin.unpack, entry), exact=exact)
    return Payload(stored, header.compression, origin, header.unpacked_size, packing, stated)


def _details(header: fatbin.Header) -> FatbinEntry:
    opaque = header.is_opaque
    code = _CODES.get(header.kind) if header.kind == fatbin.KIND_LTO or not opaque else None
    flags = header.flags & ~(_IN_TARGET if opaque else _IN_TARGET | _IN_PAYLOAD)
    has_attributes = header.options and header.kind not in (fatbin.KIND_PTX, fatbin.KIND_LTO)
    return FatbinEntry(
        header.code_version,
        code,
        None if code else header.kind,
        None if flags == usual_flags(header.kind, header.sm) else flags,
        decode_name(header.identifier) if header.identifier else None,
        header.options.hex() if has_attributes else None,
        header.key if opaque else None,
        header.unpacked_size if opaque else None,
        not opaque and header.compression == "lz4",
    )
