"""Specialized sources and missed targets, built with the real compilers, before and after prune."""

import subprocess

import pytest

import offbin
from support.toolchains import find

HIP = ["-xhip", "-nogpulib", "-nogpuinc", "-O2", "-fPIC"]
HIP_HEADER = """
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
"""
TIER = """
template <int N> __global__ void gemm(int* p) { *p = N; }
template __global__ void gemm<%d>(int*);
"""
PLAIN = "__global__ void %s(int* p) { *p = 1; }"
CUDA_SOURCES = {
    "plain": (PLAIN % "plain", "75 80 90"),
    "old": (TIER % 1, "75 80"),
    "new": (TIER % 2, "90"),
    "wgmma": (PLAIN % "wgmma", "90a"),
    "no_first": (PLAIN % "no_first", "80 90"),
    "no_last": (PLAIN % "no_last", "75 80"),
}
SOUND = ["plain", "old", "new", "wgmma"]


def build(folder, *command):
    subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)


def nvcc(folder, name, *options):
    text, targets = CUDA_SOURCES[name]
    (folder / f"{name}.cu").write_text(text)
    flags = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in targets.split()]
    build(folder, find("nvcc"), *flags, *options, "-Xcompiler=-fPIC", "-c", f"{name}.cu")


def failing(path, devices):
    findings = offbin.check(offbin.open(path), devices).findings
    return {(one.device, kernel) for one in findings for kernel in one.kernels}


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specialized")
    for name in CUDA_SOURCES:
        nvcc(folder, name)
    return folder


@pytest.mark.parametrize("devices", ["sm_75", "sm_90", "sm_75,sm_90", "sm_75,sm_80,sm_90"])
@pytest.mark.parametrize(
    ("broken", "lacks"), [("", ""), ("no_first", "sm_75"), ("no_last", "sm_90")]
)
def test_only_a_missed_target_fails(objects, tmp_path, devices, broken, lacks):
    inputs = [objects / f"{name}.o" for name in filter(None, [*SOUND, broken])]
    build(tmp_path, find("g++"), "-shared", "-s", *inputs, "-o", "lib.so")
    expected = {(lacks, f"_Z{len(broken)}{broken}Pi")} if broken and lacks in devices else set()
    assert failing(tmp_path / "lib.so", devices) == expected
    outcome = offbin.prune(tmp_path / "lib.so", devices, tmp_path / "small.so")
    if "," not in devices:
        assert any("has no code for" in note for note in outcome.notes) == bool(expected)
    assert failing(tmp_path / "small.so", devices) == expected


def test_an_input_of_a_cuda_device_link_that_missed_a_target(tmp_path):
    for name in ("plain", "no_last"):
        nvcc(tmp_path, name, "-rdc=true")
    flags = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in (75, 80, 90)]
    build(
        tmp_path,
        find("nvcc"),
        *flags,
        "-Xcompiler=-fPIC",
        "-dlink",
        "plain.o",
        "no_last.o",
        "-o",
        "d.o",
    )
    build(tmp_path, find("g++"), "-shared", "plain.o", "no_last.o", "d.o", "-o", "lib.so")
    assert failing(tmp_path / "lib.so", "sm_80,sm_90") == {("sm_90", "_Z7no_lastPi")}
    offbin.prune(tmp_path / "lib.so", "sm_90", tmp_path / "small.so")
    assert failing(tmp_path / "small.so", "sm_90") == {("sm_90", "_Z7no_lastPi")}


def test_hip_code_objects_that_differ_in_their_kernels(tmp_path):
    """One source may leave a kernel out for a target. A link of fewer sources has missed one."""

    def compiled(name, processor, text):
        (tmp_path / f"{name}.hip").write_text(HIP_HEADER + text)
        options = ["--cuda-device-only", "--no-gpu-bundle-output", "-fgpu-rdc", "-emit-llvm", "-c"]
        output = f"{name}.{processor}.bc"
        flags = [*HIP, *options, f"--offload-arch={processor}", "-o", output]
        build(tmp_path, find("clang-22"), *flags, f"{name}.hip")
        return output

    def bundled(sources):
        images = []
        for processor, texts in sources.items():
            inputs = [compiled(f"s{n}", processor, text) for n, text in enumerate(texts)]
            target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={processor}", "-nogpulib"]
            build(tmp_path, find("clang-22"), *target, *inputs, "-o", processor)
            images += offbin.open(tmp_path / processor).images
        offbin.wrap(images, tmp_path / "out.hipfb", format="bundle")
        return tmp_path / "out.hipfb"

    first, second = PLAIN % "a", PLAIN % "b"
    assert not failing(bundled({"gfx90a": [first], "gfx942": [first + second]}), "gfx90a")
    missed = bundled({"gfx90a": [first], "gfx942": [first, second]})
    assert failing(missed, "gfx90a") == {("gfx90a", "_Z1bPi")}
