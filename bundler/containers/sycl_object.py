"""Images into an ELF object that registers them with the SYCL runtime."""

from collections import deque
from collections.abc import Sequence
from itertools import groupby

from ...formats.code import kernel_reader
from ...formats.errors import UsageError
from ...formats.pieces import Piece
from ...formats.sycl import builder, structs, wrapper
from .. import target as targets
from ..abi import choose_abi
from ..model import Image
from ..payload import Payload
from . import Settings

# As `icpx --offload-compress`.
DEFAULT_LEVEL = 10
COMPRESS_FROM = 512


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    return wrapper.build(descriptors(images, settings), settings.machine)


def descriptors(images: Sequence[Image], settings: Settings) -> builder.Built:
    for image in images:
        _check(image)
    abi = choose_abi(settings.sycl_abi, images)
    records = [
        builder.DeviceImage(
            targets.in_descriptor(image),
            payload.stored if packed else payload.unpacked(),
            len(payload),
            structs.FORMAT_ZSTD if packed else image.fields.get("format", structs.FORMAT_NONE),
            image.compile_options,
            image.link_options,
            image.fields.get("manifest", b""),
            image.entries,
            image.properties.encoded(abi),
        )
        for image, payload in zip(images, _payloads(images, settings), strict=True)
        for packed in [payload.is_zstd_frame and settings.compress is not False]
    ]
    runs = groupby(zip(images, records, strict=True), lambda pair: pair[0].group)
    return builder.build([[record for _, record in run] for _, run in runs], abi)


def _check(image: Image) -> None:
    # A file of its own does not say which runtime it is for.
    if image.kind != "sycl" and "target_is_inferred" not in image.fields:
        raise UsageError(
            f"{image.origin}: a SYCL object cannot hold a {image.kind} image; choose a --format"
        )
    if image.fields.get("before_link"):
        raise UsageError(
            f"{image.origin}: is IR from before the device link, which no runtime can launch; "
            "`offbin split` makes images of it"
        )
    if image.symbols is None and image.code_type.target and not kernel_reader(image.code_type):
        raise UsageError(f"{image.origin}: its kernels cannot be read; list them in a .sym file")
    if image.payload.is_zstd_frame:
        deque(image.payload.chunks(), maxlen=0)  # damage must not be passed on


def _payloads(images: Sequence[Image], settings: Settings) -> list[Payload]:
    """Those that are compressed already stay as they are."""
    compress = settings.compress
    plain = {
        image: image.payload
        for image in (() if compress is False else images)
        if not image.payload.is_zstd_frame
        and (image.fields.get("compress") or (compress and image.payload.size >= COMPRESS_FROM))
    }
    if plain:
        from ..compress import compress_all

        packed = compress_all(list(plain.values()), settings.level or DEFAULT_LEVEL)
        plain = dict(zip(plain, packed, strict=True))
    return [plain.get(image, image.payload) for image in images]
