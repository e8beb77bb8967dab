"""What holds on every back end. tests/interop/test_backends.py runs it on the others."""

import json
import math

import numpy as np
import pytest

import offbin
from support import FIXTURES
from support.conditional import packed
from support.ir import CONDITIONAL
from support.loading import (
    COMPOSITES,
    COMPOSITES_DEFAULT,
    COMPOSITES_SET,
    COPY,
    COUNTER,
    DEVICE,
    EMITS,
    NEGATE,
    SPECCONST,
    choose,
    doubles,
    dynamic,
    images,
    ints,
    load,
    output,
)

levels = pytest.mark.parametrize("level", ["O0", "O2"])
EXPECTED = json.loads((CONDITIONAL / "expected.json").read_text())


def kernel(name, level="O2"):
    return load(images(f"load/kernels.{level}.bc"), name)


@levels
@pytest.mark.parametrize(
    ("name", "items", "before"), [("chain", 1, []), ("captures", 1, [7]), ("nested", 4, [])]
)
def test_one_file_gives_each_device_its_add_ons(name, items, before, level):
    fat = packed(images(f"conditional/{name}.{level}.bc", "source").images)
    program = load(fat, name.title())
    expected = EXPECTED[name]["h100" if program.device.has("gpu") else "cpu"].split()
    out = np.zeros(len(expected), np.int32)
    program.launch(items, *before, out)
    assert out.tolist() == list(map(int, expected))


def test_add_ons_share_constants_and_device_globals_with_their_kernel():
    program = load(
        images("conditional/state.O2.bc", "source"), "State", constants={"A": 11, "B": 22}
    )
    on_cpu = program.device.has("cpu")
    assert output(program, 3, items=1) == ([11, 22, 11] if on_cpu else [11, 0, 0])


@pytest.mark.parametrize("maker", ["split", "sycl-post-link"])
def test_constants_belong_to_one_program(maker):
    own = maker == "split"
    fat = images("ir/specconst/jit.bc") if own else offbin.open(SPECCONST / "native.table")
    changed, plain = load(fat, "Composites", constants=COMPOSITES), load(fat, "Composites")
    assert doubles(changed, 10) == COMPOSITES_SET
    assert doubles(plain, 10) == COMPOSITES_DEFAULT
    scalars = load(fat, "Scalars", constants={"sc_bool": False, "ns::sc_zero": 2**40})
    assert doubles(scalars, 4) == [42, 0, 2.5, 2**40]


def test_emulated_constants():
    fat = images("ir/specconst/aot.bc")
    (image,) = (one for one in fat.images if "_ZTS10Composites" in one.kernels)
    sets = {name: values for name, values in image.properties.items() if "requirements" not in name}
    portable = offbin.Image(image.payload, "spir64", image.symbols, offbin.PropertySets(sets))
    assert (
        doubles(load(offbin.FatBinary.of([portable]), constants=COMPOSITES), 10) == COMPOSITES_SET
    )


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "expected"),
    [
        ("plain", [0, 7], np.int32, [114] * 4),
        ("plain", [7], np.int32, [114] * 4),
        ("_Z18__sycl_kernel_fillPii", [7], np.int32, [7, 8, 9, 10]),
        ("_Z18__sycl_kernel_fillPff", [0.5], np.float32, [0, 0.5, 1, 1.5]),
        ("_ZN17__sycl_kernel_geo5scaleIfLi3EEEvPT_", [], np.float32, [0, 3, 6, 9]),
    ],
)
def test_kernel_compiler_sample(name, arguments, kind, expected):
    program = load(offbin.open(FIXTURES / "ir/kernel_compiler/image.table"), name)
    assert output(program, 4, *arguments, kind=kind) == expected


@levels
def test_two_dimensions(level):
    grid = output(kernel("grid2", level), (2, 3))
    assert grid == [[0, 1, 2], [10, 11, 12]]


