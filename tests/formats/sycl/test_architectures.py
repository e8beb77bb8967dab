"""Architecture names and values."""

import pytest

import offbin
from offbin.formats.sycl import architectures

# From the device_architecture.def of DPC++ 2025.3 and 2026.2.
INTEL_GPUS = """
    bdw=200000000 skl=240000900 kbl=240400900 cfl=240800900 apl=240c00000 glk=241000000
    whl=241400000 aml=241800000 cml=241c00000 icllp=2c0000000 ehl=2c0800000 tgllp=300000000
    rkl=300400000 adl_s=300800000 adl_p=300c00000 adl_n=301000000 dg1=302800000 acm_g10=30dc00800
    acm_g11=30e000500 acm_g12=30e400000 pvc=30f000700 pvc_vg=30f400700 mtl_u=311800400
    mtl_h=311c00400 arl_h=312800400 bmg_g21=500400400 bmg_g31=500800000 lnl_m=501000400
    ptl_h=780000400 ptl_u=780400100 wcl=780c00000 nvl_s=781000400 nvl_u=781400400 nvl_p=8c2800000
    cri=8c2c00000
"""
ALIASES = """
    bxt=apl icl=icllp jsl=ehl tgl=tgllp rpl_s=adl_s dg2_g10=acm_g10 dg2_g11=acm_g11 dg2_g12=acm_g12
    mtl_s=mtl_u arl_u=mtl_u arl_s=mtl_u nvl_hx=nvl_s nvl_ul=nvl_s nvl_h=nvl_u
    12_60_7=pvc 30_4_0=nvl_s 30_5_0=nvl_u
"""
NVIDIA_GPUS = "50 52 53 60 61 62 70 72 75 80 86 87 89 90"
AMD_GPUS = """
    700 701 702 703 704 705 801 802 803 805 810 900 902 904 906 908 909 90a 90c 940 941 942 1010
    1011 1012 1013 1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 1103 1150 1151 1200 1201
"""


def pairs(table):
    return [item.split("=") for item in table.split()]


VALUES = {
    "x86_64": 3 << 56,
    "intel_cpu_spr": 3 << 56 | 0x800,
    "intel_cpu_gnr": 3 << 56 | 0x900,
    "intel_cpu_dmr": 3 << 56 | 0x1000,
    "nvidia_gpu_sm_90a": 1 << 56 | 0x90A0,
    **{f"intel_gpu_{name}": int(value, 16) for name, value in pairs(INTEL_GPUS)},
    **{f"nvidia_gpu_sm_{sm}": 1 << 56 | int(sm, 16) << 8 for sm in NVIDIA_GPUS.split()},
    **{f"amd_gpu_gfx{gfx}": 2 << 56 | int(gfx, 16) << 8 for gfx in AMD_GPUS.split()},
}


def test_values_are_the_compilers():
    assert {name: architectures.VALUES.get(name) for name in VALUES} == VALUES


@pytest.mark.parametrize(("alias", "name"), pairs(ALIASES))
def test_alias_means_its_architecture(alias, name):
    assert offbin.parse_condition(f"intel_gpu_{alias}") == offbin.ArchIs(f"intel_gpu_{name}")


def test_every_architecture_has_a_profile_that_states_its_source():
    sourced = {device.architecture for device in offbin.Device.profiles() if device.source}
    assert sourced == {*VALUES, *architectures.VALUES}


@pytest.mark.parametrize("revision", [0, 1, 5, 63])
def test_every_stepping_is_its_architecture(revision):
    for name, value in pairs(INTEL_GPUS):
        version = int(value, 16) >> 8 & ~63 | revision
        major, minor = version >> 22, version >> 14 & 255
        spellings = [f"intel_gpu_{major}_{minor}_{revision}", f"{major}_{minor}"]
        found = {architectures.of_intel_gpu(version), *map(architectures.canonical, spellings)}
        assert found == {f"intel_gpu_{name}"}


def test_unknown_versions_stay_unknown():
    assert architectures.of_intel_gpu(12 << 22 | 62 << 14) == architectures.UNKNOWN
    assert {architectures.canonical(name) for name in ("12", "12_60_x", "12_60_7_1")} == {None}


def test_cpus_go_by_the_drivers_numbers():
    found = map(architectures.of_x86_cpu, [8, 10, 16])
    assert list(found) == ["intel_cpu_spr", "intel_cpu_dmr", "x86_64"]
