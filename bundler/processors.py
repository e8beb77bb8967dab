"""Which NVIDIA and AMD processors run code that was built for which.

NVIDIA: the CUDA C++ Programming Guide on binary, PTX and family compatibility.
AMD: LLVM's AMDGPUUsage on target ids and generic processors, and the HIP runtime's table.
"""

import re
from collections.abc import Mapping

# Their cubins run on no other part, and they run no other part's.
_TEGRA = (32, 53, 62, 72, 87, 110)
_RENAMED_SM = {101: 110}
_GENERIC = {
    "gfx9-generic": "900 902 904 906 909 90c",
    "gfx9-4-generic": "942 950",
    "gfx10-1-generic": "1010 1011 1012 1013",
    "gfx10-3-generic": "1030 1031 1032 1033 1034 1035 1036",
    "gfx11-generic": "1100 1101 1102 1103 1150 1151 1152 1153 1154",
    "gfx11-7-generic": "1170 1171 1172",
    "gfx12-generic": "1200 1201",
    "gfx12-5-generic": "1250 1251",
}
AMD_SPIRV = "amdgcnspirv"

Rank = tuple[int, ...]  # the lowest is taken


def _sm(name: str) -> tuple[int, str] | None:
    match = re.fullmatch(r"(?:sm|compute)_(\d{2,3})([af]?)", name)
    return match and (_RENAMED_SM.get(int(match[1]), int(match[1])), match[2])


def is_known(target: str) -> bool:
    """Whether the rules here can tell what runs code for it."""
    name = target.partition(":")[0]
    return bool(
        _sm(name) or name in _GENERIC or name == AMD_SPIRV or re.fullmatch("gfx[0-9a-f]+", name)
    )


def nvidia_rank(built_for: str, is_ptx: bool, processor: str) -> Rank | str:
    """How well the code suits the processor, or why it does not."""
    code, device = _sm(built_for), _sm(processor)
    if code is None or device is None:
        return f"is for {built_for}"
    (number, suffix), (own, _) = code, device
    what = f"is {'PTX' if is_ptx else 'a cubin'} for {built_for}"
    if number > own:
        return f"{what}, which is newer than {processor}"
    if number != own:
        if suffix == "a":
            return f"{what}, which runs on that processor alone"
        if (suffix == "f" or not is_ptx) and number // 10 != own // 10:
            return (
                f"{what}, which runs only within its own {'family' if suffix else 'major version'}"
            )
        if not is_ptx and (number in _TEGRA or own in _TEGRA):
            return f"{what}; a Tegra part shares cubins with no other"
    return is_ptx, -number, "af".find(suffix) if suffix else 2


def features_of(target_id: str) -> dict[str, str]:
    """`gfx90a:xnack+` has {"xnack": "+"}."""
    return {feature[:-1]: feature[-1:] for feature in target_id.split(":")[1:]}


def amd_rank(built_for: str, processor: str, features: Mapping[str, str]) -> Rank | str:
    """`features` has the device's setting of each one that the code names."""
    name = built_for.partition(":")[0]
    if name == AMD_SPIRV:
        return (2,)
    if name != processor and processor.removeprefix("gfx") not in _GENERIC.get(name, "").split():
        return f"is for {name}, not {processor}"
    wanted = features_of(built_for)
    for feature, sign in wanted.items():
        if features.get(feature) != sign:
            return f"needs {feature}{sign}, and the device has {feature}{features.get(feature, '')}"
    return name != processor, -len(wanted)
