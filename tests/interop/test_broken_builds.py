"""The mistakes that people make, built with the real compilers, and what offbin says of them."""

import subprocess

import pytest

from support import FIXTURES
from support.command import run
from support.samples import wheel
from support.toolchains import find


def build(folder, *command):
    subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("strip", [False, True])
def test_sycl_object_linked_by_the_host_compiler(dpcpp, tmp_path, strip):
    app = dpcpp.link(tmp_path / "app", FIXTURES / "sycl/vadd.o")
    if strip:
        build(tmp_path, find("strip"), app)
    assert "No kernel named" in dpcpp.run(app, check=False).stderr
    status, out, _ = run("resolve", app, "--device", "x86_64")
    assert status == 1
    assert "the device link never ran" in out
    assert "-fsycl-targets=spir64" in out
    assert run("check", app, "--for", "x86_64").status == run("verify", app).status == 1


def test_device_link_for_another_target(dpcpp, tmp_path):
    app = tmp_path / "app"
    source, built = FIXTURES / "sycl/src/vadd.cpp", tmp_path / "gpu.o"
    dpcpp.run("icpx", "-fsycl", "-fsycl-targets=spir64_gen", "-c", source, "-o", built)
    dpcpp.run("icpx", "-fsycl", built, "-o", app)
    assert "No kernel named" in dpcpp.run(app, check=False).stderr
    status, out, _ = run("resolve", app, "--device", "x86_64")
    assert status == 1
    assert "it was compiled for spir64_gen, but the device link" in out


def test_wheel_with_two_units_short_of_a_target(tmp_path):
    def cuda(name, *numbers):
        flags = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in numbers]
        source = FIXTURES / f"cuda/src/{name}.cu"
        build(tmp_path, find("nvcc"), *flags, "-Xcompiler=-fPIC", "-c", source, "-o", f"c{name}.o")

    def hip(name, *processors):
        flags = ["-xhip", "-nogpulib", "-nogpuinc", "-O2", "-fPIC", "-c", "-o", f"h{name}.o"]
        flags += [f"--offload-arch={processor}" for processor in processors]
        build(tmp_path, find("clang-22"), *flags, FIXTURES / f"llvm/src/{name}.hip")

    cuda("axpy", 80, 90), cuda("scale", 80)
    hip("saxpy", "gfx90a", "gfx942"), hip("scale", "gfx90a")
    build(tmp_path, find("g++"), "-shared", "-s", "caxpy.o", "cscale.o", "-o", "cuda.so")
    build(tmp_path, find("g++"), "-shared", "-s", "hsaxpy.o", "hscale.o", "-o", "hip.so")
    members = {name: (tmp_path / name).read_bytes() for name in ("cuda.so", "hip.so")}
    path = wheel(tmp_path / "p.whl", members)

    assert run("check", path, "--for", "sm_80,gfx90a").status == 0
    result = run("check", path, "--for", "sm_80,sm_90,gfx90a,gfx942", "--json")
    assert result.status == 1
    found = result.json["findings"]
    assert [(one["file"], one["device"]) for one in found] == [
        (f"{path}(cuda.so)", "sm_90"),
        (f"{path}(hip.so)", "gfx942"),
    ]
    assert all(one["kernels"] and "scale" in "".join(one["kernels"]) for one in found)


def test_changed_kernel(tmp_path):
    source = (FIXTURES / "cuda/src/axpy.cu").read_text()
    for name, text in {"old": source, "new": source.replace("+= a *", "-= a /")}.items():
        (tmp_path / "k.cu").write_text(text)
        build(tmp_path, find("nvcc"), "-arch=sm_90", "-fatbin", "k.cu", "-o", name)
    changed = run("diff", tmp_path / "old", tmp_path / "new", "--json").json["changed"]
    own = {one["name"] for one in changed if any(c["what"] == "code" for c in one["changes"])}
    assert own == {"axpy"}


def test_relocatable_cuda_without_a_device_link(tmp_path):
    nvcc = (find("nvcc"), "-arch=sm_90", "-Xcompiler=-fPIC")
    build(tmp_path, *nvcc, "-dc", FIXTURES / "cuda/src/scale.cu", "-o", "k.o")
    build(tmp_path, *nvcc, "-dlink", "k.o", "-o", "link.o")
    for name, objects, status in (("bad.so", ["k.o"], 1), ("good.so", ["k.o", "link.o"], 0)):
        build(tmp_path, find("g++"), "-shared", "-s", *objects, "-o", name)
        assert run("check", tmp_path / name, "--for", "sm_90").status == status
        assert run("verify", tmp_path / name).status == status
    assert "nvcc -dlink" in run("resolve", tmp_path / "bad.so", "--device", "sm_90").out


@pytest.mark.parametrize(
    ("source", "flags", "status"),
    [
        ("__device__ int table[2] = {1, 2};", "-c -code=sm_80", 1),
        ("__device__ int table(int x) { return x; }", "-dc -code=sm_80", 1),
        ("__global__ void k() {}", "-dc -code=lto_80", 0),
        ("int host_only;", "-c -code=sm_80", 0),
    ],
)
def test_unit_without_kernels(tmp_path, source, flags, status):
    (tmp_path / "u.cu").write_text(source)
    build(tmp_path, find("nvcc"), "-arch=compute_80", *flags.split(), "u.cu", "-o", "u.o")
    arguments = ("check", FIXTURES / "cuda/axpy.o", tmp_path / "u.o", "--for")
    assert run(*arguments, "sm_90").status == status
    assert run(*arguments, "sm_90", "--allow", "table*").status == 0
    assert run(*arguments, "sm_75").status == ("host_only" not in source)


def test_hip_rebuild_is_the_same(tmp_path):
    flags = ["-xhip", "-nogpulib", "-nogpuinc", "-O2", "--offload-arch=gfx942", "-c"]
    for name in ("one", "other"):
        source = FIXTURES / "llvm/src/saxpy.hip"
        build(tmp_path, find("clang-22"), *flags, f"-cuid={name}", source, "-o", name)
    assert (tmp_path / "one").read_bytes() != (tmp_path / "other").read_bytes()
    assert run("diff", tmp_path / "one", tmp_path / "other").status == 0


def test_openmp_object_linked_by_the_host_compiler(tmp_path):
    build(tmp_path, find("g++"), "-shared", FIXTURES / "llvm/omp22_gpu.o", "-o", "lib.so")
    sound = FIXTURES / "llvm/omp22_gpu.o"
    assert run("check", sound, "--for", "gfx90a").status == 0
    status, out, _ = run("check", tmp_path / "lib.so", sound, "--for", "gfx90a")
    assert status == run("verify", tmp_path / "lib.so").status == 1
    assert "its device link never ran" in out


@pytest.mark.parametrize("name", ["sycl/vadd.pie", "llvm/hip22_three_tus.so", "llvm/omp22_x86.elf"])
def test_split_debug_files_are_not_broken(tmp_path, name):
    build(tmp_path, find("objcopy"), "--only-keep-debug", FIXTURES / name, "gnu.debug")
    build(tmp_path, find("eu-strip"), "-f", "eu.debug", "-o", "stripped", FIXTURES / name)
    result = run("ls", tmp_path, "--json")
    assert (result.status, result.err) == (0, "")
    assert len(result.json["images"]) == len(run("ls", FIXTURES / name).rows)
