"""Removing other GPUs' members from Intel's multi-device images, which are `ar` archives."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from ...formats.base.errors import within
from ...formats.base.pieces import Piece, chunks_of
from ...formats.base.region import Region
from ...formats.code import kinds
from ..containers.rows import BARE_IMAGE, format_of
from ..containers.sycl.compression import DEFAULT_LEVEL
from ..model.builds import members
from ..model.compress import compress_all
from ..model.file import FatBinary, File
from ..model.image import Image
from ..model.notes import Note, stored_size
from ..model.payload import Payload
from ..resolving.loaded import may_try_member
from ..system.spool import spooled_each
from ..targets import intel
from ..targets.device import Device
from . import fixed

_NO_MEMBER = "multi-device images with no member for these devices, and no IR"
_NOT_REWRITTEN = "multi-device images in an offload binary or SYCLBIN, or with a .prop or .sym file"


def trimmed(
    fat: FatBinary, kept: Collection[Image], devices: Sequence[Device], notes: list[str]
) -> dict[int, Image]:
    """Return, by index, those of the `kept` images that lose members, each as it is afterwards."""
    gpus = [device for device in devices if intel.GPU_FAMILY in device.targets or _is_gpu(device)]
    images: list[list[Image]] = []  # those that share a payload go on sharing one

    def contents() -> Iterator[Iterator[bytes | memoryview]]:
        for file in fat.root.leaves():
            unserved: list[Image] = []
            whole: list[Image] = []
            for own, may_change in _archives(file, kept):
                with within(own[0].origin):
                    pieces = _without_others(own[0], gpus, unserved)
                if pieces and not may_change:
                    whole.append(own[0])
                elif pieces:
                    images.append(own)
                    yield chain.from_iterable(map(chunks_of, pieces))
            for why, left in ((_NO_MEMBER, unserved), (_NOT_REWRITTEN, whole)):
                if left:
                    notes.append(Note.left(why, stored_size(left)).at(file.origin))

    if not gpus:
        return {}
    codes = spooled_each(contents())
    plain = [Payload(code, origin=own[0].origin) for own, code in zip(images, codes, strict=True)]
    to_pack = [new for own, new in zip(images, plain, strict=True) if own[0].payload.compression]
    packed = dict(zip(to_pack, compress_all(to_pack, DEFAULT_LEVEL), strict=True))
    return {
        image.index: replace(image, payload=payload)
        for own, new in zip(images, plain, strict=True)
        # Members are much alike, so a vendor's higher level can outweigh those that go.
        if (payload := packed.get(new, new)).stored_size < own[0].payload.stored_size
        for image in own
    }


def _is_gpu(device: Device) -> bool:
    return device.processor.startswith(intel.GPU_PREFIX)


def _archives(file: File, kept: Collection[Image]) -> list[tuple[list[Image], bool]]:
    """Return a file's multi-device images by payload, each group with whether it may change."""
    found: dict[tuple[Hashable, bool], list[Image]] = {}
    for container in file.containers:
        row = format_of(container)
        if fixed.why_fixed(container):
            continue
        for image in container.images:
            # With a .prop or .sym file, it is one row of a table, and an input of a link.
            has_sidecars = bool(image.properties) or image.symbols is not None
            may_change = row.records_payloads or (row is BARE_IMAGE and not has_sidecars)
            is_archive = (
                image in kept
                and image.parsed_target.family == intel.GPU_FAMILY
                and image.code_type is kinds.INTEL_GPUS
            )
            if is_archive and members(image):
                payload = image.origin, image.payload.stored_size
                found.setdefault((payload, may_change), []).append(image)
    return [(own, may_change) for (_, may_change), own in found.items()]


def _without_others(
    image: Image, gpus: Sequence[Device], unserved: list[Image]
) -> list[Piece] | None:
    """Return the archive with the members that the GPUs need, or None if it stays as it is."""
    from ...formats.code import intel_gpu

    code = image.payload.region()
    names, binaries = intel_gpu.member_names(code), intel_gpu.binaries(code)
    staying = {
        position
        for position, (name, build) in enumerate(zip(names, members(image), strict=False))
        if any(may_try_member(name, build, gpu) for gpu in gpus)
    }
    if not (staying or intel_gpu.has_ir(code)):
        unserved.append(image)
        return None
    if len(staying) < len(names):
        staying |= _showing_the_rest(binaries, staying)
    return intel_gpu.with_members(code, staying) if len(staying) < len(names) else None


def _showing_the_rest(binaries: Sequence[Region], staying: Collection[int]) -> set[int]:
    """Return the smallest further members by which the image still shows all that it showed.

    `check` learns its kernels and its undefined symbols from the native members, so it needs one.
    """
    from ...formats.code import intel_gpu

    facts = [
        {("native", "")}
        | {("kernel", name) for name in intel_gpu.kernels(binary)}
        | {("undefined", name) for name in intel_gpu.undefined(binary)}
        for binary in binaries
    ]
    shown = {fact for position in staying for fact in facts[position]}
    further = set()
    for position in sorted(range(len(binaries)), key=lambda position: len(binaries[position])):
        if not facts[position] <= shown:
            shown |= facts[position]
            further.add(position)
    return further
