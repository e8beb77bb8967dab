"""Intel's GPUs, and x86-64 CPUs under Intel's runtimes. All of them load SPIR-V."""

import re

from ...formats.code import kinds
from ...formats.sycl import architectures
from .target import HOST_CPU, SPIRV, Fit, HasCode, Kind, Misfit, Target, family_of

# The families of SYCL code that is compiled ahead of time, by the type of device.
NATIVE_FAMILIES = {"cpu": "spir64_x86_64", "gpu": "spir64_gen", "accelerator": "spir64_fpga"}
GPU_FAMILY = NATIVE_FAMILIES["gpu"]
GPU_PREFIX = "intel_gpu_"
# The other GPUs that the driver loads a GPU's code on (platforms.h in intel/compute-runtime).
_COMPATIBLE = {
    "acm_g10": ("acm_g11", "acm_g12"),
    "mtl_u": ("mtl_h",),
    "bmg_g21": ("bmg_g31", "lnl_m"),
    "ptl_h": ("ptl_u", "wcl", "nvl_s"),
}
# A platform's name is the first word of its GPUs' names. These also go by another.
_OTHER_PLATFORMS = {"acm": "dg2", "mtl": "arl", "apl": "bxt", "ehl": "jsl"}
_OWN, _BORROWED, _RECOMPILED = (0,), (1,), (2,)
_NEW_GPU = r"(?:intel_gpu_)?([3-9][0-9])_([0-9]{1,2})(?:_[0-9]{1,2})?"  # major, minor, revision


class Intel:
    """The `Vendor` of DPC++."""

    name = "intel"
    kind = Kind.SYCL
    all_sycl_families = (SPIRV, *NATIVE_FAMILIES.values())

    def __reduce__(self) -> str:
        return "VENDOR"  # vendors compare by identity, which a pickle must keep

    def parse(self, text: str, triple: str) -> Target | None:
        if not text.startswith(("spir", HOST_CPU)):
            return None
        usual = text if "-" in text else f"{text}-unknown-unknown"
        return Target(text, family_of(text), triple=triple or usual, vendor=self)

    def architecture(self, name: str) -> str | None:
        known = architectures.canonical(name) or architectures.of_ocloc_name(name)
        if known:
            return known if known == HOST_CPU or known.startswith("intel_") else None
        version = re.fullmatch(_NEW_GPU, name.replace(".", "_"))
        return version and f"{GPU_PREFIX}{version[1]}_{version[2]}"

    def features(self, architecture: str) -> tuple[str, ...]:
        return ()

    def device_target(self, architecture: str) -> Target:
        family = SPIRV if architecture.startswith(GPU_PREFIX) else HOST_CPU
        return Target(architecture, family, architecture, vendor=self)

    def sycl_families(self, device: Target) -> tuple[str, ...]:
        return NATIVE_FAMILIES["cpu" if device.family == HOST_CPU else "gpu"], SPIRV

    def fit(self, image: Target, code: HasCode, device: Target) -> Fit | Misfit:
        if (image.family == HOST_CPU) != (device.family == HOST_CPU):
            return Misfit(f"is for {image.text}")
        if image.family == GPU_FAMILY and image.processor:
            return _fit_gpu(image.processor, device.processor)
        if image.family == GPU_FAMILY and code.code_type is kinds.SPIRV:
            return Fit(_RECOMPILED)  # the driver compiles it, under Level Zero and OpenCL alike
        return Fit(_OWN)

    def remedy(self, kind: str, device: Target) -> str:
        if device.family == HOST_CPU:
            return "compile its source with -fopenmp-targets=x86_64-pc-linux-gnu"
        return "compile its source with icpx -fiopenmp -fopenmp-targets=spir64"


VENDOR = Intel()


def gpu_code(name: str) -> Target:
    """Return the target of native code for the GPU that has this name or version."""
    processor = VENDOR.architecture(name) or name
    triple = f"{GPU_FAMILY}-unknown-unknown"
    return Target(processor, GPU_FAMILY, processor, triple=triple, vendor=VENDOR)


def is_looked_up(member: str, processor: str) -> bool:
    """Return whether a GPU's driver may open the member of a multi-device image by its name.

    It takes the first name that merely starts with the GPU's version, or with its platform or a
    compatible one (device_binary_format_ar.cpp). So `12.10.0` is opened for 12.1 too, and lends
    its IR though its code does not fit.
    """
    if processor not in architectures.VALUES:
        return True
    own = processor.removeprefix(GPU_PREFIX)
    lenders = [name for name, others in _COMPATIBLE.items() if own in others]
    platforms = [name.partition("_")[0] for name in (own, *lenders)]
    platforms += [_OTHER_PLATFORMS[name] for name in platforms if name in _OTHER_PLATFORMS]
    return member.startswith((architectures.gpu_version(processor), *platforms))


def _fit_gpu(built_for: str, processor: str) -> Fit | Misfit:
    if built_for == processor:
        return Fit(_OWN)
    others = _COMPATIBLE.get(built_for.removeprefix(GPU_PREFIX), ())
    if processor.removeprefix(GPU_PREFIX) in others:
        return Fit(_BORROWED)
    are_known = built_for in architectures.VALUES and processor in architectures.VALUES
    return Misfit(f"is for {built_for}, not {processor}", are_known)
