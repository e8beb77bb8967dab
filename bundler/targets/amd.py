"""AMD's GPUs: LLVM's AMDGPUUsage on target ids and generic processors, and HIP's own table."""

import re

from ...formats.code import kinds
from ...formats.sycl import architectures
from .target import Fit, HasCode, Kind, Misfit, Target

FAMILY = "amdgcn"
TRIPLE = kinds.TRIPLES[FAMILY]
_PREFIX = "amd_gpu_"
_EMBEDDED_IR = f"llvm_{FAMILY}"
SPIRV_PROCESSOR, _SPIRV_TRIPLE = "amdgcnspirv", "spirv64-amd-amdhsa"
_PROCESSOR = r"gfx([6-9]|1[0-9])([0-9])[0-9a-f]"  # the major version, the minor, the stepping
_GENERIC_NAME = r"gfx([0-9]+)(?:-([0-9]))?-generic"
# As every release of HIP that knows the generic processor has them.
_GENERIC_MEMBERS = {
    "gfx9-generic": "900 902 904 906 909 90c",
    "gfx9-4-generic": "942 950",
    "gfx10-1-generic": "1010 1011 1012 1013",
    "gfx10-3-generic": "1030 1031 1032 1033 1034 1035 1036",
    "gfx11-generic": "1100 1101 1102 1103 1150 1151 1152 1153",
    "gfx11-7-generic": "",
    "gfx12-generic": "1200 1201",
    "gfx12-5-generic": "",
    "gfx13-generic": "1310",
}
_FEATURES = {
    "xnack": "801 810 900 902 904 906 908 909 90a 90c 940 941 942 950 1010 1011 1012 1013",
    "sramecc": "906 908 90a 940 941 942 950",
}
# Debian's rocBLAS, like HSA_OVERRIDE_GFX_VERSION, runs these with the code of the processor given.
STAND_INS = {
    f"gfx{member}": base
    for base, members in (
        ("gfx900", "902 909 90c"),
        ("gfx1010", "1011 1012 1013"),
        ("gfx1030", "1031 1032 1033 1034 1035 1036"),
    )
    for member in members.split()
}
_OWN, _GENERIC, _PORTABLE = (0,), (1,), (2,)


class Amd:
    """The `Vendor` of HIP."""

    name = "amd"
    kind = Kind.HIP
    all_sycl_families: tuple[str, ...] = (FAMILY,)

    def __reduce__(self) -> str:
        return "VENDOR"  # vendors compare by identity, which a pickle must keep

    def parse(self, text: str, triple: str) -> Target | None:
        processor, *features = text.split(":")
        if processor == SPIRV_PROCESSOR:
            return Target(
                text, SPIRV_PROCESSOR, SPIRV_PROCESSOR, triple=triple or _SPIRV_TRIPLE, vendor=self
            )
        if processor.startswith("gfx"):
            triple = triple if triple.startswith(FAMILY) else TRIPLE
            return Target(text, FAMILY, processor, frozenset(features), triple, self)
        if not any(
            name.startswith((FAMILY, _EMBEDDED_IR, "spirv64-amd")) for name in (text, triple)
        ):
            return None
        family, usual = text.partition("-")[0], text if "-" in text else TRIPLE
        embeds = FAMILY if family == _EMBEDDED_IR else ""
        return Target(text, family, triple=triple or usual, vendor=self, embeds=embeds)

    def architecture(self, name: str) -> str | None:
        processor = name.removeprefix(_PREFIX)
        return _PREFIX + processor if re.fullmatch(_PROCESSOR, processor) else None

    def features(self, architecture: str) -> tuple[str, ...]:
        is_new = architecture not in architectures.VALUES
        number = architecture.removeprefix(f"{_PREFIX}gfx")
        names = [name for name, owners in _FEATURES.items() if is_new or number in owners.split()]
        return tuple(name + sign for name in names for sign in "+-")

    def device_target(self, architecture: str) -> Target:
        processor = architecture.removeprefix(_PREFIX)
        return Target(architecture, FAMILY, processor, triple=TRIPLE, vendor=self)

    def sycl_families(self, device: Target) -> tuple[str, ...]:
        return self.all_sycl_families

    def fit(self, image: Target, code: HasCode, device: Target) -> Fit | Misfit:
        verdict = _fit(image.processor or image.text, device.processor)
        if isinstance(verdict, Misfit):
            return verdict
        if missing := sorted(image.features - device.features):
            name = missing[0][:-1]
            setting = next((one for one in device.features if one[:-1] == name), name)
            return Misfit(f"needs {missing[0]}, and the device has {setting}")
        return verdict._replace(tie_break=-len(image.features))

    def remedy(self, kind: str, device: Target) -> str:
        target_id = ":".join([device.processor, *sorted(device.features)])
        return f"compile its source with --offload-arch={target_id}"


VENDOR = Amd()


def _fit(built_for: str, processor: str) -> Fit | Misfit:
    """Judge by the processors alone. HIP takes its own code, else generic code, else SPIR-V."""
    if built_for == processor:
        return Fit(_OWN)
    if built_for == SPIRV_PROCESSOR:
        return Fit(_PORTABLE)
    if processor.removeprefix("gfx") in _GENERIC_MEMBERS.get(built_for, "").split():
        return Fit(_GENERIC)
    if _may_be_member(processor, built_for):
        doubt = f"only some releases of HIP know {processor} as a member of {built_for}"
        return Fit(_GENERIC, doubt=doubt)
    is_known = built_for in _GENERIC_MEMBERS or bool(re.fullmatch("gfx[0-9a-f]+", built_for))
    return Misfit(f"is for {built_for}, not {processor}", is_known)


def _may_be_member(processor: str, generic: str) -> bool:
    """Return whether a processor that is newer than HIP's table is named like the family."""
    own, family = re.fullmatch(_PROCESSOR, processor), re.fullmatch(_GENERIC_NAME, generic)
    if not (own and family) or _PREFIX + processor in architectures.VALUES:
        return False
    has_narrower_family = f"gfx{own[1]}-{own[2]}-generic" in _GENERIC_MEMBERS
    return own[1] == family[1] and (own[2] == family[2] if family[2] else not has_narrower_family)
