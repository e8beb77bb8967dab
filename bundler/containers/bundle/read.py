"""Clang's offload bundles: files of their own, and `.hip_fatbin` sections."""

from ....formats.base.errors import FormatError, within
from ....formats.code import kinds
from ....formats.offload import bundle_id, kpack
from ...model.details import Description
from ...model.file import Container, Host
from ...model.image import Image, Origin
from ...model.payload import Payload
from ...targets import amd
from ...targets.vendors import parse_target
from ..format import Source
from . import bundles
from .details import BundleEntry

_SECTION, _RECORDS = ".hip_fatbin", ".hipFatBinSegment"


def read_file(source: Source) -> list[Container] | None:
    """Return the bundles of a file, or None if it only starts like a text bundle."""
    found = list(bundles.read(source.data))
    origins = [source.origin.at("", one.stored.start - source.data.start) for one in found]
    origins = origins if len(found) > 1 else [source.origin]
    return [_container(*pair, source) for pair in zip(found, origins, strict=False)] or None


def read_host(host: Host, source: Source) -> list[Container]:
    """Return the bundles in `.hip_fatbin`, or a mark for HIP code that is registered but absent."""
    records = host.named(_RECORDS)
    if any(kpack.units_of(section.data) for section in records):
        return []  # what is left of the section after a split is no bundle
    containers = []
    for name, data, _ in host.named(_SECTION):
        with within(f"section {name}"):
            for one in bundles.in_a_row(data):
                origin = source.origin.at(name, one.stored.start - data.start)
                containers.append(_container(one, origin, source))
    # In a relocatable object, the record waits for the bundle of the device link.
    if records and not containers and host.is_linked:
        reason = f"it registers HIP device code that is not in {_SECTION}"
        return [Container.unsupported("bundle", source.origin.at(_RECORDS), reason)]
    return containers


def _container(found: bundles.Bundle, origin: Origin, source: Source) -> Container:
    ids = [bundle_id.parse(entry.id) for entry in found.entries]
    host = next((one.text for one in ids if one.is_host), None)
    version = found.header and found.header.version
    images, group = [], object()
    for entry, one in zip(found.entries, ids, strict=True):
        if one.is_host:
            continue
        place = (
            origin if version else origin.at(origin.section, (origin.offset or 0) + entry.offset)
        )
        payload = found.payload(entry, place)
        details = BundleEntry(one.text, host, version)
        description = _description(one, payload, details, registered=bool(origin.section))
        images.append(image_of(one, description, place, source, group))
    name = "compressed bundle" if version else "bundle"
    return Container(name, version, origin, tuple(images), stored=found.stored, record=found)


def _description(
    entry: bundle_id.EntryId, payload: Payload, details: BundleEntry, registered: bool
) -> Description:
    """Return what is known of an entry's code, looking at it only where that is cheap.

    A look costs a page of each image, or a pass over a compressed stream.
    """
    if not (registered or payload.compression):
        is_ir = kinds.identify(payload.head(kinds.HEAD_SIZE)) in (kinds.BITCODE, kinds.IR_TEXT)
        return Description(payload, details, before_link=is_ir)
    # The runtime loads nothing but code objects for AMD's processors.
    if parse_target(entry.processor).family == amd.FAMILY and (registered or entry.kind == "hipv4"):
        return Description(payload.stating("amdgpu"), details._replace(code="amdgpu"))
    return Description(payload, details)


def image_of(
    entry: bundle_id.EntryId,
    description: Description,
    origin: Origin,
    source: Source,
    group: object,
) -> Image:
    """Return the image of one entry, numbered as the next of `source`."""
    if not (entry.kind and entry.triple):
        raise FormatError(f"bundle entry {entry.text!r} names no offload kind and target")
    return Image(
        description.payload,
        entry.target_id or entry.triple,
        kind=entry.runtime,
        origin=origin,
        index=next(source.numbers),
        group=group,
        description=description,
        sources=source.paths,
        triple=entry.triple,
    )
