"""Offload binaries: as files of their own, and in the sections of host files."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from ....formats.base import limits
from ....formats.base.errors import within
from ....formats.base.region import Region
from ....formats.code import kinds
from ....formats.offload import offload_binary as codec
from ....formats.sycl.syclbin import MAGIC as SYCLBIN_MAGIC
from ...model.details import Description
from ...model.file import Container, Host, HostSection
from ...model.image import Image, Origin
from ...model.payload import Payload
from ...targets.vendors import parse_target
from ..format import Source
from .details import OffloadEntry


def read_file(source: Source) -> list[Container]:
    """Return the binaries of a file, SYCLBINs among them."""
    return containers_of(source.data, source, linked=None)


def read_host(host: Host, source: Source) -> list[Container]:
    """Return the binaries in the `.llvm.offloading` sections."""
    containers = []
    for section, row, offset in parts_of(host):
        inner = source._replace(origin=source.origin.at(section.name, offset))
        with within(f"section {section.name}"):
            containers += containers_of(row, inner, linked=section.loaded)
    return containers


def parts_of(host: Host) -> Iterator[tuple[HostSection, Region, int]]:
    """Yield each row of binaries with its section and offset, passing over bare SYCL images."""
    from ..sycl.read import upstream_payloads

    sections = [section for section in host.sections if section.name.startswith(codec.SECTION)]
    loaded = any(section.loaded for section in sections)
    bare = upstream_payloads(host.elf) if host.elf and loaded else []
    places = sorted((one.start, len(one)) for one in bare)
    for section in sections:
        data, offset = section.data, 0
        first, last = (bisect_left(places, (data.start + n, 0)) for n in (0, len(data)))
        for start, size in ((at - data.start, size) for at, size in places[first:last]):
            if offset <= start < len(data):
                yield section, data.slice(offset, start - offset, "section"), offset
                offset = start + size
        yield section, data.slice(offset, len(data) - offset, "section"), offset


def containers_of(data: Region, source: Source, linked: bool | None) -> list[Container]:
    """Return the binaries of a row, which lies at `source.origin`.

    `linked` is None for a file of its own, which does not say whether the device link has run.
    """
    containers, allowance = [], limits.sharing(len(data), "its images' metadata")
    for binary in codec.parse(data):
        if _is_syclbin(binary):
            from ..syclbin import read as syclbin

            containers.append(
                syclbin.container_of(binary, source, lambda r: _origin(r, data, source))
            )
            continue
        notes = [e for e in binary.entries if binary.version > 1 and e.flags & codec.OIF_METADATA]
        metadata = [entry.strings for entry in notes]
        allowance.spend(len(str(metadata)) * len(binary.entries))
        group = object()
        images = tuple(
            _image(entry, _origin(entry.image, data, source), source, group, linked, metadata)
            for entry in binary.entries
            if not (notes and entry.flags & codec.OIF_METADATA)
        )
        origin = _origin(binary.stored, data, source)
        containers.append(
            Container("offload binary", binary.version, origin, images, stored=binary.stored)
        )
    return containers


def _origin(part: Region, data: Region, source: Source) -> Origin:
    origin = source.origin
    return origin.at(origin.section, (origin.offset or 0) + part.start - data.start)


def _is_syclbin(binary: codec.Binary) -> bool:
    """Return whether a binary holds a SYCLBIN. Upstream gives the same image kind to SPIR-V."""
    first = binary.entries[0]
    if first.image.head(len(SYCLBIN_MAGIC)) == SYCLBIN_MAGIC:
        return True
    return first.image_kind == codec.IMG_SYCLBIN and (
        "role" in first.strings or not (first.strings.get("triple") or kinds.is_module(first.image))
    )


def _image(
    entry: codec.Entry,
    origin: Origin,
    source: Source,
    group: object,
    linked: bool | None,
    metadata: Sequence[dict[str, str]],
) -> Image:
    strings = entry.strings
    triple, arch = strings.get("triple", ""), strings.get("arch", "")
    payload = Payload(entry.image, None, origin)
    details = OffloadEntry(entry.image_kind, entry.flags, strings, metadata)
    before_link = entry.image_kind == codec.IMG_BITCODE if linked is None else not linked
    return Image(
        payload,
        arch if parse_target(arch).processor else triple,
        compile_options=strings.get("compile-opts", ""),
        link_options=strings.get("link-opts", ""),
        kind=codec.KIND_NAMES.get(entry.offload_kind, str(entry.offload_kind)),
        origin=origin,
        index=next(source.numbers),
        group=group,
        description=Description(payload, details, before_link),
        sources=source.paths,
        triple=triple,
    )
