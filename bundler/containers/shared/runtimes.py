"""Which compression a file's CUDA or HIP runtime reads.

The file shows the oldest runtime that it can meet, and the user may vouch for a later one, but
not for one that the file shows it will never meet.
"""

import re
from collections.abc import Mapping, Sequence

from ....formats.base.errors import UsageError, within
from ....formats.base.lazy import cached_property
from ....formats.code import cubin, kinds, ptx
from ....formats.elf.dynamic import needed_libraries
from ...model.file import Container, Host
from ...model.image import Image
from ...targets.releases import (
    CUDA_LZ4,
    CUDA_ZSTD,
    ROCM_COMPRESSED,
    ROCM_LARGE,
    Version,
    cuda_of_ptx,
    version_text,
)
from ...targets.target import Kind
from ..format import Settings

Releases = Mapping[str, Version]  # what the user gave with --runtime

_ANY = 9999  # later than every release


class CudaRuntime:
    """What a host file and its CUDA images show of the runtime that will load them."""

    def __init__(self, host: Host | None, images: Sequence[Image]) -> None:
        self._host, self._images = host, images

    @cached_property
    def _releases(self) -> tuple[Version, Version]:
        """The oldest and the newest release of CUDA that the file can be loaded by.

        A program runs on each driver of its major version, so its toolkit's minor is no bound.
        """
        host = self._host
        if major := needed_major(host, "libcudart"):
            return (major,), (major, _ANY)
        toolkit = _cuda_toolkit(self._images)
        if not (host and toolkit):  # a fatbin of its own goes to whatever driver there is
            return toolkit[:1], (_ANY,)
        # A linked file has its toolkit's runtime built in. An object is yet to get one.
        is_linked = not (host.elf and host.elf.is_object)
        return toolkit[:1], toolkit if is_linked and toolkit[1:] else (toolkit[0], _ANY)

    @property
    def is_shown(self) -> bool:
        """Whether the file names its runtime's library, or its code names a toolkit."""
        return bool(self._releases[0])

    @property
    def may_take_zstd(self) -> bool:
        """Whether the file can meet a runtime that reads zstd at all."""
        return self._releases[1] >= CUDA_ZSTD

    def compression(self, releases: Releases) -> str:
        """Return `zstd` or `lz4`, whichever is the best that the runtime reads."""
        forms = {image.payload.compression for image in self._images}
        if "zstd" in forms:
            return "zstd"
        oldest, newest = self._releases
        given = releases.get("cuda", ())
        release = max(oldest, min(given, newest))
        if release >= CUDA_ZSTD:
            return "zstd"
        if "lz4" in forms or release >= CUDA_LZ4:
            return "lz4"
        if newest < CUDA_LZ4:
            raise UsageError(
                f"is for CUDA {newest[0]}, which is not known to read compressed entries"
            )
        if given:
            raise UsageError(f"CUDA {version_text(given)} is not known to read compressed entries")
        raise UsageError(
            "does not show which compression its CUDA driver reads; give --runtime cuda=X.Y"
        )


def new_fatbin_compression(came: Mapping[Image, str | None], settings: Settings) -> str:
    """Return the best codec for a new fatbin: `zstd`, unless an input or the user rules it out.

    `came` has its images, each with the codec that it came in. Images from a host file go back to
    that file's runtime, so the rule of `CudaRuntime.compression` holds for them.
    """
    given = settings.runtimes.get("cuda", ())
    allowed = [CudaRuntime(None, ()).compression(settings.runtimes)] if given else []
    for file in settings.host_files:
        images = [image for image in file.images() if image.kind == Kind.CUDA]
        runtime = CudaRuntime(file.host, images)
        with within(file.origin):
            if images and runtime.is_shown:
                best = runtime.compression(settings.runtimes)
                # The library that it needs outweighs any zstd entries that it has.
                allowed.append(best if runtime.may_take_zstd else "lz4")
    if not (allowed or "zstd" in came.values()):
        # Code from a toolkit of before zstd is most likely meant for that toolkit's runtime.
        toolkit = _cuda_toolkit(list(came))
        if toolkit and toolkit[0] < CUDA_ZSTD[0]:
            return "lz4"
    return "lz4" if "lz4" in allowed else "zstd"


