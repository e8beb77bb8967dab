"""Launches on an NVIDIA GPU, against CuPy. Without CuPy and torch, it prints nothing."""

import os
import random
import statistics
import time
from importlib.util import find_spec
from unittest.mock import patch

from harness import FIXTURES

import offbin

_TWICE = """
extern "C" __global__ void twice(const float *in, float *out) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  out[i] = in[i] * 2;
}"""
_CHAIN = ["twice", "add_one", "relu", "square", "negate"]
_GROUP, _LARGE = 256, 1 << 24


def _fused(chain):
    images = offbin.FatBinary.of(offbin.split(FIXTURES / "fuse/operators.bc", imports=True))
    choice = offbin.resolve(images, "cuda:0", "__sycl_kernel_fused")
    return offbin.load(choice, functions={"chain": chain})


def _compare(job, contenders, launches):
    """Each time is that of one launch in a batch, with its share of the wait for the batch."""
    import cupy

    times = {name: [] for name in contenders}
    for _ in range(40):
        for name in random.sample(list(contenders), len(contenders)):
            launch, started = contenders[name], time.perf_counter()
            for _ in range(launches):
                launch()
            cupy.cuda.Device().synchronize()
            times[name].append((time.perf_counter() - started) / launches)
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    baseline = next(iter(medians.values()))
    for name, seconds in medians.items():
        print(f"| {job} | {name} | {seconds:.7f} | {baseline / seconds:.2f}x | |", flush=True)
        job = ""


def _one_operator(items, launches, where=""):
    import cupy
    import torch

    program, raw = _fused(["twice"]), cupy.RawKernel(_TWICE, "twice")
    x, (expected, y) = cupy.ones(items, "f4"), cupy.zeros((2, items), "f4")
    tensor, out = torch.ones(items, device="cuda"), torch.zeros(items, device="cuda")
    grid, block = (items // _GROUP,), (_GROUP,)
    torch.cuda.synchronize()
    contenders = {
        "CuPy's RawKernel": lambda: raw(grid, block, (x, expected)),
        "offbin, CuPy arrays": lambda: program.launch(items, x, y),
        "offbin, torch tensors": lambda: program.launch(items, tensor, out),
    }
    _compare(f"a CUDA launch on {items:,} floats{where}", contenders, launches)
    assert all((result == 2).all() for result in (expected, y, out))


def _five_operators():
    import cupy

    program, x = _fused(_CHAIN), cupy.linspace(-2, 2, _LARGE, dtype="f4")
    expected, y = cupy.empty_like(x), cupy.empty_like(x)

    def five_calls():
        cupy.multiply(x, 2, out=expected)
        cupy.add(expected, 1, out=expected)
        cupy.maximum(expected, 0, out=expected)
        cupy.square(expected, out=expected)
        cupy.negative(expected, out=expected)

    contenders = {"five CuPy calls": five_calls, "offbin": lambda: program.launch(_LARGE, x, y)}
    _compare(f"five operators on {_LARGE:,} floats", contenders, 50)
    assert (y == expected).all()


def run(scratch):
    if not (find_spec("cupy") and find_spec("torch")):
        return
    import cupy
    import torch

    with patch.dict(os.environ, OFFBIN_CACHE=str(scratch / "cache")):
        _one_operator(_GROUP, 1000)
        with cupy.cuda.Stream(), torch.cuda.stream(torch.cuda.Stream()):
            _one_operator(_GROUP, 1000, ", not on the default stream")
        _one_operator(_LARGE, 100)
        _five_operators()
