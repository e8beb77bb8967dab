"""`resolve` on live devices. Each run is a process of its own, as a driver is found only once."""

import json
import os
import subprocess
import sys
from functools import cache
from types import SimpleNamespace

import pytest

import offbin
from support import FIXTURES, mock_cuda
from support.command import refusal
from support.loading import COPY, images
from support.toolchains import find


def resolve(env, *arguments):
    command = [sys.executable, "-m", "offbin", "resolve", "--json", *map(str, arguments)]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert result.stdout, result.stderr
    kernels = {one["demangled"]: one for one in json.loads(result.stdout)["kernels"]}
    assert result.returncode == (0 if all(one["ok"] for one in kernels.values()) else 1)
    return kernels


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    def build():
        folder = tmp_path_factory.mktemp("driver")
        source, library = FIXTURES / "verdicts/libcuda.c", folder / "libcuda.so.1"
        flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
        subprocess.run([find("gcc"), *flags, source, "-o", library], check=True)
        return folder

    return cache(build)  # inside a test, where a missing tool is a skip


@pytest.fixture
def on_cuda(stand_in, tmp_path):
    """Returns the kernels' answers, and the driver's loading calls."""

    def ask(path, *options, version=13000):
        (calls := tmp_path / "calls").write_text("")
        env = {"LD_LIBRARY_PATH": str(stand_in()), "VERSION": str(version), "CALLS": str(calls)}
        kernels = resolve(os.environ | env, path, "-d", "cuda:0", *options)
        return kernels, calls.read_text().split()

    return ask


def test_a_live_gpu_carries_its_drivers_release(on_cuda):
    kernels, calls = on_cuda(FIXTURES / "cuda/axpy_sm80.ptx", "--build", version=12080)
    problem = "image 0 needs CUDA 13.0 for PTX ISA 9.0, but must load with CUDA 12.8"
    assert [one["problems"] for one in kernels.values()] == [[problem]] * 3
    assert calls == []


def test_each_image_is_built_once(on_cuda):
    kernels, calls = on_cuda(FIXTURES / "cuda/axpy_sm80.ptx", "--build")
    assert [one["built"] for one in kernels.values()] == [True] * 3
    assert calls == ["load"]


def test_a_refusal_or_a_crash_fails_only_its_own_kernels(on_cuda, tmp_path):
    (folder := tmp_path / "ptx").mkdir()
    for name, body in (("a", "ret"), ("b", "fatal"), ("c", "bogus"), ("d", "ret")):
        head = ".version 8.0\n.target sm_80\n.address_size 64\n"
        (folder / f"{name}.ptx").write_text(f"{head}.visible .entry {name}()\n{{\n{body};\n}}\n")
    kernels, _ = on_cuda(folder, "--build")
    assert [kernels[name]["ok"] for name in "abcd"] == [True, False, False, True]
    assert "the driver crashed" in kernels["b"]["problems"][0]
    assert "CUDA_ERROR_INVALID_PTX" in kernels["c"]["problems"][0]
    assert kernels["c"]["build_log"] == "ptxas: Unknown instruction 'bogus'"


def test_relocatable_code_is_linked_first(on_cuda):
    kernels, calls = on_cuda(FIXTURES / "cuda/rdc_linked.so", "--build")
    assert [one["built"] for one in kernels.values()] == [True] * 4
    assert calls == ["add", "add", "load"]


def test_code_that_awaits_its_link_is_not_called_built(on_cuda):
    kernels, calls = on_cuda(FIXTURES / "cuda/rdc.o", "--build")
    assert {(one["ok"], one["built"]) for one in kernels.values()} == {(None, None)}
    assert calls == []


@pytest.mark.parametrize("device", ["opencl:0", "host"])
def test_sycl_kernels_are_built(dpcpp, device):
    kernels = resolve(dpcpp.env, FIXTURES / "sycl/vadd.exe", "-d", device, "--build")
    assert [one["built"] for one in kernels.values()] == [True, True]
    assert ("Done" in kernels["Twice"]["build_log"]) == (device != "host")


