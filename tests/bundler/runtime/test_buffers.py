"""The element types that a launch accepts, for the kernels of fixtures/load/elements.cpp."""

import ctypes
import mmap
from array import array
from functools import partial

import numpy as np
import pytest

import offbin
from offbin.bundler.runtime.buffers import check_elements
from offbin.formats.code.spirv_module import SpirvModule
from support.loading import LOAD, images, load

# By kernel and parameter: the right type, then those that each form of the code refuses.
TYPES = {
    "sign": ["i4 i8 f4 f8", "f8"],
    "pair": ["i4 f4 f8"],
    "reverse": ["f4", "f4"],
    "publish": ["f4 i8 f8", "f4 i8 f8"],
    "largest": ["i4 i8 f4 f8"],
    "copy": ["i4 i8 f8", "i4 i8 f8"],
    "twice": ["i8 i4 f8 u1", "i4 i8 f4 u1"],
    "gather": ["f4 i4 f8 u1", "f4 i4 f8 u1", "u4 i8 f4 u1"],
    "count": ["i4 i8 f4", "u1 i4 f4"],
    "gray": ["f4 i4 u1", "u1 f8"],
    "wide": ["f4 f8", "f4 f8"],
}
# What only IR refuses, as SPIR-V does not keep the source's types.
ONLY_IN_IR = [("sign", 1, "f4"), ("sign", 1, "i8"), ("copy", 0, "f4"), ("publish", 1, "i4")]


class Either(ctypes.Union):
    _fields_ = (("whole", ctypes.c_int), ("real", ctypes.c_float))


def buffers(kernel, position=None, other=None):
    """Return the right buffers, with `other` in one place."""
    right = [np.zeros(16, kinds.split()[0]) for kinds in TYPES[kernel]]
    return [other if index == position else one for index, one in enumerate(right)]


def launcher(kernel, form):
    """Return a function that checks a kernel's buffers. Running SPIR-V would need a toolchain."""
    if form != "O2.spv":
        return partial(load(images(f"load/elements.{form}"), kernel).launch, 1)
    module = SpirvModule((LOAD / "elements.O2.spv").read_bytes())

    def check(*given):
        for one, contents in zip(given, module.contents(f"__sycl_kernel_{kernel}"), strict=True):
            check_elements(memoryview(one), contents)

    return check


@pytest.mark.parametrize("form", ["O0.bc", "O2.bc", "O2.spv"])
@pytest.mark.parametrize("kernel", TYPES)
def test_right_type_passes_and_wrong_ones_do_not(kernel, form):
    launch = launcher(kernel, form)
    launch(*buffers(kernel))
    for position, kinds in enumerate(TYPES[kernel]):
        for wrong in kinds.split()[1:]:
            with pytest.raises(offbin.UsageError, match="is a buffer of"):
                launch(*buffers(kernel, position, np.zeros(16, wrong)))


@pytest.mark.parametrize("form", ["O0.bc", "O2.bc"])
@pytest.mark.parametrize(("kernel", "position", "wrong"), ONLY_IN_IR)
def test_ir_shows_the_type_of_what_is_only_moved(kernel, position, wrong, form):
    with pytest.raises(offbin.UsageError, match=f"argument {position}: is a buffer of"):
        launcher(kernel, form)(*buffers(kernel, position, np.zeros(16, wrong)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: bytearray(4),
        lambda: mmap.mmap(-1, 4),
        lambda: np.zeros(4, "u1").view("V1"),
        lambda: memoryview(array("i", [0])).cast("B"),
        lambda: ctypes.create_string_buffer(4),
        Either * 1,
    ],
)
def test_raw_memory_may_hold_anything(make):
    launcher("gray", "O2.bc")(out := make(), np.full(4, 2, "u1"))
    assert bytes(out) == np.float32(3).tobytes()


@pytest.mark.parametrize("make", [lambda: array("B", bytes(4)), ctypes.c_ubyte * 4])
def test_array_of_unsigned_bytes_is_typed(make):
    with pytest.raises(offbin.UsageError, match="is a buffer of f32, but one of i8 was given"):
        launcher("gray", "O2.bc")(make(), bytes(4))
