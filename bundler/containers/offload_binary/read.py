"""Offload binaries: as files of their own, and in the sections of host files."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ....formats.base import limits
from ....formats.base.errors import UnsupportedError, within
from ....formats.base.region import Region
from ....formats.code import kinds
from ....formats.offload import offload_binary as codec
from ....formats.sycl.syclbin import MAGIC as SYCLBIN_MAGIC
from ...model.details import Description
from ...model.file import Container, Host, HostSection
from ...model.image import Image, LazyNames, Origin
from ...model.payload import Payload
from ...targets.target import Kind
from ...targets.vendors import parse_target
from ..format import Source
from .details import OffloadEntry

MAX_NESTING = 4  # LLVM nests once


def read_file(source: Source) -> list[Container]:
    """Return the binaries of a file, SYCLBINs among them."""
    return containers_of(source.data, source, linked=None)


def read_host(host: Host, source: Source) -> list[Container]:
    """Return the binaries in the `.llvm.offloading` and `.sycl_fatbin` sections."""
    containers = []
    for section, row, offset in parts_of(host):
        inner = source._replace(origin=source.origin.at(section.name, offset))
        with within(f"section {section.name}"):
            containers += containers_of(row, inner, linked=section.loaded)
    return containers


def parts_of(host: Host) -> Iterator[tuple[HostSection, Region, int]]:
    """Yield each row of binaries with its section and offset, passing over bare SYCL images."""
    from ..sycl.read import upstream_payloads

    names = (codec.SECTION, codec.SYCL_SECTION)
    sections = [section for section in host.sections if section.name.startswith(names)]
    loaded = any(section.loaded for section in sections)
    bare = upstream_payloads(host) if loaded else []
    places = sorted((one.start, len(one)) for one in bare)
    for section in sections:
        data, offset = section.data, 0
        first, last = (bisect_left(places, (data.start + n, 0)) for n in (0, len(data)))
        for start, size in ((at - data.start, size) for at, size in places[first:last]):
            if offset <= start < len(data):
                yield section, data.slice(offset, start - offset, "section"), offset
                offset = start + size
        yield section, data.slice(offset, len(data) - offset, "section"), offset


def containers_of(
    data: Region, source: Source, linked: bool | None, depth: int = 1
) -> list[Container]:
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
        images: list[Image] = []
        group, room = object(), len(binary.stored)
        for entry in binary.entries:
            if not (notes and entry.flags & codec.OIF_METADATA):
                inner = source._replace(origin=_origin(entry.image, data, source))
                if (unwrapped := _unwrapped(entry, inner, group, linked, depth)) is None:
                    images.append(_image(entry, inner, group, linked, metadata))
                    continue
                if (room := room - len(entry.image)) < 0:  # the work would multiply at each level
                    raise UnsupportedError("the containers inside an offload binary overlap")
                images += unwrapped
        origin = _origin(binary.stored, data, source)
        containers.append(
            Container("offload binary", binary.version, origin, tuple(images), stored=binary.stored)
        )
    return containers


def _unwrapped(
    entry: codec.Entry, source: Source, group: object, linked: bool | None, depth: int
) -> list[Image] | None:
    """Return the images inside an entry that is itself a container; None for one that is code."""
    if entry.image.head(len(codec.MAGIC)) == codec.MAGIC:
        if depth >= MAX_NESTING:
            raise UnsupportedError(f"offload binaries are nested more than {MAX_NESTING} deep")
        from ..shared.wrapping import OFFLOAD_BINARY

        with within("the binary inside"):
            found = containers_of(entry.image, source, linked, depth + 1)
        return [
            replace(
                i, group=group, description=Description(i.payload, OFFLOAD_BINARY, i.before_link)
            )
            for container in found
            for i in container.images
        ]
    triple = entry.strings.get("triple", "")
    if triple.startswith("spir") and codec.KIND_NAMES.get(entry.offload_kind) == Kind.OPENMP:
        from ....formats.offload import intel_openmp
        from ..openmp import intel

        if intel_openmp.is_container(entry.image):
            return intel.images_of(entry.image, source, group, triple)
    return None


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
    source: Source,
    group: object,
    linked: bool | None,
    metadata: Sequence[dict[str, str]],
) -> Image:
    strings, origin = entry.strings, source.origin
    triple, arch = strings.get("triple", ""), strings.get("arch", "")
    payload = Payload(entry.image, None, origin)
    details = OffloadEntry(entry.image_kind, entry.flags, strings, metadata)
    before_link = entry.image_kind == codec.IMG_BITCODE if linked is None else not linked
    listed = strings.get("symbols", "")
    return Image(
        payload,
        arch if parse_target(arch).processor else triple,
        LazyNames(partial(codec.symbols, listed), origin)
        if codec.is_symbol_table(listed)
        else None,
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
