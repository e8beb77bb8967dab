"""The form in which each SYCL payload is stored: plain or compressed, alone or shared."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from ....formats.base.errors import UnsupportedError, UsageError
from ....formats.base.pieces import Piece
from ....formats.elf.file import ElfFile
from ...model.changes import Changes
from ...model.compress import compress_all
from ...model.file import Container
from ...model.image import Image
from ...model.payload import Payload
from . import compression as sycl_compression
from .compression import COMPRESS_FROM, DEFAULT_LEVEL, Reason, breaks_when_compressed
from .read import descriptor_of


class Form(NamedTuple):
    """A payload, and whether it is stored compressed. Images with equal forms share their bytes."""

    payload: Payload
    packed: bool

    @property
    def piece(self) -> Piece:
        """The bytes to store."""
        return self.payload.stored if self.packed else self.payload.unpacked()


def stored_forms(
    file: ElfFile, containers: Sequence[Container], changes: Changes, notes: list[str]
) -> dict[Image, Form]:
    """Return the form of each kept image. `notes` gains why some stay plain."""
    results = {i: r for c in containers for i in c.images if (r := changes.result(i))}
    sources = _merged(
        {image: result.payload for image, result in results.items()},
        by_content=bool(changes.compress) and not changes.pin,
    )
    wanted, spared = {}, Counter[Reason]()
    for image, result in results.items():
        wanted[image] = image.payload.is_zstd_frame and changes.compress is not False
        if changes.compress and not wanted[image] and result.payload.size >= COMPRESS_FROM:
            if reason := _why_plain(result, changes):
                spared[reason] += 1
            wanted[image] = not reason
        elif wanted[image] and result.properties is not image.properties:
            had_variable = breaks_when_compressed(image.properties)
            wanted[image] = had_variable or not breaks_when_compressed(result.properties)
    if any(wanted[image] and not image.payload.is_zstd_frame for image in results):
        _require_decompressor(file, containers, changes)
    notes += sycl_compression.notes_on(spared)
    pending = [
        source
        for source in dict.fromkeys(sources[image] for image in results if wanted[image])
        if not source.is_zstd_frame or (changes.compress and changes.level is not None)
    ]
    level = DEFAULT_LEVEL if changes.level is None else changes.level
    smaller = {
        source: packed
        for source, packed in zip(pending, compress_all(pending, level), strict=True)
        if packed.stored_size < (source.stored_size if source.is_zstd_frame else source.size)
    }
    forms = {}
    for image, source in sources.items():
        payload = smaller.get(source, source) if wanted[image] else source
        forms[image] = Form(payload, wanted[image] and payload.is_zstd_frame)
    return forms


def _why_plain(image: Image, changes: Changes) -> Reason | None:
    runtime = sycl_compression.Runtime(image.sycl_abi, changes.runtimes.get("dpcpp", ()))
    return sycl_compression.why_plain(image.target, image.properties, runtime)


def _require_decompressor(file: ElfFile, containers: Sequence[Container], changes: Changes) -> None:
    """Raise unless the file or the user shows that its runtime reads compressed images."""
    from ....formats.elf.dynamic import needed_libraries

    if any(descriptor_of(container).upstream for container in containers):
        raise UnsupportedError("upstream LLVM's SYCL descriptors cannot mark an image compressed")
    stated = changes.runtimes.get("dpcpp", ())
    libraries = [] if file.is_object else needed_libraries(file.data)
    sycl_compression.refuse_old_runtime(stated, libraries)
    if not stated and not any(
        image.payload.is_zstd_frame or image.sycl_abi == sycl_compression.ZSTD_ABI
        for container in containers
        for image in container.images
    ):
        raise UsageError(
            "does not show that its libsycl reads compressed images, as "
            f"{sycl_compression.CAPABLE_RELEASES} do; name the oldest that it will run with, "
            "as in --runtime dpcpp=2025.3"
        )


def _merged(payloads: Mapping[Image, Payload], by_content: bool) -> dict[Image, Payload]:
    """Return the payloads with one object for all that lie in one place, or have equal bytes."""
    sizes = Counter(payload.stored_size for payload in payloads.values())
    first: dict[Hashable, Payload] = {}
    merged = {}
    for image, payload in payloads.items():
        key: Hashable = payload
        if by_content and sizes[payload.stored_size] > 1 and not payload.packing:
            digest = sha256()
            for chunk in payload.stored.chunks():
                digest.update(chunk)
            key = payload.compression, digest.digest()
        elif payload is image.payload:
            key = payload.compression, image.origin, payload.stored_size
        merged[image] = first.setdefault(key, payload)
    return merged
