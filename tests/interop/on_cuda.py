"""Run by test_backends.py, with an NVIDIA GPU and the CUDA toolkit."""

import ctypes
import gc
import subprocess
import sys

import numpy as np
import pytest
from cuda.bindings import driver

import offbin
from offbin.bundler.runtime.cuda_driver import activated, attribute, call
from support import FIXTURES, ROOT
from support.command import run
from support.cuda_kernels import SCRATCH, bounded, ready
from support.loading import images, ints, load, output

CUDA = FIXTURES / "cuda"


def axpy(program):
    x, y = np.arange(4, dtype=np.float32), np.ones(4, np.float32)
    program.launch(4, np.float32(2), x, y)
    return y.tolist()


def test_device_is_listed():
    assert ["cuda:0", "nvptx64,spir64", "yes", "yes", "yes", "32", "1024"] in run("devices").rows


def test_ready_ptx():
    program = load(ready(CUDA / "axpy_sm80.ptx"))
    assert axpy(program) == [1, 3, 5, 7]
    with pytest.raises(offbin.UsageError, match="argument 0: is f32, but i32 was given"):
        program.launch(4, np.int32(2), ints(0), ints(0))
    with pytest.raises(offbin.UsageError, match="takes 3 arguments"):
        program.launch(4)


@pytest.mark.parametrize("form", ["cubin", "fatbin"])
def test_ready_native_code(form, tmp_path):
    path = tmp_path / f"axpy.{form}"
    subprocess.run(
        ["nvcc", "-arch=native", f"-{form}", CUDA / "src/axpy.cu", "-o", path], check=True
    )
    assert axpy(load(ready(path))) == [1, 3, 5, 7]


def test_cubin_for_another_gpu_is_an_error():
    with pytest.raises(offbin.OffbinError, match=r"CUDA_ERROR_|compiled for|is for"):
        load(ready(CUDA / "axpy_sm100.cubin"))


def test_barrier_and_local_accessor():
    data = np.arange(2048, dtype=np.int32)
    load(images("load/kernels.O2.bc"), "Reverse").launch(2048, offbin.Local(4096), data, group=1024)
    assert (data == np.arange(2048).reshape(2, -1)[:, ::-1].ravel()).all()


def test_range_that_is_long_in_y():
    assert output(load(images("load/kernels.O2.bc"), "grid2"), (100_000, 1))[-1] == [999_990]


def test_callers_context_stays_current():
    output(load(images("load/kernels.O2.bc"), "grid2"), (2, 2))
    assert int(driver.cuCtxGetCurrent()[1]) == 0


@pytest.mark.parametrize(
    ("directive", "items", "width"),
    [
        ("", 257, 257),
        ("", (100_000, 256), 128),
        (".maxntid 96", 1024, 64),
        (".reqntid 16, 2", (4, 64), 16),
    ],
)
def test_default_block(directive, items, width):
    assert output(load(bounded(directive)), 1, items=items) == [width]


def test_group_beyond_the_launch_bounds():
    with pytest.raises(offbin.UsageError, match="allow 96 work-items a group, not 128"):
        output(load(bounded(".maxntid 96")), 1, items=128, group=128)


def test_all_the_shared_memory():
    program, most = load(images(SCRATCH)), attribute(0, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
    for size in (1024, most, 64 << 10, most):
        assert output(program, 1, offbin.Local(size), size // 4 - 1) == [7]
    with pytest.raises(offbin.UsageError, match=f"of local memory; cuda:0 has {most}"):
        output(program, 1, offbin.Local(most + 1), 0)


def test_failed_build_shows_the_log():
    with pytest.raises(offbin.OffbinError, match=r"CUDA_ERROR_INVALID_PTX; .*nonsense"):
        load(bounded("", "nonsense.u32 %size;"))


CRASH = """
import os, offbin
from support.cuda_kernels import bounded
from support.loading import ints, load

def show(*arguments):
    try:
        program.launch(1, *arguments)
    except offbin.OffbinError as error:
        print(error, flush=True)

program = load(bounded(""))
if not os.fork():
    show(ints(0))
    os._exit(0)
os.wait()
show(None)
show(ints(0))
"""


def test_fork_and_crash_each_give_one_line():
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", CRASH]
    result = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    forked, crashed, after = result.stdout.splitlines()
    assert "in a fork of a process" in forked
    assert "crashed on the GPU (CUDA_ERROR_ILLEGAL_ADDRESS)" in crashed
    assert "crashed on the GPU (CUDA_ERROR_ILLEGAL_ADDRESS)" in after


def test_function_outlives_its_program():
    function = load(bounded("")).function
    gc.collect()
    with activated(0):
        memory, out = call(driver.cuMemAlloc, 4), ints(0)
        arguments = (int(memory),), (ctypes.c_void_p,)
        call(driver.cuLaunchKernel, function, 1, 1, 1, 24, 1, 1, 0, 0, arguments, 0)
        call(driver.cuMemcpyDtoH, out, memory, 4)
        call(driver.cuMemFree, memory)
    assert out.tolist() == [24]


def test_cupy_loads_the_code(tmp_path):
    """This comes last, as CuPy leaves its context current."""
    cupy = pytest.importorskip("cupy")
    program = load(images(SCRATCH))
    (path := tmp_path / "k.ptx").write_bytes(program.code)
    kernel, out = cupy.RawModule(path=str(path)).get_function(program.kernel), cupy.zeros(1, "i4")
    kernel((1,), (1,), (out, np.uint64(0), np.int32(3)), shared_mem=16)
    assert out.tolist() == [7]
