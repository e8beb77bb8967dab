"""Offload binaries: as files of their own, and in the sections of host files."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

from ....formats.base import limits
from ....formats.base.errors import UsageError, within
from ....formats.base.pieces import Piece
from ....formats.base.region import Region
from ....formats.code import kinds
from ....formats.offload import offload_binary as codec
from ....formats.sycl.syclbin import MAGIC as SYCLBIN_MAGIC
from ...model import Container, Host, HostSection, Image, Origin
from ...model.payload import Payload
from ...targets.target import Kind
from ...targets.vendors import parse_target
from .. import Settings, Source
from ..shared import conversion

_NAME, _FIELD = "an offload binary", "offload_binary"
_FIELD_TYPES = {"image_kind": int, "flags": int, "strings": dict, "metadata": list}
_IMAGE_KINDS = {"bitcode": codec.IMG_BITCODE, "ptx": codec.IMG_PTX, "elf": codec.IMG_OBJECT}


def read_file(source: Source) -> list[Container]:
    return containers_of(source.data, source, linked=None)


def read_host(host: Host, source: Source) -> list[Container]:
    containers = []
    for section, row, offset in parts_of(host):
        inner = source._replace(origin=source.origin.at(section.name, offset))
        with within(f"section {section.name}"):
            containers += containers_of(row, inner, linked=section.loaded)
    return containers


def parts_of(host: Host) -> Iterator[tuple[HostSection, Region, int]]:
    """Each row of binaries and its offset: the sections, less the images of SYCL descriptors."""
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
    """`source.origin` is that of `data`. A file of its own does not say whether it is `linked`."""
    containers, allowance = [], limits.sharing(len(data), "its images' metadata")
    for binary in codec.parse(data):
        if _is_syclbin(binary):
            from ..syclbin import read as syclbin

            containers.append(syclbin.read(binary, source, lambda r: _origin(r, data, source)))
            continue
        notes = [e for e in binary.entries if binary.version > 1 and e.flags & codec.OIF_METADATA]
        more = {"metadata": [entry.strings for entry in notes]} if notes else {}
        allowance.spend(len(str(more)) * len(binary.entries))
        group = object()
        images = tuple(
            _image(entry, _origin(entry.image, data, source), source, group, linked, more)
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
    """Upstream gives the same image kind to SPIR-V."""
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
    more: dict[str, Any],
) -> Image:
    strings = entry.strings
    triple, arch = strings.get("triple", ""), strings.get("arch", "")
    own = {"image_kind": entry.image_kind, "flags": entry.flags, "strings": strings, **more}
    before_link = entry.image_kind == codec.IMG_BITCODE if linked is None else not linked
    return Image(
        Payload(entry.image, None, origin),
        arch if parse_target(arch).processor else triple,
        compile_options=strings.get("compile-opts", ""),
        link_options=strings.get("link-opts", ""),
        kind=codec.KIND_NAMES.get(entry.offload_kind, str(entry.offload_kind)),
        origin=origin,
        index=next(source.numbers),
        group=group,
        fields={_FIELD: own, "before_link": True} if before_link else {_FIELD: own},
        sources=source.paths,
        triple=triple,
    )


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    conversion.refuse_compression(settings, _NAME)
    return [piece for image in images for piece in _binary(image)]


def _binary(image: Image) -> list[Piece]:
    own = conversion.own_fields(image, _FIELD, _FIELD_TYPES)
    lost = {
        "property sets; choose --format sycl or syclbin": image.properties,
        "a list of symbols that differs from the code's": conversion.has_own_symbols(image),
        "the metadata entries of version 2, as it is written in version 1": own.get("metadata"),
    }
    conversion.refuse(image, _NAME, lost)
    image_kind, flags = own.get("image_kind"), own.get("flags", 0)
    if image_kind is None:
        image_kind = _image_kind(image)
    strings = _strings(image, own.get("strings"))
    if image_kind >> 16 or flags >> 32 or not all(isinstance(v, str) for v in strings.values()):
        raise UsageError(f"{image.origin}: its field {_FIELD} is malformed")
    with within(image.origin):
        return codec.build(
            [image.payload.unpacked()], image_kind, _offload_kind(image), strings, flags
        )


def _image_kind(image: Image) -> int:
    """SPIR-V gets none, as from LLVM 22: Intel's tools would take its number for SYCLBIN."""
    is_cubin = image.code == "elf" and image.code_type.target == kinds.CUBIN.target
    return codec.IMG_CUBIN if is_cubin else _IMAGE_KINDS.get(image.code, codec.IMG_NONE)


def _offload_kind(image: Image) -> int:
    guessed = image.kind == Kind.SYCL and image.target_is_inferred
    kind = image.parsed_target.usual_kind if guessed else image.kind
    if kind in codec.OFFLOAD_KINDS:
        return codec.OFFLOAD_KINDS[kind]
    if kind.isascii() and kind.isdigit() and len(kind) <= 5 and not int(kind) >> 16:
        return int(kind)
    raise UsageError(f"{_NAME} cannot hold an image of kind {kind}")


def _strings(image: Image, recorded: dict[str, Any] | None) -> dict[str, str]:
    """The image's own attributes win over the recorded strings, which keep their order."""
    strings = {"arch": "generic"} if recorded is None else dict(recorded)
    if image.parsed_target.processor:
        strings["arch"] = image.target
    elif parse_target(str(strings.get("arch"))).processor:
        strings["arch"] = "generic"
    if image.target != strings.get("triple"):
        strings["triple"] = conversion.triple_of(image.target, image.triple).rstrip("-")
    for key, value in (("compile-opts", image.compile_options), ("link-opts", image.link_options)):
        if value or key in strings:
            strings[key] = value
    return strings
