import ctypes
from array import array

import numpy as np
import pytest

import offbin
from offbin.bundler.runtime.arguments import distinct_buffers
from offbin.bundler.runtime.ranges import launch_range
from support.loading import dynamic, images, ints, load, output
from support.samples import image


@pytest.fixture(scope="module")
def paint():
    return load(dynamic(), "paint", functions={"shade": "twice"})


@pytest.mark.parametrize(
    "make", [lambda: array("i", [0, 0]), ctypes.c_int * 2, lambda: bytearray(8)]
)
def test_any_buffer_will_do(paint, make):
    paint.launch(2, out := make(), 1)
    assert bytes(out) == ints(1, 3).tobytes()


@pytest.mark.parametrize("value", [-1, 2**32 - 1, np.int32(-1), ctypes.c_int(-1), b"\xff" * 4])
def test_forms_of_a_number(paint, value):
    assert output(paint, 1, value) == [-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([ints(0)], "takes 2 arguments, but 1 were given"),
        ([ints(0), 1, 2], "takes 2 arguments, but 3 were given"),
        ([ints(0), 0.5], "argument 1: is i32, which cannot hold 0.5"),
        ([ints(0), 2**32], "argument 1: is i32, which cannot hold"),
        ([ints(0), np.int64(1)], "is i32, but i64 was given"),
        ([ints(0), np.float32(1)], "is i32, but f32 was given"),
        ([ints(0), b"12"], "is i32, but 2 bytes were given"),
        ([ints(0), "1"], "is i32, but a str was given"),
        ([ints(0), None], "is i32, but a NoneType was given"),
        ([7, 1], "argument 0: is a buffer, but a int was given"),
        ([[0], 1], "is a buffer, but a list was given"),
        ([ints(0, 0, 0)[::2], 1], "must be contiguous"),
        ([ints(), 1], "is an empty buffer"),
        ([bytearray(2), 1], "has elements of 4 bytes, but the buffer has 2"),
        ([np.zeros(1, ">i4"), 1], "must have this machine's byte order"),
        ([np.zeros(1, object), 1], "cannot hold Python objects"),
        ([(ctypes.c_float * 1)(), 1], "is a buffer of i32, but one of f32 was given"),
        ([offbin.Local(4), 1], "is for local memory, and only for that"),
    ],
)
def test_wrong_arguments(paint, arguments, message):
    with pytest.raises(offbin.UsageError, match=f"^__sycl_kernel_paint: .*{message}"):
        paint.launch(1, *arguments)


@pytest.mark.parametrize(
    "value", [ints(0), offbin.Local(0), offbin.Local(-1), offbin.Local(1 << 40)]
)
def test_wrong_local_memory(value):
    program = load(images("define spir_kernel void @k(ptr addrspace(3) %p) {\nret void }"))
    with pytest.raises(offbin.UsageError, match="local memory"):
        program.launch(1, value)


@pytest.mark.parametrize(
    ("value", "message"), [(bytes(16), "16 bytes were"), (1, "give its bytes")]
)
def test_wrong_structure(value, message):
    program = load(images("load/kernels.O2.bc"), "by_value")
    with pytest.raises(offbin.UsageError, match=f"argument 1: .*24 bytes.*{message}"):
        program.launch(1, np.zeros(2), value, 0, 0)


@pytest.mark.parametrize(
    ("items", "group", "message"),
    [
        (0, None, "one to three positive numbers"),
        ((1, 1, 1, 1), None, "one to three positive numbers"),
        (6, 4, "does not divide"),
        (2048, 2048, "at most 1024 work-items"),
        ((128, 1, 1), (128, 1, 1), "groups of at most 64x1024x1024"),
    ],
)
def test_wrong_range(items, group, message):
    with pytest.raises(offbin.UsageError, match=message):
        launch_range(items, group, (), offbin.Device.named("sm_90"))


def test_required_group_size_is_the_default_and_the_only_one():
    device = offbin.Device.named("sm_90")
    assert launch_range((4, 8), None, (2, 4), device) == ((8, 4, 1), (4, 2, 1))
    with pytest.raises(offbin.UsageError, match="requires the work-group size 2x4"):
        launch_range((4, 8), (4, 2), (2, 4), device)


def test_overlapping_buffers_cannot_be_copied():
    whole = memoryview(bytearray(8))
    assert distinct_buffers([whole[:4], b"", whole[4:], whole[:4]])[1] == {0: 0, 2: 1, 3: 0}
    with pytest.raises(offbin.UsageError, match="overlap"):
        distinct_buffers([whole, whole[4:]])


def test_properties_that_disagree_with_the_code():
    code = dynamic().images[0].payload.read()
    kernel = dynamic().images[0].kernels[0]
    sets = {"SYCL/kernel param opt": {kernel: offbin.ByteArray(b"\0", 5)}}
    fat = offbin.FatBinary.of([image(kernel, code=code, sets=sets)])
    with pytest.raises(offbin.UsageError, match="its properties leave 5"):
        load(fat)
