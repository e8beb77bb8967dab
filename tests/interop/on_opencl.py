"""Run by test_backends.py, with Intel's OpenCL CPU device and llvm-spirv."""

import numpy as np
import pytest

import offbin
from support.command import run
from support.conditional import packed
from support.loading import (
    COMPOSITES,
    COMPOSITES_DEFAULT,
    COMPOSITES_SET,
    COUNTER,
    SPECCONST,
    choose,
    doubles,
    dynamic,
    images,
    ints,
    load,
    output,
)

# The host takes SPIR-V by way of llvm-spirv.
on_both = pytest.mark.parametrize("device", ["opencl:0", "host"])


def test_device_is_listed():
    assert run("devices").rows[1][:5] == ["opencl:0", "spir64", "yes", "yes", "yes"]
    device = offbin.Device.named("opencl")
    assert device.has("cpu")
    assert 16 in device.sub_group_sizes


@on_both
def test_spirv_add_ons_are_linked(device):
    fat = packed(images("conditional/nested.O2.bc", "source", emit="spirv").images)
    assert output(offbin.load(choose(fat, "Nested", device)), 4) == [1010, 1022, 1033, 1045]


@on_both
def test_constants_in_spirv(device):
    choice = choose(offbin.open(SPECCONST / "native_2.spv"), device=device)
    assert doubles(offbin.load(choice, constants=COMPOSITES), 10) == COMPOSITES_SET
    assert doubles(offbin.load(choice), 10) == COMPOSITES_DEFAULT


@pytest.mark.parametrize("freeze", [False, True])
def test_linked_spirv_keeps_its_constants(freeze):
    choice = choose(offbin.open(SPECCONST / "native_2.spv"))
    image = offbin.link(choice, constants=COMPOSITES, freeze=freeze)
    assert doubles(load(packed([image])), 10) == COMPOSITES_SET


def test_emulated_constants_in_spirv():
    choice = choose(images("ir/specconst/aot.bc", emit="spirv"), "Scalars", "host")
    program = offbin.load(choice, constants={"sc_double": np.float64(3)})
    assert doubles(program, 4) == [42, 1, 3, 0]


@on_both
def test_ranges_in_spirv(device):
    choice = choose(images("load/kernels.O2.bc", emit="spirv"), "grid2", device)
    assert output(offbin.load(choice), (2, 2)) == [[0, 1], [10, 11]]


def test_barrier_and_local_accessor():
    data = ints(*range(8))
    program = load(images("load/kernels.O2.bc", emit="spirv"), "Reverse")
    program.launch(8, offbin.Local(16), data, group=4)
    assert data.tolist() == [3, 2, 1, 0, 7, 6, 5, 4]


def test_function_is_defined_in_spirv():
    program = load(dynamic(emit="spirv"), "paint", functions={"shade": "square"})
    assert output(program, 4, 0) == [0, 1, 4, 9]


def test_undefined_function_in_spirv_never_reaches_the_driver():
    with pytest.raises(offbin.UnsupportedError, match=r"uses shade\(int\), which nothing defines"):
        load(dynamic(emit="spirv"), "paint")


def test_spirv_programs_never_share_variables():
    fat = images(COUNTER, emit="spirv")
    first = load(fat)
    assert [output(first, 1), output(first, 1), output(load(fat), 1)] == [[1], [2], [1]]


@on_both
def test_device_global_in_spirv_gets_memory(device):
    fat = images("conditional/state.O2.bc", "source", emit="spirv")
    program = offbin.load(choose(fat, "State", device), constants={"A": 11, "B": 22})
    assert output(program, 3, items=1) == [11, 22, 11]
    assert program.variables["counter"].read() == 11


def test_driver_error_is_one_line():
    program = load(images("load/kernels.O2.bc", emit="spirv"), "Reverse")
    with pytest.raises(offbin.OffbinError, match=r"^Reverse: cl\w+ failed: .*$"):
        program.launch(8, offbin.Local(1 << 30), ints(*range(8)), group=4)
