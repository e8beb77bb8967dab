"""Clang's offload bundles: files of their own, and `.hip_fatbin` sections."""

from collections.abc import Sequence
from typing import Any

from ....formats.base.errors import FormatError, UsageError, within
from ....formats.base.pieces import Piece, total_size
from ....formats.code import kinds
from ....formats.elf import structs as elf
from ....formats.offload import bundle, bundle_id, compressed
from ....formats.offload.runtimes import FATBIN_RECORD
from ...model import Container, Host, Image, Origin
from ...model.payload import Payload
from ...targets.target import Kind
from .. import Settings, Source
from . import bundles

_SECTION, _RECORDS, _KPACK_SECTION = ".hip_fatbin", ".hipFatBinSegment", ".rocm_kpack_ref"
_KPACK_MAGIC = 0x4B504948
_CODE_OBJECT_V4 = 2  # as an ELF ABI version


def read_file(source: Source) -> list[Container] | None:
    found = list(bundles.read(source.data))
    origins = [source.origin.at("", one.stored.start - source.data.start) for one in found]
    origins = origins if len(found) > 1 else [source.origin]
    return [_container(*pair, source) for pair in zip(found, origins, strict=False)] or None


def read_host(host: Host, source: Source) -> list[Container]:
    containers = []
    for name, data, _ in host.named(_SECTION):
        with within(f"section {name}"):
            for one in bundles.in_a_row(data):
                origin = source.origin.at(name, one.stored.start - data.start)
                containers.append(_container(one, origin, source))
    return containers + _elsewhere(host, source, bool(containers))


def _elsewhere(host: Host, source: Source, has_bundles: bool) -> list[Container]:
    """Device code that the file registers, but does not hold in its place."""
    records = host.named(_RECORDS)
    packed = host.named(_KPACK_SECTION) or [
        section
        for section in records
        for offset in range(0, len(section.data) - FATBIN_RECORD.size + 1, FATBIN_RECORD.size)
        if FATBIN_RECORD.parse(section.data, offset).magic == _KPACK_MAGIC
    ]
    if packed:
        reason = "the device code is in ROCm .kpack files, which cannot be read"
        return [Container.unsupported("kpack", source.origin.at(packed[0].name), reason)]
    # In a relocatable object, the record waits for the bundle of the device link.
    if records and not has_bundles and host.elf and not host.elf.is_object:
        reason = f"it registers HIP device code that is not in {_SECTION}"
        return [Container.unsupported("bundle", source.origin.at(_RECORDS), reason)]
    return []


def _container(found: bundles.Bundle, origin: Origin, source: Source) -> Container:
    ids = [bundle_id.parse(entry.id) for entry in found.entries]
    shared: dict[str, Any] = {}
    if hosts := [one.text for one in ids if one.is_host]:
        shared["bundle_host"] = hosts[0]
    version = found.header and found.header.version
    if version:
        shared["bundle_version"] = version
    images, group = [], object()
    for entry, one in zip(found.entries, ids, strict=True):
        if one.is_host:
            continue
        place = (
            origin if version else origin.at(origin.section, (origin.offset or 0) + entry.offset)
        )
        payload = found.payload(entry, place)
        fields = {**shared, **_code_fields(one, payload, registered=bool(origin.section))}
        images.append(image_of(one, payload, place, source, group, fields))
    name = "compressed bundle" if version else "bundle"
    return Container(name, version, origin, tuple(images), stored=found.stored)


def _code_fields(entry: bundle_id.EntryId, payload: Payload, registered: bool) -> dict[str, Any]:
    """A look at the code costs a page of each image, or a pass over a compressed stream."""
    if registered or payload.compression:
        # The runtime loads nothing else for these processors.
        is_object = entry.processor.startswith("gfx") and (registered or entry.kind == "hipv4")
        return {"code": "amdgpu"} if is_object else {}
    is_ir = kinds.identify(payload.head(kinds.HEAD_SIZE)) in (kinds.BITCODE, kinds.IR_TEXT)
    return {"before_link": True} if is_ir else {}


