"""Images into an ELF object that registers them with the SYCL runtime."""

from collections import deque
from collections.abc import Sequence
from itertools import groupby

from ....formats.base.errors import UsageError, within
from ....formats.base.pieces import Piece
from ....formats.code.kinds import kernel_reader
from ....formats.sycl import builder, structs, wrapper
from ...model.file import File
from ...model.image import Image
from ...model.payload import Payload
from ...targets.target import Kind
from ..format import Settings
from . import compression as sycl_compression
from .abi_choice import choose_abi
from .details import SyclRecord


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    """Return a relocatable ELF object whose constructor registers the images."""
    return wrapper.build(descriptors(images, settings), settings.machine)


def descriptors(images: Sequence[Image], settings: Settings) -> builder.Built:
    """Return the tables and payloads of one descriptor for each group of images."""
    for image in images:
        _check(image)
    wanted = [_wants_compression(image, settings.compress) for image in images]
    abi = choose_abi(settings.sycl_abi, images, compressing=any(wanted))
    release = settings.runtimes.get("dpcpp", ())
    if settings.compress and not release:
        _refuse_old_programs(settings.host_files)
    chosen = _safe_to_compress(images, wanted, sycl_compression.Runtime(abi, release))
    level = settings.level or sycl_compression.DEFAULT_LEVEL
    targets = [image.parsed_target.family for image in images]
    return build(images, targets, chosen, level, abi)


def build(
    images: Sequence[Image], targets: Sequence[str], packed: Sequence[bool], level: int, abi: int
) -> builder.Built:
    """Return descriptors of the images as they are, given each one's target and form."""
    payloads = _payloads(images, packed, level)
    records = [_record(*one, abi) for one in zip(images, targets, payloads, packed, strict=True)]
    runs = groupby(zip(images, records, strict=True), lambda pair: pair[0].group)
    return builder.build([[record for _, record in run] for _, run in runs], abi)


def _record(
    image: Image, target: str, payload: Payload, packed: bool, abi: int
) -> builder.DeviceImage:
    own = SyclRecord.of(image)
    return builder.DeviceImage(
        target,
        payload.stored if packed else payload.unpacked(),
        len(payload),
        structs.FORMAT_ZSTD if packed else own.format,
        image.compile_options,
        image.link_options,
        own.manifest,
        image.entries,
        image.properties.encoded(abi),
    )


def _refuse_old_programs(files: Sequence[File]) -> None:
    """Raise if an input needs a libsycl that reads no compressed images, as they go back to it."""
    for file in files:
        if file.host:
            with within(file.origin):
                sycl_compression.refuse_old_runtime((), file.host.needed_libraries())


def _check(image: Image) -> None:
    # A file of its own does not say which runtime it is for.
    if image.kind != Kind.SYCL and not image.target_is_inferred:
        raise UsageError(f"a SYCL object cannot hold a {image.kind} image; choose a --format").at(
            image.origin
        )
    if image.before_link:
        raise UsageError(
            "is IR from before the device link, which no runtime can launch; "
            "`offbin split` makes images of it"
        ).at(image.origin)
    if image.symbols is None and image.code_type.target and not kernel_reader(image.code_type):
        raise UsageError("its kernels cannot be read; list them in a .sym file").at(image.origin)
    if image.payload.is_zstd_frame:
        deque(image.payload.chunks(), maxlen=0)  # damage must not be passed on


def _came_compressed(image: Image) -> bool:
    return image.payload.is_zstd_frame or image.wants_compression


def _wants_compression(image: Image, compress: bool | None) -> bool:
    if compress is False:
        return False
    return _came_compressed(image) or (
        compress is True and image.payload.size >= sycl_compression.COMPRESS_FROM
    )


def _safe_to_compress(
    images: Sequence[Image], wanted: list[bool], runtime: sycl_compression.Runtime
) -> list[bool]:
    if not any(wanted):
        return wanted
    sycl_compression.refuse_old_runtime(runtime.release, ())
    candidates = [
        sycl_compression.Candidate(
            image.target,
            image.properties,
            wish,
            by_vendor=_came_compressed(image) and image.sycl_abi == runtime.abi,
        )
        for image, wish in zip(images, wanted, strict=True)
    ]
    return sycl_compression.choose(candidates, runtime)


def _payloads(images: Sequence[Image], chosen: Sequence[bool], level: int) -> list[Payload]:
    """Compress the chosen images, unless they are zstd frames already."""
    plain = {
        image: image.payload
        for image, packed in zip(images, chosen, strict=True)
        if packed and not image.payload.is_zstd_frame
    }
    if plain:
        from ...model.compress import compress_all

        plain = dict(zip(plain, compress_all(list(plain.values()), level), strict=True))
    return [plain.get(image, image.payload) for image in images]
