"""The releases of the runtimes: as users name them, and which first read each kind of code."""

import re
from collections.abc import Iterable, Mapping

from ...formats.base.errors import UsageError

Version = tuple[int, ...]

RUNTIMES = {"cuda": "CUDA", "dpcpp": "DPC++", "rocm": "ROCm"}
# By NVIDIA's manual of nvcc, drivers before 12.4 read no zstd. LZ4 is much older than either.
CUDA_LZ4, CUDA_ZSTD = (10,), (12, 4)
ROCM_COMPRESSED, ROCM_LARGE = (6, 2), (7,)  # a compressed bundle, and its version 3
DPCPP_ZSTD = (2025, 1)

# The release history in the PTX ISA. From 7.0 on, X.Y came with CUDA X+4.Y, apart from these.
_CUDA_OF_PTX: dict[Version, Version] = {(8, 6): (12, 7), (8, 7): (12, 8), (8, 8): (12, 9)}
_CUDA_OF_OLD_PTX = (
    *(((6, 5), (10, 2)), ((6, 4), (10, 1)), ((6, 3), (10, 0))),
    *(((6, 2), (9, 2)), ((6, 1), (9, 1)), ((6, 0), (9, 0)), ((5, 0), (8, 0))),
    *(((4, 3), (7, 5)), ((4, 2), (7, 0)), ((4, 1), (6, 5)), ((4, 0), (6, 0))),
)


def cuda_of_ptx(isa: Version) -> Version:
    """Return the first release of CUDA that reads this version of PTX; () if any in use does."""
    if isa >= (7, 0):
        return _CUDA_OF_PTX.get(isa, (isa[0] + 4, isa[1]))
    return next((cuda for first, cuda in _CUDA_OF_OLD_PTX if isa >= first), ())


def version_text(version: Version) -> str:
    """Return a version as people write it."""
    return ".".join(map(str, version))


def named_runtimes(lists: Iterable[str] | None) -> dict[str, str]:
    """Return the oldest version for each name in lists such as `cuda=12.8,rocm=6.4`."""
    pairs = (item.strip().partition("=") for text in lists or () for item in text.split(","))
    newest_first = sorted(pairs, key=lambda p: versions({p[0]: p[2]})[p[0]], reverse=True)
    return {name: version for name, _, version in newest_first}


def versions(runtimes: Mapping[str, str]) -> dict[str, Version]:
    """Parse each runtime's version: {"rocm": "6.4"} gives {"rocm": (6, 4)}."""
    for name, version in runtimes.items():
        if name not in RUNTIMES:
            raise UsageError(f"unknown runtime {name!r}; choose from {', '.join(RUNTIMES)}")
        if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,6}){0,3}", version):
            raise UsageError(f"{name}={version} is no runtime and version, such as rocm=6.4")
    # 7 is 7.0, which as a tuple it would precede.
    whole = {name: text if "." in text else f"{text}.0" for name, text in runtimes.items()}
    return {name: tuple(map(int, text.split("."))) for name, text in whole.items()}
