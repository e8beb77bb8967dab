"""Which NVIDIA and AMD processors run code that was built for which.

NVIDIA: the CUDA C++ Programming Guide on binary, PTX and family compatibility.
AMD: LLVM's AMDGPUUsage on target ids and generic processors, and the HIP runtime's table.
"""

import re
from collections.abc import Mapping

# Whether these share cubins with the rest of their major version depends on the driver.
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
# LLVM has these in a generic processor, while some or all releases of HIP do not.
_NOT_IN_HIPS_TABLE = ("gfx1154", "gfx1170", "gfx1171", "gfx1172", "gfx1250", "gfx1251")
AMD_SPIRV = "amdgcnspirv"

Rank = tuple[int, ...]  # the lowest is taken


def _sm(name: str, is_ptx: bool = False) -> tuple[int, str] | None:
    """Return the number and the suffix. Plain PTX keeps its place when a processor is renamed."""
    match = re.fullmatch(r"(?:sm|compute)_(\d{2,3})([af]?)", name)
    if match is None:
        return None
    number, suffix = int(match[1]), match[2]
    return number if is_ptx and not suffix else _RENAMED_SM.get(number, number), suffix


def is_known(target: str) -> bool:
    """Whether the rules here can tell what runs code for it."""
    name = target.partition(":")[0]
    return bool(
        _sm(name) or name in _GENERIC or name == AMD_SPIRV or re.fullmatch("gfx[0-9a-f]+", name)
    )


def nvidia_rank(built_for: str, is_ptx: bool, processor: str) -> Rank | str:
    """How well the code suits the processor, or why it does not."""
    code, device = _sm(built_for, is_ptx), _sm(processor)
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
    return is_ptx, -number, "af".find(suffix) if suffix else 2


def nvidia_doubt(built_for: str, is_ptx: bool, processor: str) -> str:
    """Return why only some drivers load code that `nvidia_rank` accepts, or ""."""
    code, device = _sm(built_for, is_ptx), _sm(processor)
    if code is None or device is None or code[0] == device[0]:
        return ""
    if not is_ptx and (code[0] in _TEGRA or device[0] in _TEGRA):
        return "only some drivers share cubins between a Tegra part and another"
    old_name = next((old for old, new in _RENAMED_SM.items() if new == device[0]), None)
    if old_name and code[0] > old_name:
        return f"only drivers that call the device sm_{device[0]} take PTX newer than sm_{old_name}"
    return ""


def amd_doubt(built_for: str, processor: str) -> str:
    """Return why only some runtimes load code that `amd_rank` accepts, or ""."""
    name = built_for.partition(":")[0]
    if name in _GENERIC and processor in _NOT_IN_HIPS_TABLE:
        return f"only some releases of HIP know {processor} as a member of {name}"
    return ""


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
