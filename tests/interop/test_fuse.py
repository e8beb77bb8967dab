"""The example of docs/fuse.md, run as its user would, and judged by numpy's arithmetic."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec

import numpy
import pytest

import offbin
from support import FIXTURES, ROOT

EXAMPLE = ROOT / "examples/fuse"
BITCODE = ("--bitcode", FIXTURES / "fuse/operators.bc")
OPERATORS = {
    "twice": lambda x: x * 2,
    "add_one": lambda x: x + 1,
    "negate": lambda x: -x,
    "square": lambda x: x * x,
    "relu": lambda x: numpy.maximum(x, 0),
    "cube": lambda x: (x.astype(float) ** 3).astype(x.dtype),  # the other branch gives other bits
}
FIVE = ["twice", "add_one", "relu", "cube", "negate"]


def check(library, chain, *options, env=os.environ):
    command = [sys.executable, EXAMPLE / "fuse.py", library, *chain, *options]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    expected = numpy.array([-1.5, 0.0, 1.0, 1.2], numpy.float32)
    for name in chain:
        expected = OPERATORS[name](expected)
    assert numpy.array(result.stdout.split(), numpy.float32).tolist() == expected.tolist()


@pytest.mark.parametrize("chain", [FIVE, ["negate", "add_one", "square", "square"], []])
def test_numpy(chain):
    check("numpy", chain, *BITCODE)


def test_pyopencl(dpcpp):
    check("pyopencl", FIVE, *BITCODE, env=dpcpp.env)


def test_from_source(dpcpp):
    check("numpy", FIVE, env=dpcpp.env)


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_gpu_arrays(library):
    if not any(device.backend == "cuda" for device in offbin.live_devices()):
        pytest.skip("there is no NVIDIA GPU")
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    check(library, FIVE, *BITCODE)


def test_the_page_quotes_the_source():
    quoted = re.search(r"```cpp\n(.*?)```", (ROOT / "docs/fuse.md").read_text(), re.DOTALL)[1]
    source = (EXAMPLE / "operators.cpp").read_text()
    assert [part for part in quoted.split("\n\n") if part not in source] == []
