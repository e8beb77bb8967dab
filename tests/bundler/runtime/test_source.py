"""Arguments as in the source, and device variables. tests/interop runs it on the other back ends.

The expected values are what the SYCL program itself prints.
"""

import struct

import numpy as np
import pytest

import offbin
from offbin import UsageError
from support.loading import EMITS, LOAD, images, ints, load, output

PRINTED = {
    name: list(map(int, values))
    for name, *values in map(str.split, (LOAD / "source.txt").read_text().splitlines())
}
emits = pytest.mark.parametrize("emit", EMITS)
# SPIR-V shows its accessors only by their names.
marked = pytest.mark.parametrize(
    ("build", "emit"), [("O2", "bitcode"), *(("named", emit) for emit in EMITS)]
)


def kernel(name, build="named", emit="bitcode", wrapper=False):
    fat = images(f"load/source.{build}.bc", "source", emit=emit)
    (found,) = (
        one
        for image in fat.images
        for one in image.kernels
        if f"{len(name)}{name}" in one and ("wrapper" in one) == wrapper
    )
    return load(fat, found)


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


@marked
@pytest.mark.parametrize(
    ("name", "shape", "before", "after"),
    [
        ("Line", (4,), [], [2.5]),
        ("Plane", (2, 3), [], []),
        ("Cube", (2, 3, 4), [], []),
        ("Tile", (4,), [np.empty((2, 3), np.int32)], []),
        ("Functor", (2,), [], [7]),
    ],
)
def test_accessor_is_one_array(build, emit, name, shape, before, after):
    out = counting(*shape)
    kernel(name, build, emit).launch(shape, *before, out, *after, group=(1,) * len(shape))
    assert out.ravel().tolist() == PRINTED[name]


FOUR, ZERO = struct.pack("Q", 4), bytes(8)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda out: (0, out, 2.5),
        lambda out: (out, FOUR, ZERO, 2.5),
        lambda out: (0, out, FOUR, FOUR, ZERO, 2.5),
        lambda out: (0, *offbin.accessor(out), 2.5),
    ],
)
def test_other_lists_of_one_kernel(arguments):
    kernel("Line", "O2").launch(4, *arguments(out := counting(4)))
    assert out.tolist() == PRINTED["Line"]


def test_unsplit_ir_tells_itself_what_was_removed():
    load(offbin.open(LOAD / "source.O2.bc"), "Functor").launch(2, out := counting(2), 7)
    assert out.tolist() == PRINTED["Functor"]


def test_accessor_that_was_removed_whole_is_one_argument():
    out = counting(4)
    kernel("Two", "O2").launch(1, None, out, counting(4))
    assert out.tolist() == PRINTED["Two"]


@marked
def test_pointer_before_ranges_is_no_accessor(build, emit):
    program = kernel("Lookalike", build, emit)
    assert output(program, 1, *(struct.pack("Q", n) for n in (1, 2, 3))) == PRINTED["Lookalike"]
    with pytest.raises(UsageError, match="takes 4 arguments, but 1 were given; the code marks no"):
        output(program, 1)


@marked
def test_ranges_by_position_are_tuples(build, emit):
    program = kernel("Lookalike", build, emit)
    assert output(program, 1, (1,), [2], (3,)) == PRINTED["Lookalike"]
    with pytest.raises(UsageError, match=r"argument 2: needs a range of 1 sizes, not \(2, 2\)"):
        output(program, 1, (1,), (2, 2), (3,))


def test_a_fraction_is_no_range_and_dates_are_no_numbers():
    program = kernel("Functor")
    with pytest.raises(UsageError, match=r"a range needs integers, not 1\.5"):
        program.launch(1.5, counting(2), 7)
    with pytest.raises(UsageError, match="argument to: its memory cannot be had"):
        program.launch(1, np.zeros(2, "i4").view("M8[s]"), 7)


def test_ranges_by_name_are_numbers():
    assert output(kernel("Lookalike"), 1, a=1, b=(2,), c=3) == PRINTED["Lookalike"]
    with pytest.raises(UsageError, match="argument a: a range is one to three sizes"):
        output(kernel("Lookalike"), 1, a=ints(1, 0), b=2, c=3)


@marked
def test_wrapper_for_rounded_ranges_gets_the_range(build, emit):
    kernel("Plane", build, emit, wrapper=True).launch((2, 3), out := counting(2, 3))
    assert out.ravel().tolist() == PRINTED["Plane"]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (counting(6), r"is a 2-dimensional accessor, but the array has the shape \(6,\)"),
        (np.zeros((2, 3), "V1"), "has elements of 4 bytes, but the array's have 1"),
        (np.zeros((2, 3), np.float32), "is a buffer of i32, but one of f32"),
        (counting(3, 2).T, "is a buffer, and must be contiguous"),
        (5, "is an accessor, but a int has no shape"),
    ],
)
def test_array_that_does_not_suit_an_accessor(array, cause):
    with pytest.raises(UsageError, match=f"argument out: {cause}"):
        kernel("Plane").launch((2, 3), array)


def test_local_accessor_of_two_dimensions_needs_a_shape():
    with pytest.raises(UsageError, match="argument tile: needs a shape"):
        kernel("Tile").launch(4, offbin.Local(24), counting(4))


