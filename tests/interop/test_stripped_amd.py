"""Stripping an AMD code object hides a callee that may spill."""

import subprocess

import offbin
from support.toolchains import find

SOURCE = """
static __attribute__((device, noinline)) int pick(int at) {
    volatile int table[64];
    table[at] = at;
    return table[at / 2];
}
extern "C" __attribute__((global)) void k(int *p) { *p = pick(*p); }
"""


def test_spills_stay_unknown(tmp_path):
    (tmp_path / "k.hip").write_text(SOURCE)
    flags = ["--offload-arch=gfx90a", "-nogpulib", "-nogpuinc", "-O2", "--cuda-device-only"]
    flags += ["--no-gpu-bundle-output", "-c"]
    subprocess.run([find("clang-22"), *flags, "k.hip", "-o", "whole"], cwd=tmp_path, check=True)
    subprocess.run([find("llvm-strip-22"), "whole", "-o", "stripped"], cwd=tmp_path, check=True)
    for name in ("whole", "stripped"):
        (build,) = offbin.resources(offbin.open(tmp_path / name).images)
        assert build.resources.spills is None
