"""The oldest driver or runtime that can load an image, as far as the image and its file show."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from ...formats.base import limits
from ...formats.base.errors import within
from ...formats.base.region import Region
from ...formats.code import amdgpu, cubin, kinds, ptx
from ...formats.offload import bundle, bundle_id, cuda_fatbin
from ..containers.shared import runtimes
from ..model.builds import Build, builds
from ..model.file import Container, File
from ..model.image import Image
from ..targets import amd, nvidia, releases
from ..targets.device import Device
from ..targets.releases import Version
from ..targets.target import Fit, Kind
from .index import SearchPath
from .problem import Cause, Problem

# The first release whose loader takes each version of AMD's code objects.
_ROCM_OF_CODE_OBJECT: dict[int, Version] = {4: (4, 1), 5: (5, 0), 6: (6, 3)}
_ROCM_SPIRV = _ROCM_GENERIC = (6, 4)
_DPCPP_OF_LIBSYCL_0 = 2017  # libsycl.so.8 is that of DPC++ 2025, and each year has its own
_OLDEST_YEARLY_LIBSYCL = 6
_CUDA_MINORS_ARE_COMPATIBLE = 11


class Need(NamedTuple):
    """The oldest release of a runtime that can load some code. It prints as `CUDA 12.8`.

    Attributes:
        runtime: `cuda`, `rocm` or `dpcpp`. For `cuda`, the release is the one that the driver
            reports.
        version: the release as a tuple, such as (12, 8).
        reason: what in the code needs that release, such as "PTX ISA 8.7".
    """

    runtime: str
    version: Version
    reason: str

    def __str__(self) -> str:
        return f"{releases.RUNTIMES[self.runtime]} {releases.version_text(self.version)}"


_CUDA_ZSTD = Need("cuda", releases.CUDA_ZSTD, "zstd compression")


def latest(needs: Iterable[Need]) -> tuple[Need, ...]:
    """Return the most demanding need for each runtime."""
    ordered = sorted((need for need in needs if need.version), key=lambda need: need.version)
    return tuple(sorted({need.runtime: need for need in ordered}.values()))


def too_new(files: SearchPath, image: Image, device: Device) -> Problem | None:
    """Return why the device's driver or runtime is too old for an image, or None if it is not.

    A device that states no release takes every image, and nothing is then read.
    """
    if not device.releases:
        return None
    have = dict(device.releases)
    for need in of_image(files, image, device):
        if need.version > have.get(need.runtime, need.version):
            own = need._replace(version=have[need.runtime])
            return Problem(Cause.TOO_NEW, image, f"{need} for {need.reason}", str(own), device.name)
    return None


def remedy(problem: Problem) -> str:
    """Return what would mend a problem that `too_new` gave."""
    return f"build it for {problem.offer}, or require a later driver or runtime"


def of_image(files: SearchPath, image: Image, device: Device | None = None) -> tuple[Need, ...]:
    """Return what an image needs of each runtime, for its code, its packing and its host code.

    Of an image with several builds, only the one that `device` takes counts, if that is given.
    """
    _, container = files.place(image)
    host = files.of_file(_of_host_code, image, image.kind)
    code = files.remembered(_of_builds, image, device)
    return latest([*host, *of_packing(container, image), *code])


def of_images(file: File, wanted: Collection[Image]) -> dict[Image, tuple[Need, ...]]:
    """Return the same for some images of a single file, without reading any of the others."""
    host = cache(partial(_of_host_code, file))
    return {
        image: latest([*host(image.kind), *of_packing(container, image), *_of_builds(image, None)])
        for container in file.containers
        for image in container.images
        if image in wanted
    }


def _of_host_code(file: File, kind: str) -> tuple[Need, ...]:
    return latest(of_host(file, kind))


def _of_builds(image: Image, device: Device | None) -> list[Need]:
    if image.is_opaque or image.parsed_target.vendor not in (amd.VENDOR, nvidia.VENDOR):
        return []
    found = builds(image)
    verdicts = {build: device.fit(build.target, build) for build in found} if device else {}
    fitting = {build: fit for build, fit in verdicts.items() if isinstance(fit, Fit)}
    taken = [min(fitting, key=fitting.__getitem__)] if fitting else found
    is_stated = image.code_type is kinds.PTX and image.code_version  # which spares unpacking it
    data = Region(b"") if is_stated else image.payload.region()
    return [need for build in taken for need in of_code(build, image, data)]


def of_code(build: Build, image: Image, data: Region) -> Iterator[Need]:
    """Yield what one build of an image needs. `data` is the image's unpacked code."""
    with within(image.origin):
        is_member = build.code_type is not image.code_type
        if is_member and image.code_type is kinds.FATBIN:
            yield from _of_fatbin_entries(build, data)
        if build.code_type is kinds.PTX:
            isa = build.version or ptx.version(data)
            reason = f"PTX ISA {releases.version_text(isa)}"
            yield Need("cuda", releases.cuda_of_ptx(isa), reason)
        elif image.code_type is kinds.CUBIN:
            yield _of_cubin(cubin.toolkit(data))
        elif build.target.processor == amd.SPIRV_PROCESSOR:
            yield Need("rocm", _ROCM_SPIRV, "SPIR-V for AMD GPUs")
        elif build.code_type is kinds.AMDGPU:
            yield from map(_of_code_object, _bundle_entries(build, data) if is_member else [data])
            if build.target.processor.endswith("-generic"):
                yield Need("rocm", _ROCM_GENERIC, f"the processor {build.target.processor}")


