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
from .details import FatbinEntry, usual_flags

_CODES = {fatbin.KIND_PTX: "ptx", fatbin.KIND_CUBIN: "cubin", fatbin.KIND_LTO: "lto"}
_LINKED, _RELOCATABLE = ".nv_fatbin", "__nv_relfatbin"
_IN_TARGET = sum(fatbin.SUFFIX_FLAGS.values())
_IN_PAYLOAD = sum(fatbin.COMPRESSION_FLAGS.values())


def read_file(source: Source) -> list[Container]:
    """Return the fatbins of a file."""
    return list(_containers(source.data, "", source))


def read_host(host: Host, source: Source) -> list[Container]:
    """Return the fatbins in their two sections."""
    containers: list[Container] = []
    for name, data, _ in host.named(_LINKED, _RELOCATABLE):
        with within(f"section {name}"):
            containers += _containers(data, name, source)
    return containers


def _containers(data: Region, section: str, source: Source) -> Iterator[Container]:
    scope = object()
    for found in fatbin.parse_all(data):
        origin = source.origin.at(section, found.stored.start - data.start)
        yield container_of(found, origin, source, scope)


def container_of(
    found: fatbin.Fatbin,
    origin: Origin,
    source: Source,
    scope: object,
    loaded_by_host: bool = False,
) -> Container:
    """Return a fatbin that lies at `origin`, with its images numbered as the next of `source`."""
    group, base = object(), found.stored.start - (origin.offset or 0)
    images = tuple(
        _image(e, origin.at(origin.section, e.stored.start - base), source, group, loaded_by_host)
        for e in found.entries
    )
    return Container("fatbin", fatbin.VERSION, origin, images, scope, found.stored)


def _image(
    entry: fatbin.Entry, origin: Origin, source: Source, group: object, loaded_by_host: bool
) -> Image:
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
        loaded_by_host=loaded_by_host,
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