def image_of(
    entry: bundle_id.EntryId,
    payload: Payload,
    origin: Origin,
    source: Source,
    group: object,
    fields: dict[str, Any],
) -> Image:
    if not (entry.kind and entry.triple):
        raise FormatError(f"bundle entry {entry.text!r} names no offload kind and target")
    return Image(
        payload,
        entry.target_id or entry.triple,
        kind=entry.runtime,
        origin=origin,
        index=next(source.numbers),
        group=group,
        fields={"bundle_id": entry.text, **fields},
        sources=source.paths,
        triple=entry.triple,
    )


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    """One bundle, with the empty host entry that the HIP runtime expects first."""
    for image in images:
        _check(image)
    ids = [_entry_id(image) for image in images]
    _check_together(images, ids)
    host = images[0].fields.get("bundle_host")
    if not (isinstance(host, str) and host.startswith("host-")):
        host = bundle_id.build("host", "x86_64-unknown-linux-gnu", "")  # as clang, on any host
    entries = [(one.text, image.payload.unpacked()) for one, image in zip(ids, images, strict=True)]
    is_hip = any(one.runtime == "hip" for one in ids)
    pieces = bundle.build([(host, b""), *entries], bundle.HIP_ALIGNMENT if is_hip else 1)
    was_compressed = any(i.payload.compression or i.fields.get("compress") for i in images)
    if not (was_compressed if settings.compress is None else settings.compress):
        return pieces
    from ...model.compress import compress_bundle

    # More runtimes read version 2. The margin is for content that does not shrink.
    needs_3 = not compressed.fits(2, total_size(pieces) * 101 // 100)
    version = 3 if needs_3 or any(i.fields.get("bundle_version") == 3 for i in images) else 2
    return compress_bundle(pieces, version, settings.level or compressed.DEFAULT_LEVEL)


def _check(image: Image) -> None:
    from ..shared import conversion

    if image.kind == Kind.CUDA and not image.target_is_inferred:
        raise UsageError(f"{image.origin}: a bundle cannot hold a cuda image; choose a --format")
    parts = {
        "property sets": image.properties,
        "options": image.compile_options or image.link_options,
        "a list of kernels that differs from the code's": conversion.has_own_symbols(image),
    }
    conversion.refuse(image, "a bundle", parts)


def _entry_id(image: Image) -> bundle_id.EntryId:
    """The ID that it came with, unless the image has been given another target since."""
    given = bundle_id.parse(str(image.fields.get("bundle_id", "")))
    if (given.runtime, given.target_id or given.triple) == (image.kind, image.target):
        return given
    kind, triple, processor = image.kind, image.target, ""
    target = image.parsed_target
    if target.processor:
        triple, processor = image.triple or target.triple, image.target
        if image.target_is_inferred or kind == Kind.CUDA:
            # Only OpenMP reads CUDA code from a bundle.
            kind = Kind.OPENMP if target.usual_kind == Kind.CUDA else target.usual_kind
    elif image.triple and not image.triple.startswith(image.target.partition("-")[0]):
        triple, processor = image.triple, image.target
    elif target.usual_kind != Kind.SYCL and not target.family.startswith("spir"):
        raise UsageError(f"{image.origin}: a bundle needs the image's processor; give --target")
    elif image.triple.startswith(f"{triple}-"):
        triple = image.triple
    if kind == "hip" and image.code == "elf":
        head = image.payload.head(elf.EHDR.size).ljust(elf.EHDR.size, b"\0")
        kind = "hipv4" if head[elf.EHDR.offsets["ei_abiversion"]] >= _CODE_OBJECT_V4 else kind
    return bundle_id.parse(bundle_id.build(kind, triple, processor))


def _check_together(images: Sequence[Image], ids: Sequence[bundle_id.EntryId]) -> None:
    """A runtime takes the first entry that fits, and would never reach the other."""
    seen: dict[object, Image] = {}
    for image, one in zip(images, ids, strict=True):
        key = (bundle_id.build(one.runtime, one.triple, one.processor), *sorted(one.features))
        if key in seen:
            raise UsageError(
                f"{image.origin}: a bundle holds one image for {image.target}, "
                f"and {seen[key].origin} is for it too"
            )
        seen[key] = image
    if pair := bundle_id.conflict(ids):
        raise UsageError(
            f"{images[ids.index(pair[1])].origin}: a bundle cannot hold both {pair[0].target_id} "
            f"and {pair[1].target_id}, since they do not name the same features"
        )
    first = images[0]
    for image in (image for image in images if image.group != first.group and first.kernels):
        if image.kernels and set(image.kernels).isdisjoint(first.kernels):
            raise UsageError(
                f"{image.origin}: has none of the kernels of {first.origin}, and a device loads "
                "one image of a bundle; give each source a bundle of its own"
            )
