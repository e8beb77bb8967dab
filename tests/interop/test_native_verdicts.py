"""Verdicts on CUDA, HIP and OpenMP programs that the real compilers build, sound or not."""

import subprocess
from pathlib import Path

import pytest

import offbin
from support import FIXTURES
from support.command import run
from support.toolchains import find, find_linker

MISMATCH = FIXTURES / "verdicts/mismatch.hip"
HIP = ["-x", "hip", "-nogpulib", "-nogpuinc", "--offload-arch=gfx90a"]
OLD, NEW = ["--no-offload-new-driver"], ["--offload-new-driver", "-fgpu-rdc"]
WITH_PTX = ["-rdc=true", "-Xcompiler", "-fPIC", "-gencode=arch=compute_80,code=[sm_80,compute_80]"]
OPENMP = ["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "-nogpulib", "-fPIC"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tool(name, *arguments):
    result = subprocess.run([find(name), *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def verdicts(path, device):
    return {one.kernel: one.ok for one in offbin.resolve_all(offbin.open(path), device)}


def assert_only_step_is_missing(path):
    found = verdicts(path, "gfx90a")
    assert found == {"sound": True, "_Z4stepILi32EEvPi": True, "_Z4stepILi1EEvPi": False}
    assert [one.kernels for one in offbin.check(offbin.open(path), "gfx90a").findings] == [
        ("_Z4stepILi1EEvPi",)
    ]
    (fault,) = offbin.verify(offbin.open(path)).faults
    assert "step<1>" in fault.message


@pytest.mark.parametrize(
    "flags", ["-O0 -fPIC", "-O2 -fPIC -fno-plt", "-O2 -fno-pic", "-O2 -fPIC --target=aarch64-linux"]
)
def test_a_registered_kernel_without_code_fails_even_when_stripped(flags):
    tool("clang-22", *HIP, *OLD, *flags.split(), "-c", MISMATCH, "-o", "k.o")
    mode = ["-shared"] if "-fPIC" in flags else ["-e0", "--unresolved-symbols=ignore-all"]
    tool(find_linker("lld"), "-s", *mode, "k.o", "-o", "linked")
    assert_only_step_is_missing("k.o")
    assert_only_step_is_missing("linked")


def test_so_it_does_with_the_new_drivers_entries():
    flags = [*HIP, *NEW, "-O2", "-fPIC", "-shared", "-s", "-nostdlib", "-no-hip-rt"]
    tool("clang-22", *flags, MISMATCH, "-o", "linked")
    assert_only_step_is_missing("linked")


def test_a_hip_device_link_that_never_ran():
    tool("clang-22", *HIP, *NEW, "-fPIC", "-c", MISMATCH, "-o", "k.o")
    tool("gcc", "-shared", "-s", "k.o", "-o", "k.so")
    for command in (["verify"], ["check", "--for", "gfx90a"], ["resolve", "-d", "gfx90a"]):
        status, out, err = run(*command, "k.so")
        assert status
        assert "its device link never ran" in out + err


def test_the_driver_links_relocatable_ptx_again():
    Path("a.cu").write_text('extern "C" __global__ void a(int *p) { *p = 1; }')
    Path("b.cu").write_text('extern "C" __global__ void b(int *p) { *p = 2; }')
    tool("nvcc", *WITH_PTX, "-c", "a.cu")
    tool("nvcc", *WITH_PTX[:3], "-gencode=arch=compute_80,code=sm_80", "-c", "b.cu")
    tool("nvcc", *WITH_PTX, "-shared", "a.o", "-o", "a.so")
    tool("nvcc", *WITH_PTX, "-shared", "a.o", "b.o", "-o", "both.so")

    assert offbin.resolve(offbin.open("a.so"), "sm_80").main.code == "elf"
    assert verdicts("a.so", "sm_75") == {"a": False}
    assert verdicts("both.so", "sm_90") == {"a": True, "b": False}
    assert run("prune", "a.so", "--for", "sm_90", "-o", "pruned.so").status == 0
    assert [image.code for image in offbin.open("pruned.so").images] == ["ptx"]
    for path in ("a.so", "pruned.so"):
        assert verdicts(path, "sm_90") == {"a": True}
        assert offbin.check(offbin.open(path), "sm_90").ok


@pytest.mark.parametrize(
    ("declaration", "use", "definition"),
    [
        ("__device__ int value(int);", "value(1)", "__device__ int value(int x) { return x; }"),
        ("extern __device__ int table[4];", "table[1]", "__device__ int table[4];"),
        ("extern __managed__ int shared;", "shared", "__managed__ int shared;"),
    ],
)
def test_that_link_needs_every_symbol(declaration, use, definition):
    Path("a.cu").write_text(f'{declaration} extern "C" __global__ void a(int *p) {{ *p = {use}; }}')
    Path("b.cu").write_text(definition)
    tool("nvcc", *WITH_PTX, "-c", "a.cu", "b.cu")
    tool("nvcc", *WITH_PTX[:3], "-gencode=arch=compute_80,code=sm_80", "-c", "b.cu", "-o", "bare.o")
    for other, runs in (("b.o", True), ("bare.o", False)):
        tool("nvcc", *WITH_PTX, "-shared", "a.o", other, "-o", f"{other}.so")
        assert verdicts(f"{other}.so", "sm_90") == {"a": runs}
    tool("nvcc", *WITH_PTX, "-gencode=arch=compute_90,code=sm_90", "-c", "a.cu")
    tool("nvcc", *WITH_PTX, "-shared", "a.o", "bare.o", "-o", "cubin.so")
    assert verdicts("cubin.so", "sm_90") == {"a": False}


def test_a_link_of_ptx_alone_hides_an_undefined_function():
    Path("a.cu").write_text("__device__ int f(); __global__ void a(int *p) { *p = f(); }")
    tool("nvcc", *WITH_PTX[:3], "-gencode=arch=compute_80,code=compute_80", "-shared", "a.cu")
    assert verdicts("a.out", "sm_90")["_Z1aPi"] is False
    (fault,) = offbin.verify(offbin.open("a.out")).faults
    assert "imports f()" in fault.message


def test_a_library_with_variables_alone():
    Path("v.cu").write_text("__device__ int counter = 3;")
    tool("nvcc", "-gencode=arch=compute_80,code=sm_80", "-c", "v.cu")
    for device, status, verdict in (("sm_80", 0, "runs"), ("sm_90", 1, "does not run")):
        assert run("check", "v.o", "--for", device).status == status
        result = run("resolve", "v.o", "-d", device)
        assert (result.status, result.out.split(" on ")[0]) == (status, f"counter: {verdict}")
    Path("k.cu").write_text("__global__ void k() {}")
    tool("nvcc", "-arch=sm_80", "-c", "k.cu")
    tool("ar", "rc", "both.a", "k.o", "v.o")
    for device, expected in (("sm_80", [True]), ("sm_90", [True, False])):
        found = run("resolve", "both.a", "-d", device, "--json").json["kernels"]
        assert [one["ok"] for one in found] == expected


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_libomptarget_takes_only_the_first_image_that_fits(order):
    for name in order:
        region = "\n#pragma omp target map(x)\nx = 1;\n"
        Path(f"{name}.c").write_text(f"int {name}(void) {{ int x = 0; {region} return x; }}")
        tool("clang-22", *OPENMP, "-c", f"{name}.c")
        tool("clang-22", *OPENMP, "-shared", f"{name}.o", "-o", f"{name}.so")
        offbin.wrap(f"{name}.so", f"{name}.bin", format="offload-binary")
    Path("main.c").write_text("int a(), b(); int main(int n) { return !(n > 1 ? b() : a()); }")
    flags = ["--kind=openmp", "--triple=x86_64-unknown-linux-gnu", "-o", "w.bc"]
    tool("llvm-offload-wrapper-22", *(f"{name}.bin" for name in order), *flags)
    lib = Path(find("clang-22")).resolve().parents[1] / "lib"
    libraries = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lomptarget", "-lomp"]
    tool("clang-22", "-w", "-fPIC", "main.c", "w.bc", "a.o", "b.o", *libraries, "-o", "app")

    found = verdicts("app", "x86_64")
    for name, arguments in (("a", []), ("b", ["b"])):
        env = {"OMP_TARGET_OFFLOAD": "mandatory"}
        ran = subprocess.run(["./app", *arguments], env=env, capture_output=True).returncode == 0
        (verdict,) = (ok for kernel, ok in found.items() if f"_{name}_l" in kernel)
        assert verdict == ran == (name == order[0])
    assert not offbin.check(offbin.open("app"), "x86_64").ok


def test_a_linked_file_with_lto_ir_alone_has_no_code_for_its_kernels():
    Path("a.cu").write_text('extern "C" __global__ void a(int *p) { *p = 1; }')
    flags = ["-rdc=true", "-gencode=arch=compute_90,code=lto_90", "-Xcompiler", "-fPIC"]
    tool("nvcc", *flags, "-c", "a.cu")
    tool("gcc", "-shared", "a.o", "-o", "a.so")
    assert verdicts("a.so", "sm_90") == {"a": False}


def test_an_instance_that_differs_between_the_passes_is_no_specialized_code():
    targets = ["-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_100,code=sm_100"]
    tool("nvcc", *targets, "-c", FIXTURES / "verdicts/cuda/mismatch.cu", "-o", "k.o")
    fat = offbin.open("k.o")
    assert [offbin.check(fat, device).ok for device in ("sm_90", "sm_100")] == [False, True]
    assert ["Step<7>" in fault.message for fault in offbin.verify(fat).faults] == [True]
