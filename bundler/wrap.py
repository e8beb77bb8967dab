"""Images into a container."""

import dataclasses
import os
import platform
from collections.abc import Iterable, Sequence
from importlib import import_module

from ..formats import limits
from ..formats.elf.machines import MACHINES, Machine
from ..formats.errors import UsageError, within
from ..formats.pieces import total_size
from .containers import WRITERS, Settings
from .files import StrPath
from .inputs import Input, gather
from .model import Image
from .output import write_file

MAX_LEVEL = 22
_NOT_ELF = ("windows", "mingw", "cygwin", "apple", "darwin", "macos")
_HOST_ALIASES = {"amd64": "x86_64", "arm64": "aarch64"}


def wrap(
    inputs: Input | Iterable[Input],
    output: StrPath,
    *,
    format: str = "sycl",
    target: str | None = None,
    sycl_abi: int | None = None,
    host: str | None = None,
    compile_options: str | None = None,
    link_options: str | None = None,
    compress: bool | None = None,
    level: int | None = None,
) -> None:
    """Write images, fat binaries, file tables or image files as one container.

    An option that is None keeps what each image has. What the format cannot hold is an error.
    """
    if format not in WRITERS:
        raise UsageError(f"there is no format {format}; choose {', '.join(WRITERS)}")
    if level is not None and not 1 <= level <= MAX_LEVEL:
        raise UsageError(f"the compression level is {level}, not 1 to {MAX_LEVEL}")
    settings = Settings(machine_of(host), compress, level, sycl_abi)
    images = gather(inputs, take_any_file=bool(target))
    _check(images, target)
    images = [_changed(image, target, compile_options, link_options) for image in images]
    module, function = WRITERS[format]
    pieces = getattr(import_module(f".containers.{module}", __package__), function)(
        images, settings
    )
    with within(f"{os.fspath(output)}: could not be read again; use --no-compress"):
        limits.packing(total_size(pieces)).spend(sum(image.payload.size for image in images))
    write_file(os.fspath(output), pieces, (path for image in images for path in image.sources))


def machine_of(host: str | None) -> Machine:
    host = host or platform.machine()
    name, _, system = host.lower().partition("-")
    machine = MACHINES.get(_HOST_ALIASES.get(name, name))
    if machine is None or any(other in system for other in _NOT_ELF):
        raise UsageError(f"cannot write ELF for the host {host}; choose {' or '.join(MACHINES)}")
    return machine


def _check(images: Sequence[Image], target: str | None) -> None:
    for image in images:
        if not image.payload.stored.size:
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


def _changed(
    image: Image, target: str | None, compile_options: str | None, link_options: str | None
) -> Image:
    if (target, compile_options, link_options) == (None, None, None):
        return image
    return dataclasses.replace(
        image,
        target=target or image.target,
        compile_options=image.compile_options if compile_options is None else compile_options,
        link_options=image.link_options if link_options is None else link_options,
    )
