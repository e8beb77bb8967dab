"""The names and 64-bit values of `sycl::ext::oneapi::experimental::architecture`.

They are defined in sycl/include/sycl/ext/oneapi/experimental/device_architecture.def.
"""

UNKNOWN = "unknown"

_INTEL_CPUS = {"x86_64": 0, "intel_cpu_spr": 8, "intel_cpu_gnr": 9, "intel_cpu_dmr": 16}
# Each is its graphics IP version: major, minor, revision.
_INTEL_GPUS = """
    bdw=8.0.0 skl=9.0.9 kbl=9.1.9 cfl=9.2.9 apl=9.3.0 glk=9.4.0 whl=9.5.0 aml=9.6.0 cml=9.7.0
    icllp=11.0.0 ehl=11.2.0 tgllp=12.0.0 rkl=12.1.0 adl_s=12.2.0 adl_p=12.3.0 adl_n=12.4.0
    dg1=12.10.0 acm_g10=12.55.8 acm_g11=12.56.5 acm_g12=12.57.0 pvc=12.60.7 pvc_vg=12.61.7
    mtl_u=12.70.4 mtl_h=12.71.4 arl_h=12.74.4 bmg_g21=20.1.4 bmg_g31=20.2.0 lnl_m=20.4.4
    ptl_h=30.0.4 ptl_u=30.1.1 wcl=30.3.0 nvl_s=30.4.4 nvl_u=30.5.4 nvl_p=35.10.0 cri=35.11.0
"""
_INTEL_ALIASES = """
    bxt=apl icl=icllp jsl=ehl tgl=tgllp rpl_s=adl_s dg2_g10=acm_g10 dg2_g11=acm_g11
    dg2_g12=acm_g12 mtl_s=mtl_u arl_u=mtl_u arl_s=mtl_u nvl_hx=nvl_s nvl_ul=nvl_s nvl_h=nvl_u
"""
# The further names that ocloc's -device takes (platforms.h in intel/compute-runtime).
_OCLOC_NAMES = """
    dg2=acm_g10 ats_m150=acm_g10 ats_m75=acm_g11 mtl=mtl_u mtl_m=mtl_u mtl_p=mtl_h rpl_p=adl_p
    bmg=bmg_g21 lnl=lnl_m ptl=ptl_h
"""
# From sm_100, gfx950 and gfx1152 on, DPC++ has no enumerator yet; they follow its rule.
_NVIDIA_GPUS = "50 52 53 60 61 62 70 72 75 80 86 87 89 90 100 103 110 120 121"
_AMD_GPUS = """
    700 701 702 703 704 705 801 802 803 805 810 900 902 904 906 908 909 90a 90c 940 941 942 950
    1010 1011 1012 1013 1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 1103 1150 1151 1152 1153
    1200 1201
"""


def _pairs(table: str) -> list[list[str]]:
    return [pair.split("=") for pair in table.split()]


def _intel_gpu_value(version: str) -> int:
    major, minor, revision = map(int, version.split("."))
    return (major << 22 | minor << 14 | revision) << 8


VALUES = {
    **{name: 3 << 56 | model << 8 for name, model in _INTEL_CPUS.items()},
    **{f"intel_gpu_{name}": _intel_gpu_value(version) for name, version in _pairs(_INTEL_GPUS)},
    **{f"nvidia_gpu_sm_{sm}": 1 << 56 | int(sm, 16) << 8 for sm in _NVIDIA_GPUS.split()},
    "nvidia_gpu_sm_90a": 1 << 56 | 0x90A0,
    **{f"amd_gpu_gfx{gfx}": 2 << 56 | int(gfx, 16) << 8 for gfx in _AMD_GPUS.split()},
}
_ALIASES = {f"intel_gpu_{alias}": f"intel_gpu_{name}" for alias, name in _pairs(_INTEL_ALIASES)}
# All revisions (steppings) of one major.minor version are one architecture.
_INTEL_GPUS_BY_VERSION = {
    tuple(version.split(".")[:2]): f"intel_gpu_{name}" for name, version in _pairs(_INTEL_GPUS)
}
# The driver's number for dmr is not that of its enumerator.
_INTEL_CPUS_BY_VERSION = {8: "intel_cpu_spr", 9: "intel_cpu_gnr", 10: "intel_cpu_dmr"}


def canonical(name: str) -> str | None:
    """Return an architecture's full name, or None if it is unknown.

    `name` may be an alias, a short name such as `pvc`, `sm_90` or `gfx90a`, or an Intel GPU's
    version with any revision or none, such as `12_60_5`.
    """
    for prefix in ("", "intel_gpu_", "nvidia_gpu_", "amd_gpu_"):
        full = _ALIASES.get(prefix + name, prefix + name)
        if full in VALUES:
            return full
    version = name.removeprefix("intel_gpu_").split("_")
    if len(version) <= 3 and all(map(str.isdecimal, version)):
        return _INTEL_GPUS_BY_VERSION.get(tuple(version[:2]))
    return None


def of_ocloc_name(name: str) -> str | None:
    """Return the GPU that ocloc calls so, as in `dg2`, `mtl-h` or `12.60.7`; None if unknown."""
    name = name.replace("-", "_").replace(".", "_")
    found = canonical(dict(_pairs(_OCLOC_NAMES)).get(name, name))
    return found if found and found.startswith("intel_gpu_") else None


def of_intel_gpu(ip_version: int) -> str:
    """Return the architecture of the GPU whose driver reports this IP version, or UNKNOWN."""
    return canonical(f"{ip_version >> 22}_{ip_version >> 14 & 0xFF}") or UNKNOWN


def gpu_version(name: str) -> str:
    """Return the major and minor IP version of a known Intel GPU, such as `12.60`."""
    return next(".".join(version) for version, gpu in _INTEL_GPUS_BY_VERSION.items() if gpu == name)


def of_x86_cpu(ip_version: int) -> str:
    """Return the architecture of the CPU for which Intel's runtime reports this IP version."""
    return _INTEL_CPUS_BY_VERSION.get(ip_version, "x86_64")


def with_low_word(word: int) -> tuple[str, ...]:
    """Return the architectures that a 32-bit condition word stands for. It may be several."""
    return tuple(name for name, value in VALUES.items() if value & 0xFFFFFFFF == word & 0xFFFFFFFF)
