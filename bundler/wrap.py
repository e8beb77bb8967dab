"""Images into an ELF object that registers them with the SYCL runtime."""

import os
import platform
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import groupby

from ..formats.code import kernel_reader
from ..formats.elf.machines import MACHINES, Machine
from ..formats.errors import UsageError
from ..formats.sycl import builder, structs, wrapper
from . import target as targets
from .abi import choose_abi
from .files import StrPath
from .inputs import Input, gather
from .model import Image
from .output import write_file
from .payload import Payload

# As `icpx --offload-compress`.
DEFAULT_LEVEL = 10
_COMPRESS_FROM = 512
_MAX_LEVEL = 22
_NOT_ELF = ("windows", "mingw", "cygwin", "apple", "darwin", "macos")
_HOST_ALIASES = {"amd64": "x86_64", "arm64": "aarch64"}


def wrap(
    inputs: Input | Iterable[Input],
    output: StrPath,
    *,
    target: str | None = None,
    sycl_abi: int | None = None,
    host: str | None = None,
    compile_options: str | None = None,
    link_options: str | None = None,
    compress: bool | None = None,
    level: int = DEFAULT_LEVEL,
) -> None:
    """Write images, fat binaries, file tables or image files as one relocatable object.

    An option that is None keeps what each image has.
    """
    machine = _machine(host or platform.machine())
    images = gather(inputs, take_any_file=bool(target))
    _check(images, target)
    abi = choose_abi(sycl_abi, images)
    records = [
        builder.DeviceImage(
            targets.sycl_name(target or image.target),
            payload.stored if packed else payload.unpacked(),
            payload.size,
            structs.FORMAT_ZSTD if packed else image.fields.get("format", structs.FORMAT_NONE),
            image.compile_options if compile_options is None else compile_options,
            image.link_options if link_options is None else link_options,
            image.fields.get("manifest", b""),
            image.entries,
            image.properties.encoded(abi),
        )
        for image, payload in zip(images, _payloads(images, compress, level), strict=True)
        for packed in [payload.compression and compress is not False]
    ]
    runs = groupby(zip(images, records, strict=True), lambda pair: pair[0].group)
    built = builder.build([[record for _, record in run] for _, run in runs], abi)
    sources = (path for image in images for path in image.sources)
    write_file(os.fspath(output), wrapper.build(built, machine), sources)


def _machine(host: str) -> Machine:
    name, _, system = host.lower().partition("-")
    machine = MACHINES.get(_HOST_ALIASES.get(name, name))
    if machine is None or any(other in system for other in _NOT_ELF):
        raise UsageError(f"cannot write ELF for the host {host}; choose {' or '.join(MACHINES)}")
    return machine


def _check(images: Sequence[Image], target: str | None) -> None:
    for image in images:
        if image.kind != "sycl":
            raise UsageError(f"{image.origin}: a SYCL object cannot hold a {image.kind} image")
        if image.fields.get("before_link"):
            raise UsageError(
                f"{image.origin}: is IR from before the device link, which no runtime can launch; "
                "`offbin split` makes images of it"
            )
        if image.symbols is None and image.code_type.target and not kernel_reader(image.code_type):
            raise UsageError(
                f"{image.origin}: its kernels cannot be read; list them in a .sym file"
            )
        if image.payload.compression:
            deque(image.payload.chunks(), maxlen=0)  # damage must not be passed on
        if not image.payload.stored_size:
            raise UsageError(f"{image.origin}: the image is empty")
        if not (target or image.target):
            raise UsageError(f"{image.origin}: the code does not show its target; give --target")
    if target:
        recorded = {image.target for image in images if "target_is_inferred" not in image.fields}
        if len(recorded - {""}) > 1:
            raise UsageError(
                f"--target would relabel images for {', '.join(sorted(recorded))}; "
                "to keep only some, extract them with --target first"
            )


def _payloads(images: Sequence[Image], compress: bool | None, level: int) -> list[Payload]:
    """Those that are compressed already stay as they are."""
    if not 1 <= level <= _MAX_LEVEL:
        raise UsageError(f"the compression level is {level}, not 1 to {_MAX_LEVEL}")
    plain = {
        image: image.payload
        for image in (() if compress is False else images)
        if not image.payload.compression
        and (image.fields.get("compress") or (compress and image.payload.size >= _COMPRESS_FROM))
    }
    if plain:
        from .compress import compress_all

        plain = dict(zip(plain, compress_all(list(plain.values()), level), strict=True))
    return [plain.get(image, image.payload) for image in images]
