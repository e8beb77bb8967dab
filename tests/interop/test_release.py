"""`diff` and `size` on what nvcc and clang build."""

import re
import subprocess
from functools import cache

import pytest

import offbin
from support.command import run
from support.toolchains import find, find_nvdisasm

HEAVY = """
extern "C" __global__ void BOUNDS heavy(float *p) {
  float v[48];
#pragma unroll
  for (int i = 0; i < 48; i++) v[i] = p[threadIdx.x + 1024 * i];
  for (int n = 0; n < p[0]; n++)
#pragma unroll
    for (int i = 0; i < 48; i++) v[i] = v[i] * v[(i + 7) % 48] + n;
#pragma unroll
  for (int i = 0; i < 48; i++) p[threadIdx.x + 1024 * i] = v[i];
}
"""
WITH_CUB = """
#include <cub/block/block_reduce.cuh>
template <class T> __global__ void sum(T *p, cub::KeyValuePair<int, T> *q) {
  *p = cub::BlockReduce<T, 64>().Sum(q[threadIdx.x].value);
}
namespace { __global__ void hidden(int *p) { *p = 2; } }
void launch(float *p) { sum<float><<<1, 64>>>(p, 0); hidden<<<1, 1>>>(0); }
"""
CALLER = """
#define DEVICE __attribute__((device))
FIRST
DEVICE __attribute__((noinline)) float helper(float x) { return x OPERATOR 3; }
extern "C" __attribute__((global)) void caller(float *p) {
  for (int i = 0; i < p[1]; i++) p[0] = helper(p[0]);
}
"""
FIRST = """
DEVICE __attribute__((noinline)) float before(float x) { return x * x + 1; }
extern "C" __attribute__((global)) void first(float *p) { while (*p < 9) *p = before(*p); }
"""
TEMPLATE = """
template <class T> __global__ void both(T *p) { p[threadIdx.x] += 1; }
static __global__ void own(float *p) { BODY }
void NAME(float *p) { both<<<1, 1>>>(p); own<<<1, 1>>>(p); }
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @cache
    def compiled(source, flags, compiler="nvcc", name="k.cu"):
        folder = tmp_path_factory.mktemp("release")
        (folder / name).write_text(source)
        command = [find(compiler), *flags.split(), name, "-o", "out.o"]
        subprocess.run(command, cwd=folder, check=True, timeout=120)
        return folder / "out.o"

    return compiled


def test_new_spill_fails_the_gate_and_its_cure_does_not(build):
    roomy, tight = (
        build(HEAVY.replace("BOUNDS", bounds), "-fatbin -arch=sm_80")
        for bounds in ("", "__launch_bounds__(1024, 2)")
    )
    status, out, _ = run("diff", roomy, tight, "--fail-on-regression")
    assert (status, "1 with a new spill" in out) == (1, True)
    spill, stack = offbin.diff(offbin.open(roomy), offbin.open(tight)).regressions
    assert (spill.kernel, spill.resource, spill.old) == ("heavy", "spills", 0)
    assert (stack.resource, stack.old) == ("stack", 0)
    assert min(spill.new, stack.new) > 0
    cure = ("diff", tight, roomy, "--fail-on-regression")
    assert run(*cure, "--resource", "spills,stack").status == 0
    assert [one["resource"] for one in run(*cure, "--json").json["regressions"]] == ["registers"]


CALLED = HEAVY.replace('extern "C" __global__', "__device__ __noinline__").replace("heavy", "work")
CALLED += 'extern "C" __global__ void heavy(float *p) { work(p); }'


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (HEAVY, "-rdc=true"),
        (HEAVY.replace('extern "C"', "").replace("float *p", "float *p, int more"), ""),
        (CALLED, "-rdc=true"),
    ],
    ids=["relocatable", "another signature", "in a function that it calls"],
)
def test_new_spill_fails_the_gate_beside_another_change(build, source, flags):
    roomy = build(HEAVY.replace("BOUNDS", ""), "-fatbin -arch=sm_80")
    tight = build(source.replace("BOUNDS", ""), f"-fatbin -arch=sm_80 -maxrregcount=32 {flags}")
    status, out, _ = run("diff", roomy, tight, "--fail-on-regression", "--resource", "spills")
    assert (status, "1 with a new spill" in out) == (1, True)


def test_a_larger_stack_counts_as_spills_where_the_compiler_marks_none(build, tmp_path):
    paths = []
    for name, flags in (("old", ""), ("new", "-maxrregcount=32")):
        code = build(HEAVY.replace("BOUNDS", ""), f"-cubin -arch=sm_80 {flags}").read_bytes()
        # As from CUDA 12.4: its version, and an attribute that means nothing for the marks.
        code = re.sub(rb"(?s)\x04\x37\x04\0.\0\0\0", b"\x04\x37\x04\0\x7c\0\0\0", code)
        code = re.sub(rb"(?s)\x04\x55(?=..\x01\0\0\0)", b"\x04\x7f", code)
        paths.append(tmp_path / name)
        paths[-1].write_bytes(code)
    status, out, _ = run("diff", *paths, "--fail-on-regression", "--resource", "spills")
    assert (status, "bytes of stack, which may be spills" in out) == (1, True)


@pytest.mark.parametrize("mode", ["", "-rdc=true"])
def test_cub_kernel_for_two_lists_of_architectures(build, mode):
    flags = f"-fatbin {mode} -gencode=arch=compute_80,code=sm_80"
    flags += " -gencode=arch=compute_100,code=[sm_100,compute_100]"
    old, new = (
        build(WITH_CUB, flags),
        build(WITH_CUB, f"{flags} -gencode=arch=compute_90,code=sm_90"),
    )
    assert set(offbin.open(old).images[0].kernels) != set(offbin.open(new).images[0].kernels)
    result = offbin.diff(offbin.open(old), offbin.open(new))
    assert (result.added, result.removed) == ([], [])
    changes = {change for found in result.changed.values() for change in found}
    assert changes == {("cuda sm_90 elf", "copies", 0, 1)}


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("nvcc", "-fatbin -arch=sm_80"),
        (
            "clang-22",
            "-xhip -nogpulib -nogpuinc -O2 --offload-arch=gfx942 --offload-device-only -c",
        ),
    ],
)
def test_code_that_only_moved_is_no_change(build, compiler, flags):
    if compiler == "nvcc":
        find_nvdisasm()

    def changed_lines(operator):
        old = build(CALLER.replace("FIRST", "").replace("OPERATOR", "+"), flags, compiler)
        new = build(CALLER.replace("FIRST", FIRST).replace("OPERATOR", operator), flags, compiler)
        (kernel,) = run("diff", old, new, "--kernel", "caller", "--json").json["changed"]
        assert [one["error"] for one in kernel["code"]] == [None] * len(offbin.open(old).images)
        return [[line for line in one["diff"] if line[0] in "+-"] for one in kernel["code"]]

    assert not any(changed_lines("+"))
    for removed, added in changed_lines("*"):
        assert ("add" in removed.lower(), "mul" in added.lower()) == (True, True)


def test_size_finds_the_template_of_two_sources_and_relocatable_code(build, tmp_path):
    bodies = {"a": "*p = 1;", "b": "for (int i = 0; i < *p; i++) p[i + 1] = sinf(p[i]);"}
    objects = [
        build(
            TEMPLATE.replace("NAME", name).replace("BODY", body),
            "-c -arch=sm_80",
            name=f"{name}.cu",
        )
        for name, body in bodies.items()
    ]
    subprocess.run([find("ld"), "-r", *objects, "-o", tmp_path / "both.o"], check=True)
    result = offbin.size(offbin.open(tmp_path / "both.o"))
    assert {(offbin.demangle(one.name), one.target) for one in result.duplicate_kernels} == {
        ("void both<float>(float*)", "cuda sm_80"),
        ("void both<float>(float*)", "cuda sm_80 PTX"),
    }
    assert "both<float>" in run("size", tmp_path / "both.o", "--by", "duplicate").out
    assert result.relocatable == []
    relocatable = build(HEAVY.replace("BOUNDS", ""), "-dc -arch=sm_80")
    result = offbin.size(offbin.open(relocatable))
    assert result.relocatable == result.targets
    assert "100.0% of the device code" in run("size", relocatable).out
