"""What code is built for, and what a vendor's module must say about it."""

from enum import StrEnum
from typing import NamedTuple, Protocol

from ...formats.code.kinds import Code


class Kind(StrEnum):
    """The runtime that loads an image. These values are strings, and compare equal to them.

    For any other runtime, `Image.kind` is the plain string that its container gives.

    Attributes:
        SYCL: a SYCL runtime.
        CUDA: NVIDIA's CUDA.
        HIP: AMD's HIP.
        OPENMP: an OpenMP offloading runtime.
    """

    SYCL = "sycl"
    CUDA = "cuda"
    HIP = "hip"
    OPENMP = "openmp"


SPIRV = "spir64"  # the family of the portable code, which a device compiles for itself
HOST_CPU = "x86_64"  # the family of OpenMP's code for the host's own processor


class Target(NamedTuple):
    """The name of what code is built for, taken apart. See `Image.parsed_target`.

    Attributes:
        text: the name as it was given, such as `gfx90a:xnack+` or `spir64-unknown-unknown`.
        family: the target's name in a SYCL descriptor, such as `spir64`, `spir64_gen` or `nvptx64`.
        processor: the processor, such as `sm_90a` or `gfx90a`; "" if the target names none.
        features: the processor's target features, such as `xnack+`.
        triple: the target triple: the one that was stated, or else the usual one.
        vendor: the vendor whose rules decide where the code runs; None if that is not known.
        embeds: for IR from `-fsycl-embed-ir`, the family of the code that it accompanies; otherwise
            "".
    """

    text: str
    family: str
    processor: str = ""
    features: frozenset[str] = frozenset()
    triple: str = ""
    vendor: "Vendor | None" = None
    embeds: str = ""

    @property
    def usual_kind(self) -> Kind:
        """The kind that code for it is taken for, where no container says."""
        return self.vendor.kind if self.vendor and not self.embeds else Kind.SYCL


def family_of(triple: str) -> str:
    """Return the name that the SYCL runtime knows a triple by. Upstream's `spirv64` is `spir64`."""
    name = triple.partition("-")[0]
    return SPIRV if name == "spirv64" else name


class Fit(NamedTuple):
    """How well code suits a device.

    Attributes:
        rank: the lowest is taken. Nothing says which of two equal ones a driver prefers.
        tie_break: our guess among those of equal rank, again the lowest.
        doubt: why only some releases of the runtime load it, or "".
        needs_link: whether only a device link takes it, and no runtime.
    """

    rank: tuple[int, ...]
    tie_break: int = 0
    doubt: str = ""
    needs_link: bool = False


class Misfit(NamedTuple):
    """Why code does not suit a device. It is not certain where our tables lack a name."""

    reason: str
    is_certain: bool = True


class HasCode(Protocol):
    """Bytes whose kind is found out only on demand, since that may unpack them."""

    @property
    def code_type(self) -> Code:
        """The kind of code."""


class Vendor(Protocol):
    """A maker of devices, with its rules for which code runs on which of them.

    Attributes:
        name: `nvidia`, `amd` or `intel`. Its file in `profiles/` has the same name.
        kind: the runtime that its code is assumed to be for, if no container says.
        all_sycl_families: the SYCL targets of any of its devices whose rules offbin knows.
    """

    name: str
    kind: Kind
    all_sycl_families: tuple[str, ...]

    def parse(self, text: str, triple: str) -> Target | None:
        """Return an image's target, or None if it is another vendor's. `triple` may be ""."""

    def architecture(self, name: str) -> str | None:
        """Return the full name of one of its devices, also one newer than our tables, or None."""

    def features(self, architecture: str) -> tuple[str, ...]:
        """Return the settings that may follow the name of one of its devices."""

    def device_target(self, architecture: str) -> Target:
        """Return one of its devices as a target."""

    def sycl_families(self, device: Target) -> tuple[str, ...]:
        """Return the families of SYCL code that the device loads, the preferred one first."""

    def fit(self, image: Target, code: HasCode, device: Target) -> Fit | Misfit:
        """Judge its own code for its own device, by the rules of CUDA, HIP and OpenMP."""

    def remedy(self, kind: str, device: Target) -> str:
        """Return how to build CUDA, HIP or OpenMP code for the device."""
