"""Replacing default bodies that the real icpx has seen. Run by test_backends.py on each device."""

import subprocess
from functools import cache

import pytest

import offbin
from support.loading import ints, load

SOURCE = """#include <sycl/sycl.hpp>
namespace ex = sycl::ext::oneapi::experimental;
#define KERNEL extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((ex::nd_range_kernel<1>)) void
#define DEFAULT(how) SYCL_EXTERNAL __attribute__((how, MARK))
DEFAULT(noinline) void ignoring(int *p, int v) { *p += 1; }
DEFAULT(nothrow) void inlined(int *p, int v) { *p += -v; }
DEFAULT(noinline) int constant(int *p, int v) { *p += v; return 5; }
DEFAULT(noinline) void overwriting(int *p, int v) { *p = v; }
DEFAULT(noinline) int narrow(int *p, int v) { return (*p += v) & 1; }
DEFAULT(noinline) void alike(int *p, int v) { *p *= v; }
SYCL_EXTERNAL void add(int *p, int v) { *p += v; }
SYCL_EXTERNAL int nine(int *p, int v) { *p += v; return 9; }
KERNEL k_ignoring(int *o) { o[0] = 3; ignoring(o, 7); }
KERNEL k_inlined(int *o) { o[0] = 3; inlined(o, 7); }
KERNEL k_constant(int *o) { o[0] = 3; o[1] = constant(o, 7); }
KERNEL k_overwriting(int *o) { o[0] = 3; overwriting(o, 7); }
KERNEL k_narrow(int *o) { o[0] = 3; o[1] = narrow(o, 7) % 16; }
KERNEL k_alike(int *o) { o[0] = 3; alike(o, 7); }
"""
CALLER = SOURCE.partition("#define DEFAULT")[0] + "SYCL_EXTERNAL void helper(int *);\n"
CALLER += "KERNEL k_far(int *o) { o[0] = 3; helper(o); }"
CALLEE = """#define EXTERNAL __attribute__((sycl_device))
EXTERNAL __attribute__((MARK)) void far(int *p, int v) { *p = v; }
EXTERNAL void add(int *p, int v) { *p += v; }
EXTERNAL void helper(int *p) { *p = 3; far(p, 7); }
"""
REFUSALS = {
    "ignoring": "ignores argument 1",
    "inlined": "may have inlined",
    "constant": "returns a constant",
    "overwriting": "does not read through argument 0",
    "narrow": "returns only some values",
}
either_form = pytest.mark.parametrize("emit", ["bitcode", "spirv"])


@cache
def ordinary(level, mark, source=SOURCE):
    command = ["icpx", "-fsycl", "-fsycl-device-only", level, f"-DMARK={mark}", "-xc++", "-", "-o-"]
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout


def split(level, mark="nothrow", **options):
    return offbin.FatBinary.of(offbin.split(ordinary(level, mark), "kernel", **options))


def check(fat, *names):
    for name in names or (*REFUSALS, "alike"):
        out, returns = ints(0, 0), name in ("constant", "narrow")
        load(fat, f"k_{name}", functions={name: "nine" if returns else "add"}).launch(1, out)
        assert out.tolist() == [10, 9 if returns else 0], name


@either_form
def test_compile_makes_every_default_replaceable(emit):
    compiled = offbin.compile(SOURCE, options=["-DMARK=nothrow"], emit=emit)
    check(compiled)
    load(compiled, "k_constant").launch(1, out := ints(0, 0))
    assert out.tolist() == [10, 5]


@either_form
def test_unoptimized_defaults_are_replaced(emit):
    check(split("-O0", exports=True, emit=emit))


@pytest.mark.parametrize("how", ["exports", "imports"])
def test_weak_defaults_are_replaced(how):
    check(split("-O2", "weak", **{how: True}))


@either_form
def test_optimized_default_is_replaced_only_by_its_like(emit):
    fat = split("-O2", exports=True, emit=emit)
    check(fat, "alike")
    for name, reason in REFUSALS.items():
        with pytest.raises(offbin.UsageError, match=f"{name} cannot be replaced, .*{reason}"):
            check(fat, name)


def test_default_that_left_no_trace_is_refused():
    empty = offbin.Definition(b"define void @f(ptr addrspace(4) %p, i32 %v) { ret void }")
    with pytest.raises(offbin.UsageError, match="the compiler has inlined it"):
        load(split("-O2"), "k_inlined", functions={"inlined": empty})


def test_default_that_is_not_external_is_refused_beside_exports():
    source = SOURCE.replace("DEFAULT(nothrow) void inlined", "static void inlined")
    fat = offbin.FatBinary.of(offbin.split(ordinary("-O2", "weak", source), exports=True))
    for built in (fat, offbin.compile(source, options=["-DMARK=nothrow"])):
        with pytest.raises(offbin.UsageError, match="the compiler has inlined it"):
            check(built, "inlined")


def test_weak_does_not_excuse_always_inline():
    fat = split("-O2", "weak,always_inline", exports=True)
    with pytest.raises(offbin.UsageError, match="may have inlined"):
        check(fat, "inlined")


@either_form
@pytest.mark.parametrize(("mark", "reason"), [("nothrow", "inlined"), ("noinline", "not read")])
def test_optimized_default_under_an_unoptimized_kernel_is_refused(emit, mark, reason):
    sources = [ordinary("-O0", "nothrow", CALLER), ordinary("-O2", mark, CALLEE)]
    fat = offbin.FatBinary.of(offbin.split(sources, "kernel", exports=True, emit=emit))
    with pytest.raises(offbin.UsageError, match=f"far cannot be replaced, .*{reason}"):
        check(fat, "far")
