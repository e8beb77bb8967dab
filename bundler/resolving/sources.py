"""A CUDA, HIP or OpenMP source file as its images show it: its targets and its kernels."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...formats.base.lazy import cached_property
from ...formats.code import kinds
from ..model.image import Image
from ..targets.nvidia import number_and_suffix

# A GPU's name within a kernel's: `gemm_sm80`, `arch::Sm90`, `gfx90a`, or NVIDIA's word for one.
# The bound on the number keeps out CUB's `SM_750_800`, which every source that uses CUB has.
_GPU_WORD = re.compile(
    r"[sS][mM]_?(?:[3-9][0-9]|1[0-9][0-9])(?![0-9])[af]?|gfx[0-9][0-9a-f]{2,3}"
    r"|[Mm]axwell|[Pp]ascal|[Vv]olta|[Aa]mpere|[Bb]lackwell"
    r"|Turing|Hopper|t(?<![a-z]t)uring|h(?<![a-z]h)opper"  # not "capturing"
)
_NESTED = re.compile(r"N(?:S[0-9A-Z]*_)?")  # with the abbreviation of an earlier scope, if any
_LENGTH = re.compile(r"L?([0-9]{1,5})")
_DIGIT = re.compile("[0-9]")


class Build(NamedTuple):
    """One target that a source was compiled for, and whether to PTX."""

    target: str
    is_ptx: bool

    @staticmethod
    def of(image: Image) -> "Build":
        """Return the build that an image is."""
        return Build(image.target, image.payload.stated_code == kinds.PTX.name)

    @property
    def number(self) -> int | None:
        """NVIDIA's number for the processor, such as 90; None for another vendor's."""
        parts = number_and_suffix(self.target)
        return parts[0] if parts else None

    @property
    def processor(self) -> int | str:
        """The processor, without the suffix or the features of the target."""
        return self.number or self.target.partition(":")[0]

    @property
    def generation(self) -> int | str:
        """What is equal for processors that share code."""
        return self.number // 10 if self.number else self.processor

    @property
    def is_specific(self) -> bool:
        """Whether it is an `a` or `f` target, whose instructions other GPUs do not have."""
        parts = number_and_suffix(self.target)
        return bool(parts and parts[1])

    def __str__(self) -> str:
        return f"{self.target} PTX" if self.is_ptx else self.target


Builds = frozenset[Build]


class Source:
    """The images that were compiled from one source file, of which a runtime takes one."""

    def __init__(self, images: Sequence[Image]) -> None:
        self.images = tuple(images)
        self.builds: Builds = frozenset(map(Build.of, images))

    @cached_property
    def kernels(self) -> frozenset[str]:
        """The mangled names of the kernels that any of its images has."""
        return frozenset().union(*(image.kernels for image in self.images))

    @cached_property
    def families(self) -> dict["Family", bool]:
        """Its kernels' families, and for each whether all its kernels are named after a GPU."""
        named: dict[Family, bool] = {}
        for kernel in self.kernels:
            key = kernel_family(kernel)
            named[key] = named.get(key, True) and bool(_GPU_WORD.search(kernel))
        return named

    @property
    def stored_size(self) -> int:
        """The bytes that its images take in the file."""
        return sum(image.payload.stored_size for image in self.images)


@lru_cache(maxsize=1024)
def processors(builds: Builds) -> frozenset[int | str]:
    """Return the processors that the builds are for."""
    return frozenset(build.processor for build in builds)


def generations(builds: Iterable[Build]) -> frozenset[int | str]:
    """Return the generations that the builds are for."""
    return frozenset(build.generation for build in builds)


def in_order(builds: Iterable[Build]) -> list[Build]:
    """Sort builds from the oldest GPU to the newest, as far as their names tell."""
    return sorted(builds, key=lambda build: (build.number or 0, build))


class Family(NamedTuple):
    """What is equal for the instances of a template, and for one kernel made for several GPUs.

    Attributes:
        name: the kernel's qualified name, with `*` for the name of a GPU.
        argument: that of its first template argument, if this is a class. It tells unrelated
            kernels apart that one template launches, as in `cutlass::Kernel<Operation>`.
    """

    name: str
    argument: str = ""

    @property
    def levels(self) -> tuple["Family", ...]:
        """The family with and without its argument."""
        return (self, Family(self.name)) if self.argument else (self,)


@lru_cache(maxsize=1 << 16)
def kernel_family(kernel: str) -> Family:
    """Return a kernel's family, from the start of its mangled name: demangling takes too long."""
    if not kernel.startswith("_Z"):
        return Family(_without_gpus(kernel))
    name, end = _qualified_name(kernel, len("_Z"))
    argument = _qualified_name(kernel, end + 1)[0] if kernel.startswith("I", end) else ""
    return Family(name or kernel, argument)


def _qualified_name(mangled: str, start: int) -> tuple[str, int]:
    """Return the name that is mangled at `start`, or "", and where it ends.

    Scopes with digits are left out: they spell versions, targets or a source's own hash.
    """
    nested = _NESTED.match(mangled, start)
    names: list[str] = []
    end = nested.end() if nested else start
    while (length := _LENGTH.match(mangled, end)) and (nested or not names):
        end = length.end() + int(length[1])
        names.append(mangled[length.end() : end])
    scopes = (name for name in names[:-1] if not _DIGIT.search(name))
    return _without_gpus("::".join([*scopes, *names[-1:]])), end


@lru_cache(maxsize=1 << 12)  # the instances of a template lie together
def _without_gpus(name: str) -> str:
    return _GPU_WORD.sub("*", name)
