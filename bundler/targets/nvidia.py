"""NVIDIA's GPUs: the CUDA C++ Programming Guide on binary, PTX and family compatibility."""

import re

from ...formats.code import kinds
from ...formats.sycl import architectures
from .target import Fit, HasCode, Kind, Misfit, Target, family_of

FAMILY = "nvptx64"
TRIPLE = kinds.TRIPLES[FAMILY]
_PREFIX = "nvidia_gpu_"
_EMBEDDED_IR = f"llvm_{FAMILY}"
_CUBIN = "a cubin"
_FORMS = {kinds.PTX: "PTX", kinds.BITCODE: "IR", kinds.LTO: "LTO IR"}
# Whether these share cubins with the rest of their major version depends on the driver.
_TEGRA = (32, 53, 62, 72, 87, 110)
_RENAMED = {101: 110}
# Devices without a profile. Any other number is taken for a slip, such as sm_900 for sm_90.
_UNPROFILED = (30, 32, 35, 37, 88, *range(100, 300))


def number_and_suffix(processor: str) -> tuple[int, str] | None:
    """Return (90, "a") for `sm_90a` or `compute_90a`, and None for what is no such name."""
    match = re.fullmatch(r"(?:sm|compute)_([0-9]{2,4})([af]?)", processor)
    return match and (int(match[1]), match[2])


class Nvidia:
    """The `Vendor` of CUDA."""

    name = "nvidia"
    kind = Kind.CUDA
    all_sycl_families: tuple[str, ...] = (FAMILY,)

    def __reduce__(self) -> str:
        return "VENDOR"  # vendors compare by identity, which a pickle must keep

    def parse(self, text: str, triple: str) -> Target | None:
        if text.startswith(("sm_", "compute_")):
            triple = triple if triple.startswith("nvptx") else TRIPLE
            return Target(text, family_of(triple), text, triple=triple, vendor=self)
        if not (text.startswith(("nvptx", "llvm_nvptx")) or triple.startswith("nvptx")):
            return None
        family, usual = family_of(text), text if "-" in text else TRIPLE
        embeds = FAMILY if family == _EMBEDDED_IR else ""
        return Target(text, family, triple=triple or usual, vendor=self, embeds=embeds)

    def architecture(self, name: str) -> str | None:
        short = name.removeprefix(_PREFIX)
        parts = number_and_suffix(short) if short.startswith("sm_") else None
        if parts is None:
            return None
        plain = f"{_PREFIX}sm_{parts[0]}"
        is_plausible = plain in architectures.VALUES or parts[0] in _UNPROFILED
        return architectures.canonical(name) or (plain if is_plausible else None)

    def features(self, architecture: str) -> tuple[str, ...]:
        return ()

    def device_target(self, architecture: str) -> Target:
        processor = architecture.removeprefix(_PREFIX)
        return Target(architecture, FAMILY, processor, triple=TRIPLE, vendor=self)

    def sycl_families(self, device: Target) -> tuple[str, ...]:
        return self.all_sycl_families

    def fit(self, image: Target, code: HasCode, device: Target) -> Fit | Misfit:
        verdict = _fit(image, _FORMS.get(code.code_type, _CUBIN), device.processor)
        if isinstance(verdict, Fit) and code.code_type is kinds.LTO:
            return verdict._replace(needs_link=True)
        return verdict

    def remedy(self, kind: str, device: Target) -> str:
        if kind == Kind.CUDA:
            virtual = device.processor.replace("sm_", "compute_")
            return f"compile its source with -gencode arch={virtual},code={device.processor}"
        return f"compile its source with --offload-arch={device.processor}"


VENDOR = Nvidia()


def _fit(image: Target, form: str, processor: str) -> Fit | Misfit:
    """Judge code of one of `_FORMS`, which all follow the rules of PTX, or a cubin."""
    is_ptx = form is not _CUBIN
    built_for, device = number_and_suffix(image.processor), number_and_suffix(processor)
    if built_for is None or device is None:
        return Misfit(f"is for {image.text}", is_certain=False)
    (number, suffix), own = built_for, _RENAMED.get(device[0], device[0])
    if suffix or not is_ptx:  # plain PTX keeps its place in the order when a processor is renamed
        number = _RENAMED.get(number, number)
    what = f"is {form} for {image.text}"
    if number > own:
        return Misfit(f"{what}, which is newer than {processor}")
    if number != own and suffix == "a":
        return Misfit(f"{what}, which runs on that processor alone")
    if (suffix or not is_ptx) and number // 10 != own // 10:
        limit = "family" if suffix else "major version"
        return Misfit(f"{what}, which runs only within its own {limit}")
    if is_ptx and not suffix and number > device[0]:
        # A later driver takes it under the device's new name, so `prune` must keep it.
        return Misfit(f"{what}, which is newer than {processor}", is_certain=False)
    shares_with_tegra = not is_ptx and number != own and (number in _TEGRA or own in _TEGRA)
    doubt = "only some drivers share cubins between a Tegra part and another"
    return Fit((is_ptx, -number), ("a", "f", "").index(suffix), doubt if shares_with_tegra else "")
