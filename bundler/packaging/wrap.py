"""Images into a container."""

import dataclasses
import os
import platform
import warnings
from collections.abc import Iterable, Mapping, Sequence

from ...formats.base import limits
from ...formats.base.errors import OffbinWarning, UsageError, within
from ...formats.base.pieces import total_size
from ...formats.elf.machines import machine_named, machines
from ...formats.elf.machines.machine import Machine
from ..containers.format import Format, Settings
from ..containers.loose.unlisted import check_symbol_lists
from ..model.image import Image
from ..system.collector import collecting_rarely
from ..system.files import StrPath
from ..system.output import write_file
from ..targets import intel
from ..targets.releases import versions
from .inputs import Input, gather, host_files
from .outputs import OUTPUTS

MAX_LEVEL = 22
_NOT_ELF = ("windows", "mingw", "cygwin", "apple", "darwin", "macos")


@collecting_rarely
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
    runtimes: Mapping[str, str] | None = None,
    host_objects: StrPath | Iterable[StrPath] = (),
) -> None:
    """Package images as an object file that registers them with a runtime, or as a container.

    The default output is a SYCL object, to be linked into a program. Since a fat binary is a valid
    input, this also converts and merges containers. Where `target`, `compile_options`,
    `link_options` or `compress` is None, each image keeps its own setting.

    Args:
        inputs: one input or several. Each is an `Image`, a `FatBinary`, or the path of an image, a
            file table or a fat binary.
        output: the file to write. It is replaced atomically.
        format: what to write. `sycl`, `hip`, `cuda` and `openmp` are objects to link into a
            program. `bundle`, `offload-binary`, `fatbin`, `syclbin` and `hcf` are containers in a
            file of their own.
        target: the target to record for the images, such as `spir64`. It is required if neither the
            input nor the code shows one.
        sycl_abi: the major version of the `libsycl.so` that will load the object, 8 or 9. The
            default is what the inputs record, or else that of the compiler on PATH.
        host: the CPU that the object is for, `x86_64` or `aarch64`. The default is this machine's.
        compile_options: the options that the runtime is to pass to the device compiler.
        link_options: the options that the runtime is to pass to the device linker.
        compress: True to compress the images, in a form that their runtime reads; False to store
            them uncompressed.
        level: the zstd compression level, 1 to 22.
        runtimes: the oldest runtime that must load the result, such as `{"dpcpp": "2025.3"}`,
            `{"cuda": "12.4"}` or `{"rocm": "6.4"}`. This decides which compression is allowed.
        host_objects: for the formats `hip`, `cuda` and `openmp`, the objects and archives that the
            output will be linked with. The output then defines the symbols that they need.

    Raises:
        UsageError: an option is invalid, the format cannot hold one of the images, the runtime
            cannot read compressed code, or the images cannot serve one of `host_objects`.
        FormatError: an input is damaged.
        OSError: a file cannot be read or written.
    """
    row = OUTPUTS.get(format)
    if row is None or row.writer is None:
        raise UsageError(f"there is no format {format}; choose {', '.join(OUTPUTS)}")
    if level is not None and not 1 <= level <= MAX_LEVEL:
        raise UsageError(f"the compression level is {level}, not 1 to {MAX_LEVEL}")
    given = [host_objects] if isinstance(host_objects, str | os.PathLike) else host_objects
    hosts = tuple(os.fspath(path) for path in given)
    if hosts and not row.registers:
        raise UsageError(f"--host-object is for the formats hip, cuda and openmp, not {format}")
    settings = Settings(
        machine_of(host), compress, level, sycl_abi, _releases(runtimes, row), hosts
    )
    images, files = gather(inputs, take_any_file=bool(target))
    if row.runtime and compress is not False:
        settings = settings._replace(host_files=host_files(images, files, reopen=bool(compress)))
    _check(images, target)
    check_symbol_lists(images)
    images = [_changed(image, target, compile_options, link_options) for image in images]
    pieces = row.writer().write(images, settings)
    with within(f"{os.fspath(output)}: could not be read again; use --no-compress"):
        limits.packing(total_size(pieces)).spend(sum(image.payload.size for image in images))
    sources = [*hosts, *(path for image in images for path in image.sources)]
    write_file(os.fspath(output), pieces, sources)


def _releases(runtimes: Mapping[str, str] | None, row: Format) -> dict[str, tuple[int, ...]]:
    releases = versions(runtimes or {})
    if releases.keys() - {row.runtime}:
        takes = f"--runtime only as {row.runtime}=VERSION" if row.runtime else "no --runtime"
        raise UsageError(f"wrap takes {takes} for the format {row.name}")
    return releases


def machine_of(host: str | None) -> Machine:
    """Return the machine that a name or triple stands for; this one for None."""
    host = host or platform.machine()
    name, _, system = host.lower().partition("-")
    machine = machine_named(name)
    if machine is None or any(other in system for other in _NOT_ELF):
        known = " or ".join(one.name for one in machines())
        raise UsageError(f"cannot write ELF for the host {host}; choose {known}")
    return machine


def _check(images: Sequence[Image], target: str | None) -> None:
    for image in images:
        if not image.payload.stored.size:
            raise UsageError("the image is empty").at(image.origin)
        if not (target or image.target):
            raise UsageError("the code does not show its target; give --target").at(image.origin)
        if _has_empty_property_file(image):
            message = f"{image.properties.origin}: is empty, so the image has no requirements"
            warnings.warn(message, OffbinWarning, stacklevel=4)
    if target:
        recorded = {image.target for image in images if not image.target_is_inferred}
        if len(recorded - {""}) > 1:
            raise UsageError(
                f"--target would relabel images for {', '.join(sorted(recorded))}; "
                "to keep only some, extract them with --target first"
            )


def _has_empty_property_file(image: Image) -> bool:
    """Return whether bare SPIR code has an empty .prop file, which no compiler writes.

    Beside NVIDIA or AMD code, one serves to mark the code as SYCL.
    """
    return (
        image.target_is_inferred
        and image.parsed_target.vendor is intel.VENDOR
        and not image.properties
        and image.properties.origin in image.sources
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
