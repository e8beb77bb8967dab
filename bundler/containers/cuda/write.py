"""Images into CUDA fatbins, laid out as NVIDIA's `fatbinary` does."""

import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from ....formats.base import lz4_block
from ....formats.base.errors import OffbinWarning, UsageError, within
from ....formats.base.lazy import cached_property
from ....formats.base.pieces import Piece
from ....formats.base.region import Region, encode_name
from ....formats.code import cubin, kinds, ptx
from ....formats.offload import cuda_fatbin as fatbin
from ....formats.offload import cuda_fatbin_writer as fatbin_writer
from ...model import identify
from ...model.image import Image
from ...model.payload import Packing, Payload
from ...targets import nvidia
from ...targets.target import Kind
from ..format import Settings
from ..sycl.details import SyclRecord
from .details import FatbinEntry, usual_flags

LEVEL = 10
_KINDS = {kinds.PTX: fatbin.KIND_PTX, kinds.CUBIN: fatbin.KIND_CUBIN, kinds.LTO: fatbin.KIND_LTO}


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    """Return one fatbin for each module of the images, in a row."""
    headers = {image: header_of(image) for image in images}
    entries = _stored(headers, settings)
    modules = _modules(images)
    if len(modules) > 1:
        _warn(f"the images make {len(modules)} fatbins in a row; cuModuleLoad reads only the first")
    return [
        p for module in modules for p in fatbin_writer.build([entries[image] for image in module])
    ]


def _warn(message: str) -> None:
    warnings.warn(message, OffbinWarning, stacklevel=2)


def _modules(images: Sequence[Image]) -> list[list[Image]]:
    """Return the images of each fatbin.

    The driver loads one entry of a fatbin, so only builds of the same kernels may share one.
    """
    modules: list[list[Image]] = []
    for group, run in groupby(images, lambda image: image.group):
        added = list(run)
        if group is None and len(_slots(added)) < len(added):
            _warn("several images are for the same processor; the driver loads only one of them")
        if modules and _are_alternatives(modules[-1], added):
            modules[-1] += added
        else:
            modules.append(added)
    return modules


def _slots(images: Sequence[Image]) -> set[tuple[str, str]]:
    return {(image.target, image.code) for image in images}


def _are_alternatives(first: Sequence[Image], second: Sequence[Image]) -> bool:
    if first[-1].origin.file == second[0].origin.file or _slots(first) & _slots(second):
        return False
    ours, theirs = ({name for image in one for name in image.kernels} for one in (first, second))
    return ours == theirs


def header_of(image: Image) -> fatbin.Header:
    """Return the header of an image's entry, as for code that is not compressed."""
    with within(image.origin):
        own = FatbinEntry.of(image)
        kind = _KINDS.get(image.code_type, 0) if own.entry_kind is None else own.entry_kind
        _check(image, kind)
    sm, suffix = _processor(image)
    whole = own.code_version is None
    data = image.payload.region() if whole else Region(image.payload.head(kinds.HEAD_SIZE))
    with within(image.origin):
        is_cubin = image.code_type is kinds.CUBIN
        if is_cubin and cubin.sm(data) != sm:
            raise UsageError(f"is a cubin for sm_{cubin.sm(data)}, not for {image.target}")
        flags = usual_flags(kind, sm) if own.entry_flags is None else own.entry_flags
        if kind in (fatbin.KIND_PTX, fatbin.KIND_LTO):
            options = encode_name(image.compile_options) + b"\0"
        elif whole and is_cubin and flags & fatbin.FLAG_SM_100:
            options = (attributes := cubin.compatibility(data)) and b"\0" + attributes
        else:
            options = bytes.fromhex(own.attributes or "")
        return fatbin.Header(
            kind,
            sm,
            own.code_version or _version(image, data),
            flags | fatbin.SUFFIX_FLAGS.get(suffix, 0),
            encode_name(own.identifier or ""),
            options,
            own.key or 0,
            own.unpacked_size or 0,
        )


def _check(image: Image, kind: int) -> None:
    if not kind:
        raise UsageError(f"a fatbin holds cubins and PTX, not this {image.code} code")
    if image.kind != Kind.CUDA and not image.target_is_inferred:
        raise UsageError(f"a fatbin cannot hold a {image.kind} image")
    takes_options = kind in (fatbin.KIND_PTX, fatbin.KIND_LTO)
    lost = {
        "property sets": image.properties,
        "link options": image.link_options,
        "compile options": image.compile_options and not takes_options,
        "manifest": SyclRecord.of(image).manifest,
    }
    for what, present in lost.items():
        if present:
            raise UsageError(f"a fatbin cannot hold this image's {what}")