# An accessor whose ranges were removed, a structure of an id's size, and a removed argument.
TWINS = """
%"class.sycl::_V1::id" = type { [1 x i64] }
define spir_kernel void @k(ptr addrspace(1) %out, ptr byval(%"class.sycl::_V1::id") %at,
    ptr byval({ i64 }) %add) !kernel_arg_runtime_aligned !0 !sycl_kernel_omit_args !1 {
  %i = load i64, ptr %at
  %value = load i32, ptr %add
  %to = getelementptr i32, ptr addrspace(1) %out, i64 %i
  store i32 %value, ptr addrspace(1) %to
  ret void
}
!0 = !{i1 true, i1 false, i1 false}
!1 = !{i1 false, i1 true, i1 true, i1 false, i1 false, i1 true}"""


def test_two_lists_of_one_length():
    program = load(images(TWINS))
    assert output(program, 2, FOUR, 0, items=1) == [4, 0]
    with pytest.raises(UsageError, match="fit both the source's list and the compiler's"):
        output(program, 2, ZERO, FOUR, items=1)


def test_compilers_list_of_the_sources_length():
    program = load(
        images(
            TWINS.replace("ptr byval({ i64 }) %add", "i32 %value").replace(
                "%value = load i32, ptr %add", ""
            )
        )
    )
    assert output(program, 2, struct.pack("Q", 1), 4, items=1) == [0, 4]
    assert output(program, 2, 4, 0, items=1) == [4, 0]


@emits
def test_captures_by_name(emit):
    program, first, second = kernel("Line", emit=emit), counting(4), counting(4)
    program.launch(4, scale=2.5, out=first)
    program.launch(4, second, scale=2.5)
    assert first.tolist() == second.tolist() == PRINTED["Line"]


def test_name_that_launch_has_gets_an_underscore():
    kernel("Functor").launch(2, to=(out := counting(2)), stream_=7)
    assert out.tolist() == PRINTED["Functor"]


@pytest.mark.parametrize(
    ("build", "count", "names", "cause"),
    [
        ("named", 1, ["scal"], "has no argument scal among .*; did you mean scale"),
        ("named", 0, ["out"], "lacks argument scale"),
        ("named", 1, ["out", "scale"], "argument out: is given twice"),
        ("named", 2, ["unused"], "leave it out if the compiler removed it"),
        ("named", 1, ["scale"], "argument scale: is f32, but 16 bytes"),
        ("O2", 1, ["scale"], "records no names; compile it with -fno-discard-value-names"),
    ],
)
def test_wrong_names(build, count, names, cause):
    out = counting(4)
    with pytest.raises(UsageError, match=cause):
        kernel("Line", build).launch(4, *[out] * count, **dict.fromkeys(names, out))


@pytest.mark.parametrize(
    ("name", "build", "text"),
    [
        ("Line", "named", "(out: accessor<int>, scale: float)"),
        ("Line", "O2", "(accessor<int>, float)"),
        ("Tile", "named", "(tile: local_accessor<int, 2>, out: accessor<int>)"),
        ("Functor", "named", "(to: accessor<int>, stream_: int)"),
        ("Weigh", "named", "(out: int*)"),
    ],
)
def test_parameters_print_as_a_signature(name, build, text):
    assert str(kernel(name, build).parameters) == text


def test_parameters_are_still_those_of_the_code():
    kinds = (("buffer", 4), ("struct", 8), ("struct", 8), ("float", 4))
    assert kernel("Line").parameters == kinds


@emits
def test_variables_are_written_and_read(emit):
    program = kernel("Weigh", "O2", emit)
    variables = program.variables
    assert sorted(variables) == ["counter", "pair", "tuning::weights"]
    variables["weights"].write([1, 2, 3, 4])
    variables["_Z7counter"].write(10)
    variables["pair"].write(struct.pack("if", 100, 2))
    assert output(program, 4, items=1) == PRINTED["Weigh"]
    assert [variables["counter"].read()] == PRINTED["counter"]
    assert variables["tuning::weights"].read(np.zeros(4, np.float32)).tolist() == [1, 2, 3, 4]
    assert variables["pair"].read() == struct.pack("if", 100, 2)
    assert kernel("Weigh", "O2", emit).variables["counter"].read() == 0


@emits
def test_variable_with_image_scope_alone(emit):
    program = kernel("Sum", "O2", emit)
    program.variables["weights"].write(np.float32([1, 2, 3, 4]))
    program.variables["bias"].write(-30)
    assert output(program, 1) == PRINTED["Sum"]
    assert program.variables["weights"].read() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("counter", 1.5, "counter: is i32, which cannot hold 1.5"),
        ("counter", np.int64(1), "has 4 bytes, but 8 were given"),
        ("weights", ints(1, 2, 3, 4), "of f32, but one of i32"),
        ("weights", [1, 2], "holds 4 of f32, but 2 were given"),
        ("pair", 1, "give its bytes"),
        ("countr", 1, "^the kernel uses no device_global countr; did you mean counter"),
    ],
)
def test_value_that_does_not_suit_a_variable(name, value, cause):
    with pytest.raises(UsageError, match=cause):
        kernel("Weigh").variables[name].write(value)