def new_bundle_version(settings: Settings) -> int:
    """Return the latest version of the compressed bundle that a new file may have.

    Raises a `UsageError` if the user names a HIP runtime that may read none, or an input needs one.
    """
    oldest = [rocm(None, settings.runtimes)] if "rocm" in settings.runtimes else []
    for file in settings.host_files:
        own = [one for one in file.containers if any(i.kind == Kind.HIP for i in one.images)]
        with within(file.origin):
            major = needed_major(file.host, "libamdhip64") if own else 0
            # A compressed bundle shows that the runtime reads those, unless it is too old for any.
            is_shown = major >= ROCM_COMPRESSED[0] and any(map(_is_compressed, own))
            if major and not is_shown:
                oldest.append(rocm(file.host, settings.runtimes))
    return 3 if min(oldest, default=ROCM_LARGE) >= ROCM_LARGE else 2


def _is_compressed(container: Container) -> bool:
    return any(image.payload.compression for image in container.images)


def rocm(host: Host | None, releases: Releases) -> Version:
    """Return the oldest release of ROCm that will load the file.

    Raises a `UsageError` unless that is known to read compressed bundles.
    """
    major, least = needed_major(host, "libamdhip64"), version_text(ROCM_COMPRESSED)
    if 0 < major < ROCM_COMPRESSED[0]:
        raise UsageError(
            f"needs libamdhip64.so.{major}, and compressed bundles need ROCm {least} or later"
        )
    given = releases.get("rocm", ())
    compiler = _versions(host, ".comment", rb" roc-(\d{1,3})\.(\d{1,3})")
    if major and given and given[0] > major:
        given = ()  # no later major release has that library
    version = max((major,), given, hip_symbols(host), *compiler)
    if version >= ROCM_COMPRESSED:
        return version
    if given:
        raise UsageError(
            f"compressed bundles need ROCm {least} or later, not {version_text(given)}"
        )
    raise UsageError(
        f"does not show that its HIP runtime reads compressed bundles, as those from ROCm {least} "
        "on do; give --runtime rocm=X.Y"
    )


def hip_symbols(host: Host | None) -> Version:
    """Return the latest version among the symbols that a file imports from HIP, or ()."""
    return max(_versions(host, ".dynstr", rb"\0hip_(\d{1,3})\.(\d{1,3})(?=\0)"), default=())


def needed_major(host: Host | None, library: str) -> int:
    """Return the major version of a library that the file needs, or 0."""
    if not (host and host.elf) or host.elf.is_object:
        return 0
    # Wheels put a hash before `.so`.
    pattern = re.compile(rf"{library}(?:-\w+)?\.so\.([0-9]{{1,3}})\b")
    found = map(pattern.match, needed_libraries(host.elf.data))
    return max((int(match[1]) for match in found if match), default=0)


def _versions(host: Host | None, section: str, pattern: bytes) -> list[Version]:
    return [
        tuple(map(int, match.groups()))
        for found in (host.named(section) if host else ())
        for match in re.finditer(pattern, found.data.view())
    ]


def _cuda_toolkit(images: Sequence[Image]) -> Version:
    """Return the release that made the code, if it shows. PTX shows the major version alone.

    One image tells, as a file is linked within one major version.
    """
    for image in images:
        with within(image.origin):
            if image.code_type is kinds.CUBIN:
                release = cubin.toolkit(image.payload.region())
                return release if release[0] else ()
            if image.code_type is kinds.PTX:
                isa = ptx.version(image.payload.region())
                return cuda_of_ptx(isa)[:1] if isa >= (7, 0) else ()
    return ()