@levels
def test_three_dimensions_in_groups(level):
    group, local = np.zeros((2, 4, 6), np.int32), np.zeros((2, 4, 6), np.int32)
    kernel("grid3", level).launch(group.shape, group, local, group=(1, 2, 3))
    z, y, x = np.indices(group.shape)
    assert (group == z * 4 + y // 2 * 2 + x // 3).all()
    assert (local == y % 2 * 3 + x % 3).all()


@levels
def test_maths(level):
    x, y = 1.5, 0.25
    expected = [
        math.sin(x),
        math.log(x),
        x**2.5,
        math.atan2(x, 2),
        x**0.5,
        x**-0.5,
        x % 0.4,
        x * 32,
    ]
    expected += [1, 1, math.tanh(y), y * y + y, math.exp(y), math.exp(2 * y), 2, 29, 5, 0]
    found = output(kernel("maths", level), 18, x, y, 5, items=1, kind=np.float64)
    assert found == pytest.approx(expected, rel=1e-6)


@levels
def test_atomics(level):
    total, wide = np.zeros(1, np.float32), np.zeros(1, np.int64)
    found = output(kernel("atomics", level), 6, total, wide, items=1000)
    assert (found, total[0], wide[0]) == ([499500, 999, -999, 255, 7, 1], 500, 1000 << 32)


@levels
def test_structure_and_narrow_arguments(level):
    layout = np.dtype([("c", "i1"), ("d", "f8"), ("s", "i2", 3)], align=True)
    mixed = np.array((1, 0.5, [0, 0, 30]), layout)
    found = output(kernel("by_value", level), 2, mixed, -3, 1 << 40, items=1, kind=np.float64)
    assert found == [31.5, (1 << 40) - 3]


def test_two_blocks_of_local_memory_are_distinct():
    fat = images("""
        define spir_kernel void @k(ptr addrspace(1) %o, ptr addrspace(3) %a, ptr addrspace(3) %b) {
          store volatile i32 5, ptr addrspace(3) %a
          store volatile i32 6, ptr addrspace(3) %b
          %v = load volatile i32, ptr addrspace(3) %a
          store i32 %v, ptr addrspace(1) %o
          ret void
        }""")
    assert output(load(fat), 1, offbin.Local(4), offbin.Local(4)) == [5]


def test_one_buffer_given_twice_is_one_buffer():
    fat = images("""
        define spir_kernel void @k(ptr addrspace(1) %a, ptr addrspace(1) %b) {
          store i32 5, ptr addrspace(1) %a
          %v = load i32, ptr addrspace(1) %b
          %p = getelementptr i32, ptr addrspace(1) %a, i64 1
          store i32 %v, ptr addrspace(1) %p
          ret void
        }""")
    data = ints(0, 0)
    load(fat).launch(1, data, data)
    assert data.tolist() == [5, 5]


def test_read_only_buffer_may_be_read_but_not_written():
    program, given = load(images(COPY)), ints(7)
    given.flags.writeable = False
    assert output(program, 1, given) == [8]
    for read_only in (given, given.tobytes()):
        with pytest.raises(offbin.UsageError, match="argument 0: is read-only, but the kernel wr"):
            program.launch(1, read_only, ints(0))
    assert given.tolist() == [7]


@levels
@pytest.mark.parametrize("emit", EMITS)
@pytest.mark.parametrize(
    ("name", "right", "wrong", "others"),
    [
        ("grid2", "u4", ["i8", "f4", "f8", "i2", "?", "u1"], []),
        ("maths", "c16", ["i8", "f4"], [1.5, 0.25, 5]),
    ],
)
def test_buffer_of_another_element_type(name, right, wrong, others, emit, level):
    program = load(images(f"load/kernels.{level}.bc", emit=emit), name)
    for kind in (right, "V1", "i4,f4"):
        program.launch((1, 1), np.zeros(256, kind), *others)
    for kind in wrong:
        with pytest.raises(offbin.UsageError, match=r"argument 0: is a buffer of [if]\d+, but one"):
            program.launch((1, 1), np.zeros(256, kind), *others)


@pytest.mark.parametrize("emit", EMITS)
def test_structure_that_is_copied_as_an_integer_may_hold_floats(emit):
    source = COPY.replace("i32", "i64").replace("i64 %next", "i64 %value")
    source = source.replace("%next = add i64 %value, 1", "")
    assert output(load(images(source, emit=emit)), 2, np.ones(2, "f4"), kind="f4") == [1, 1]


@pytest.mark.parametrize("emit", EMITS)
def test_float_constant_that_is_stored_as_an_integer(emit):
    program = load(images(COPY.replace("i32 %next", "i32 1073741824"), emit=emit))
    assert output(program, 1, bytes(4), kind="f4") == [2]


def test_programs_never_share_variables():
    first = load(images(COUNTER))
    assert [output(first, 1), output(first, 1)] == [[1], [2]]
    assert output(load(images(COUNTER)), 1) == [1]
    assert output(first, 1) == [3]


@levels
def test_function_is_defined_as_another(level):
    for name, expected in {"twice": [1, 3, 5, 7], "square(int)": [1, 2, 5, 10]}.items():
        assert output(load(dynamic(level), "paint", functions={"shade": name}), 4, 1) == expected


@pytest.mark.parametrize(
    ("level", "by", "definition", "expected"),
    [
        ("O2", "kernel", [], [1, 2]),
        ("O0", "kernel", [], [1, 2]),
        ("O2", "kernel", ["add_one", "steps::triple", "add_one"], [7, 10]),
        ("O2", "source", ["triple", "add_one"], [4, 7]),
        ("O0", "kernel", ["triple", "add_one"], [4, 7]),
        ("O2", "kernel", ["update", "triple"], [-3, -3]),
    ],
)
def test_call_sequence_replaces_the_default_body(level, by, definition, expected):
    data = ints(1, 2)
    load(dynamic(level, by), "step", functions={"update": definition}).launch(2, data)
    assert data.tolist() == expected


def test_plug_in_with_a_specialized_argument():
    functions = {"shade": offbin.Definition(NEGATE)}
    program = load(dynamic(), "paint", functions=functions, arguments={1: 10})
    assert output(program, 3, 10) == [10, 9, 8]


def test_transform_has_the_last_word():
    def transform(module):
        return str(module).replace("sub i32 0,", "sub i32 100,")

    functions = {"shade": offbin.Definition(NEGATE)}
    assert output(load(dynamic(), "paint", functions=functions, transform=transform), 2, 0) == [
        100,
        99,
    ]


def test_linked_image_runs_alone():
    image = offbin.link(choose(dynamic(), "paint"), functions={"shade": "square"})
    assert output(load(packed([image])), 4, 0) == [0, 1, 4, 9]


def test_undefined_function_is_refused_by_name():
    backend = DEVICE.partition(":")[0]
    for _ in range(2):
        with pytest.raises(offbin.UnsupportedError, match=rf"uses shade\(int\), .* and {backend} "):
            load(dynamic(), "paint")
