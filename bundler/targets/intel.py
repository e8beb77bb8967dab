"""Intel's GPUs, and x86-64 CPUs under Intel's runtimes. All of them load SPIR-V."""

import re

from ...formats.sycl import architectures
from .target import HOST_CPU, SPIRV, Fit, HasCode, Kind, Misfit, Target, family_of

# The families of SYCL code that is compiled ahead of time, by the type of device.
NATIVE_FAMILIES = {"cpu": "spir64_x86_64", "gpu": "spir64_gen", "accelerator": "spir64_fpga"}
_GPU_PREFIX = "intel_gpu_"
_NEW_GPU = r"(?:intel_gpu_)?([3-9][0-9])_([0-9]{1,2})(?:_[0-9]{1,2})?"  # major, minor, revision


class Intel:
    """The `Vendor` of DPC++."""

    name = "intel"
    kind = Kind.SYCL
    features: tuple[str, ...] = ()
    all_sycl_families = (SPIRV, *NATIVE_FAMILIES.values())

    def __reduce__(self) -> str:
        return "VENDOR"  # vendors compare by identity, which a pickle must keep

    def parse(self, text: str, triple: str) -> Target | None:
        if not text.startswith(("spir", HOST_CPU)):
            return None
        usual = text if "-" in text else f"{text}-unknown-unknown"
        return Target(text, family_of(text), triple=triple or usual, vendor=self)

    def architecture(self, name: str) -> str | None:
        known = architectures.canonical(name)
        if known:
            return known if known == HOST_CPU or known.startswith("intel_") else None
        version = re.fullmatch(_NEW_GPU, name)
        return version and f"{_GPU_PREFIX}{version[1]}_{version[2]}"

    def device_target(self, architecture: str) -> Target:
        family = SPIRV if architecture.startswith(_GPU_PREFIX) else HOST_CPU
        return Target(architecture, family, architecture, vendor=self)

    def sycl_families(self, device: Target) -> tuple[str, ...]:
        return NATIVE_FAMILIES["cpu" if device.family == HOST_CPU else "gpu"], SPIRV

    def fit(self, image: Target, code: HasCode, device: Target) -> Fit | Misfit:
        if (image.family == HOST_CPU) == (device.family == HOST_CPU):
            return Fit((0,))
        return Misfit(f"is for {image.text}")

    def remedy(self, kind: str, device: Target) -> str:
        if device.family == HOST_CPU:
            return "compile its source with -fopenmp-targets=x86_64-pc-linux-gnu"
        return "compile its source with icpx -fiopenmp -fopenmp-targets=spir64"


VENDOR = Intel()