def test_opencls_refusal_is_shown(dpcpp, tmp_path):
    (image,) = offbin.open(FIXTURES / "sycl/vadd.exe").images
    broken = offbin.Image(image.payload, "spir64", image.kernels, compile_options="-cl-std=CL9")
    offbin.wrap([broken], tmp_path / "k.o", sycl_abi=8)
    found = resolve(dpcpp.env, tmp_path / "k.o", "-d", "opencl", "--build")["Twice"]
    assert [one["cause"] for one in found["causes"]] == ["build-failed"]
    assert "CL9" in found["build_log"]


def test_the_front_ends_options_are_translated(dpcpp, tmp_path):
    (image,) = offbin.open(FIXTURES / "sycl/vadd.exe").images
    options = "-foffload-fp32-prec-div -foffload-fp32-prec-sqrt"
    precise = offbin.Image(image.payload, "spir64", image.kernels, compile_options=options)
    offbin.wrap([precise], tmp_path / "k.o", sycl_abi=8)
    assert resolve(dpcpp.env, tmp_path / "k.o", "-d", "opencl", "--build")["Twice"]["built"]


def test_opencls_failed_link_names_the_symbol(dpcpp, tmp_path):
    (image,) = offbin.open(FIXTURES / "sycl/importer.exe").images
    offbin.wrap(
        [offbin.Image(image.payload, "spir64", image.kernels)], tmp_path / "k.o", sycl_abi=8
    )
    found = resolve(dpcpp.env, tmp_path / "k.o", "-d", "opencl", "--build")["Importer"]
    assert found["ok"] is False
    assert "triple" in found["build_log"] + "".join(found["problems"])


AFTER_USE = """
import sys, offbin
from offbin.cli.main import run
choice = offbin.resolve(offbin.open(sys.argv[1]), sys.argv[2], sys.argv[3])
offbin.load(choice)
sys.exit(run([sys.argv[4], sys.argv[1], "-d", sys.argv[2], "--kernel", sys.argv[3], *sys.argv[5:]]))
"""


@pytest.mark.parametrize("device", ["opencl:0", "cuda:0"])
def test_a_process_that_has_used_the_driver_gets_the_same_answers(dpcpp, device, tmp_path):
    env = dpcpp.env if device == "opencl:0" else mock_cuda.environment(tmp_path)
    offbin.wrap(images(COPY).images, path := tmp_path / "k.o", sycl_abi=8)

    def after_use(*words):
        command = [sys.executable, "-c", AFTER_USE, path, device, "k", *words, "--json"]
        return json.loads(subprocess.check_output(command, env=env, timeout=100))

    (kernel,) = after_use("resolve", "--build")["kernels"]
    assert (kernel["ok"], kernel["built"]) == (True, True)
    buffers = after_use("run", "--arg=i32[1]", "--arg=i32[]=6")["buffers"]
    assert buffers == [[7 if device == "opencl:0" else 0], [6]]  # the stand-in runs no kernel


def test_a_profile_cannot_build():
    path = FIXTURES / "sycl/vadd.exe"
    assert "only a live device can build" in refusal("resolve", path, "-d", "pvc", "--build")


@pytest.mark.parametrize(("languages", "runs"), [("SPIR-V_1.2", True), ("", False)])
def test_an_opencl_device_must_list_spirv(monkeypatch, languages, runs):
    from offbin.bundler.runtime import opencl

    monkeypatch.setattr(opencl.driver, "vendor_query", lambda *_: ())
    handle = SimpleNamespace(
        **dict.fromkeys(("extensions", "name", "driver_version"), ""),
        type=opencl.cl.device_type.CPU,
        platform=SimpleNamespace(name="PoCL"),
        max_work_group_size=64,
        max_work_item_sizes=[64] * 3,
        local_mem_size=4096,
        il_version=languages,
    )
    device = opencl._describe("opencl:0", handle)
    assert device.local_memory_size == 4096
    assert offbin.resolve(offbin.open(FIXTURES / "sycl/vadd.exe"), device, "Twice").ok is runs
