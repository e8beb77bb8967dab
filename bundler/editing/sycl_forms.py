"""The form in which each SYCL payload is stored: plain or compressed, alone or shared."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from ...formats.elf.file import ElfFile
from ...formats.errors import UnsupportedError, UsageError
from ...formats.pieces import Piece
from ...formats.sycl.set_names import DEVICELIB_METADATA
from ..compress import compress_all
from ..containers.sycl_object import COMPRESS_FROM, DEFAULT_LEVEL
from ..model import Container, Image
from ..payload import Payload
from .changes import Changes

# The libsycl.so.8 of 2025.0.0 has no decompressor, so that name alone proves nothing.
ZSTD_FROM = (2025, 1)
_LINKS_ZSTD_FROM = (2025, 3)
_ZSTD_ABI = 9
_OLDEST_CAPABLE = 8


class Form(NamedTuple):
    """Images with equal forms share their bytes."""

    payload: Payload
    packed: bool

    @property
    def piece(self) -> Piece:
        return self.payload.stored if self.packed else self.payload.unpacked()


def stored_forms(
    file: ElfFile, containers: Sequence[Container], changes: Changes, notes: list[str]
) -> dict[Image, Form]:
    """What each kept image stores."""
    results = {i: r for c in containers for i in c.images if (r := changes.result(i))}
    sources = _merged(
        {image: result.payload for image, result in results.items()},
        by_content=bool(changes.compress) and not changes.pin,
    )
    wanted, spared = {}, Counter[str]()
    for image, result in results.items():
        wanted[image] = image.payload.is_zstd_frame and changes.compress is not False
        if changes.compress and not wanted[image] and result.payload.size >= COMPRESS_FROM:
            if reason := _why_plain(result, changes):
                spared[reason] += 1
            wanted[image] = not reason
    if any(wanted[image] and not image.payload.is_zstd_frame for image in results):
        _require_decompressor(file, containers, changes)
    notes += (f"{n} of the SYCL images stay plain: they {reason}" for reason, n in spared.items())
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


def _why_plain(image: Image, changes: Changes) -> str | None:
    """Older runtimes link an importer only with exporters of the same form, which may be in
    another file, and they copy the bfloat16 libraries without decompressing them.
    """
    sets = image.properties
    if not image.target.startswith("spir"):
        return "are not for an Intel target"
    # A copy to such a variable builds its image, and DPC++ 2025.3 does not decompress it first.
    if any(variable.image_scope for variable in sets.device_globals.values()):
        return "hold a device_image_scope variable, which the runtime could then not reach"
    if image.sycl_abi == _ZSTD_ABI or changes.runtimes.get("dpcpp", ()) >= _LINKS_ZSTD_FROM:
        return None
    if sets.imports or sets.exports or DEVICELIB_METADATA in sets:
        return "import or export functions, which needs --runtime dpcpp=2025.3 or later"
    return None


def _require_decompressor(file: ElfFile, containers: Sequence[Container], changes: Changes) -> None:
    if any(container.format != "sycl" for container in containers):
        raise UnsupportedError("upstream LLVM's SYCL descriptors cannot mark an image compressed")
    images = [image for container in containers for image in container.images]
    oldest = ".".join(map(str, ZSTD_FROM))
    cannot = f"cannot read compressed SYCL images; DPC++ {oldest} and later can"
    if (stated := changes.runtimes.get("dpcpp")) and tuple(stated) < ZSTD_FROM:
        raise UsageError(f"DPC++ {'.'.join(map(str, stated))} {cannot}")
    if any(image.payload.is_zstd_frame or image.sycl_abi == _ZSTD_ABI for image in images):
        return
    if not file.is_object:
        from ...formats.elf.dynamic import needed_libraries

        for name in needed_libraries(file.data):
            major = name.partition(".so.")[2].partition(".")[0]
            if name.startswith("libsycl") and major.isdecimal() and int(major) < _OLDEST_CAPABLE:
                raise UnsupportedError(f"needs {name}, which {cannot}")
    if not stated:
        raise UsageError(
            f"does not show that its libsycl reads compressed images, as DPC++ {oldest} and later "
            "do; name the oldest that it will run with, as in --runtime dpcpp=2025.3"
        )


def _merged(payloads: Mapping[Image, Payload], by_content: bool) -> dict[Image, Payload]:
    """One object for the payloads that lie in one place, or else that have equal bytes."""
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