def _processor(image: Image) -> tuple[int, str]:
    """Return the processor's number and suffix. Where the target is a triple, the code decides."""
    is_triple = image.parsed_target.family == nvidia.FAMILY and not image.parsed_target.processor
    for name in identify.processors(image) if is_triple else [image.target]:
        if parts := nvidia.number_and_suffix(name):
            return parts
    raise UsageError(f"{image.target} is no NVIDIA processor, such as sm_90").at(image.origin)


def _version(image: Image, data: Region) -> tuple[int, int]:
    """Return the version that the code itself shows."""
    if image.code_type is kinds.PTX:
        return ptx.version(data)
    if image.code_type is kinds.CUBIN:
        return cubin.version(data)
    raise UsageError(f"this {image.code} code does not show its version; give it a code_version")


def _stored(
    headers: dict[Image, fatbin.Header], settings: Settings
) -> dict[Image, tuple[fatbin.Header, Piece]]:
    """Return each entry's header and bytes. One that has its codec already stays as it is."""
    entries: dict[Image, tuple[fatbin.Header, Piece]] = {}
    pending: dict[Image, Payload] = {}
    codecs = _codecs([i for i, header in headers.items() if not header.is_opaque], settings)
    for image, header in headers.items():
        payload, codec = image.payload, codecs.get(image)
        if codec is None:
            entries[image] = header, payload.unpacked()
        elif payload.compression == codec and _is_entry(payload, header):
            deque(payload.chunks(), maxlen=0)  # damage must not be passed on
            entries[image] = header.stored_as(payload.compression, payload.size), payload.stored
        elif codec == "lz4":
            content = content_of(payload, header)
            entries[image] = header.stored_as("lz4", len(content)), _Lz4Block(content)
        else:
            pending[image] = content_of(payload, header)
    if pending:
        from ...model.compress import compress_all

        frames = compress_all(list(pending.values()), settings.level or LEVEL)
        for image, frame in zip(pending, frames, strict=True):
            entries[image] = headers[image].stored_as("zstd", frame.size), frame.stored
    return entries


def _codecs(images: Sequence[Image], settings: Settings) -> dict[Image, str]:
    """Return the codec of each image that is to be compressed. LZ4 entries stay LZ4."""
    if settings.compress is False:
        return {}
    came = {image: _came_as(image) for image in images}
    wanted = [
        i for i in images if settings.compress or i.payload.compression or i.wants_compression
    ]
    if not wanted:
        return {}
    from ..shared import runtimes  # it imports pyelftools

    best = runtimes.new_fatbin_compression(came, settings)
    codecs = {}
    for image in wanted:
        if "lz4" in (best, came[image]) and image.payload.size < lz4_block.MAX_SIZE:
            codecs[image] = "lz4"
        elif best == "zstd":
            codecs[image] = best
    return codecs


def _came_as(image: Image) -> str | None:
    """Return the codec that an image has, or had before it was extracted."""
    if image.payload.compression in fatbin.COMPRESSION_FLAGS:
        return image.payload.compression
    if FatbinEntry.of(image).lz4:
        return "lz4"
    return "zstd" if image.payload.compression or image.wants_compression else None


def _is_entry(payload: Payload, header: fatbin.Header) -> bool:
    """Return whether the stored bytes are what an entry holds: for PTX, with the NUL."""
    if payload.packing:
        return getattr(payload.packing.unpack, "func", None) is fatbin.unpack
    return header.kind != fatbin.KIND_PTX


def content_of(payload: Payload, header: fatbin.Header) -> Payload:
    """Return what goes to the compressor: the code, and for PTX a NUL after it."""
    if header.kind != fatbin.KIND_PTX:
        return payload
    packing = Packing(lambda: chain(payload.chunks(), [b"\0"]))
    return Payload(payload.stored, "terminated", payload.origin, len(payload) + 1, packing)


class _Lz4Block:
    """An LZ4 block that is made once to be measured and again to be written, to save memory."""

    lane = None

    def __init__(self, content: Payload) -> None:
        self._content = content

    @cached_property
    def size(self) -> int:
        """The size of the block."""
        return sum(map(len, self.chunks()))

    def __len__(self) -> int:
        return self.size

    def chunks(self) -> Iterator[bytes]:
        """Yield the block."""
        yield fatbin_writer.lz4_compress(self._content.read())
