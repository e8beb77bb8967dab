"""Run by test_backends.py, with an NVIDIA GPU and the CUDA toolkit."""

import subprocess

import numpy as np
import pytest
from cuda.bindings import driver

import offbin
from support import FIXTURES
from support.command import run
from support.conditional import packed
from support.loading import images, ints, load, output
from support.samples import image

CUDA = FIXTURES / "cuda"


def ready(path):
    return packed([image("axpy", code=path.read_bytes(), target="nvptx64")])


def axpy(program):
    x, y = np.arange(4, dtype=np.float32), np.ones(4, np.float32)
    program.launch(4, np.float32(2), x, y)
    return y.tolist()


def test_device_is_listed():
    assert ["cuda:0", "nvptx64,spir64", "yes", "yes", "yes", "32", "1024"] in run("devices").rows


def test_ready_ptx():
    program = load(ready(CUDA / "axpy_sm80.ptx"))
    assert axpy(program) == [1, 3, 5, 7]
    with pytest.raises(offbin.UsageError, match="argument 0: is 4 bytes of a type that"):
        program.launch(4, 2, ints(0), ints(0))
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
        load(ready(CUDA / "abi7_sm70.cubin"))


def test_barrier_and_local_accessor():
    data = np.arange(2048, dtype=np.int32)
    load(images("load/kernels.O2.bc"), "Reverse").launch(2048, offbin.Local(4096), data, group=1024)
    assert (data == np.arange(2048).reshape(2, -1)[:, ::-1].ravel()).all()


def test_range_that_is_long_in_y():
    assert output(load(images("load/kernels.O2.bc"), "grid2"), (100_000, 1))[-1] == [999_990]


def test_callers_context_stays_current():
    output(load(images("load/kernels.O2.bc"), "grid2"), (2, 2))
    assert int(driver.cuCtxGetCurrent()[1]) == 0
