"""The back ends that need a driver. A driver is found once per process, so each gets its own."""

import os
import subprocess
import sys

import pytest

import offbin
from support import ROOT

KERNELS = "tests/bundler/runtime/test_kernels.py"
BUILT_INS = "tests/bundler/runtime/test_builtins.py"
SUPERVISED = "tests/bundler/runtime/test_supervised.py"
SOURCE = "tests/bundler/runtime/test_source.py"
ON_CUDA = ["tests/interop/on_cuda.py", "tests/interop/on_cuda_arrays.py"]
WITH_SPIRV = {"OFFBIN_TEST_EMITS": "bitcode spirv"}


def passes(device, env, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    env = {**env, "OFFBIN_TEST_DEVICE": device}
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("tests", [KERNELS, SOURCE, SUPERVISED, "tests/interop/on_opencl.py"])
def test_opencl(dpcpp, tests):
    passes("opencl:0", {**dpcpp.env, **WITH_SPIRV}, tests, "-k", "not OnHost")


@pytest.mark.parametrize("device", ["host", "opencl:0"])
def test_default_bodies(dpcpp, device):
    passes(device, dpcpp.env, "tests/interop/on_default_bodies.py")


def test_built_ins_in_spirv_on_the_host(dpcpp):
    passes("host", {**dpcpp.env, **WITH_SPIRV}, BUILT_INS)


def test_intels_runtime_agrees_with_the_references(dpcpp):
    """Its `mad_sat` is wrong from 32 bits up, and so is its `fract` of an infinite half."""
    some = "precise and (maths_f4x4 or cmath_f8 or integers_u2 or geometry_f4x4 or vectors)"
    passes("opencl:0", {**dpcpp.env, **WITH_SPIRV}, BUILT_INS, "-k", some)


def test_opencl_without_llvm_spirv(dpcpp):
    some = "add_ons and O2 or constants_belong and split or plug_in or undefined"
    passes("opencl:0", {**dpcpp.env, "PATH": os.defpath}, KERNELS, "-k", some)


@pytest.mark.gpu
@pytest.mark.parametrize("tests", [KERNELS, SOURCE, BUILT_INS, SUPERVISED, *ON_CUDA])
def test_cuda(tests):
    if not any(device.backend == "cuda" for device in offbin.live_devices()):
        pytest.skip("there is no NVIDIA GPU")
    passes("cuda:0", os.environ, tests, "-k", "not OnHost")