def _of_fatbin_entries(build: Build, data: Region) -> Iterator[Need]:
    """Yield what one build needs of an image that is a whole fatbin, as SYCL's are."""
    kind = cuda_fatbin.KIND_PTX if build.is_ir else cuda_fatbin.KIND_CUBIN
    for entry in (entry for fatbin in cuda_fatbin.parse_all(data) for entry in fatbin.entries):
        header = entry.header
        if (header.kind, header.processor) != (kind, build.target.text) or header.is_opaque:
            continue
        if header.compression == "zstd":
            yield _CUDA_ZSTD
        if not build.is_ir:
            limits.packing(len(data)).spend(header.unpacked_size)
            packed = header.compression
            code = Region(b"".join(cuda_fatbin.unpack(entry))) if packed else entry.stored
            yield _of_cubin(cubin.toolkit(code))


def _bundle_entries(build: Build, data: Region) -> Iterator[Region]:
    """Yield the code objects for one build in an image that is a whole bundle."""
    for entry in bundle.parse(data.slice, len(data))[0]:
        code = data.slice(entry.offset, entry.size, "bundle entry")
        is_own = bundle_id.parse(entry.id).target_id == build.target.text
        if is_own and kinds.identify(code.head(kinds.HEAD_SIZE)) is kinds.AMDGPU:
            yield code


def _of_code_object(code: Region) -> Need:
    version = amdgpu.version(code)
    release = _ROCM_OF_CODE_OBJECT.get(min(version, max(_ROCM_OF_CODE_OBJECT)), ())
    return Need("rocm", release, f"code object version {version}")


def _of_cubin(toolkit: tuple[int, int]) -> Need:
    major, minor = toolkit
    release = (major, 0 if major >= _CUDA_MINORS_ARE_COMPATIBLE else minor) if major else ()
    return Need("cuda", release, f"a cubin from CUDA {major}.{minor}")


def of_packing(container: Container, image: Image) -> Iterator[Need]:
    """Yield what it takes to get at an image in its container."""
    if container.format == "compressed bundle":
        is_large = (container.version or 0) >= 3
        release = (*releases.ROCM_LARGE, 0) if is_large else releases.ROCM_COMPRESSED
        yield Need("rocm", release, f"a compressed bundle of version {container.version}")
    elif container.format == "fatbin" and image.payload.compression == "zstd":
        yield _CUDA_ZSTD
    elif container.format == "sycl":
        if image.payload.compression:
            yield Need("dpcpp", releases.DPCPP_ZSTD, "zstd compression")
        if image.sycl_abi and image.sycl_abi > 8:  # every older release has the layout of 8
            yield _of_libsycl(image.sycl_abi, "the descriptor's layout")


def of_host(file: File, kind: str) -> Iterator[Need]:
    """Yield what a single file's host code needs of the runtime for one kind of code."""
    with within(file.origin):
        if kind == Kind.CUDA and (major := runtimes.needed_major(file.host, "libcudart")):
            yield Need("cuda", (major, 0), f"libcudart.so.{major}")
        if kind == Kind.HIP:
            if major := runtimes.needed_major(file.host, "libamdhip64"):
                yield Need("rocm", (major, 0), f"libamdhip64.so.{major}")
            yield Need("rocm", runtimes.hip_symbols(file.host), "the HIP functions that it calls")
        if kind == Kind.SYCL:
            major = runtimes.needed_major(file.host, "libsycl")
            if major >= _OLDEST_YEARLY_LIBSYCL:
                yield _of_libsycl(major, f"libsycl.so.{major}")


def _of_libsycl(major: int, reason: str) -> Need:
    return Need("dpcpp", (_DPCPP_OF_LIBSYCL_0 + major, 0), reason)
