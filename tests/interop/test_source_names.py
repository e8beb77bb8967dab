"""Names and initial values, in what the real icpx makes at run time."""

import numpy as np
import pytest

import offbin

SOURCE = """#include <sycl/sycl.hpp>
namespace ex = sycl::ext::oneapi::experimental;
using Scoped = decltype(ex::properties(ex::device_image_scope));
ex::device_global<int> start{5};
static ex::device_global<int, Scoped> step{2};
extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((ex::single_task_kernel))
void fill(int *out, int unused, float scale) { *out = (start + step) * scale; }
"""
PARALLEL_FOR = """#include <sycl/sycl.hpp>
void run(sycl::queue q, int *p) { q.parallel_for<class Ones>(2, [=](sycl::id<1> i) { p[i] = 1; }); }
"""


@pytest.fixture(autouse=True)
def _icpx_on_path(dpcpp, monkeypatch):
    for name in ("PATH", "ICPXCFG"):
        monkeypatch.setenv(name, dpcpp.env[name])


def program(*options):
    compiled = offbin.compile(SOURCE, options=["-O2", "-std=c++20", *options])
    return offbin.load(offbin.resolve(compiled, "host", "__sycl_kernel_fill"))


def test_compile_keeps_names_and_variables_stay_variable():
    fill, out = program(), np.zeros(1, np.int32)
    assert str(fill.parameters) == "(out: int*, scale: float)"
    assert {name: one.read() for name, one in fill.variables.items()} == {"start": 5, "step": 2}
    fill.variables["step"].write(10)
    fill.launch(1, scale=2.0, out=out)
    assert out.tolist() == [30]


def test_debug_information_names_removed_arguments():
    fill = program("-g", "-fdiscard-value-names")
    with pytest.raises(offbin.UsageError, match="argument unused: the compiler removed it"):
        fill.launch(1, out=np.zeros(1, np.int32), unused=0, scale=2.0)


def test_wrapper_that_takes_a_whole_lambda_is_refused():
    compiled = offbin.compile(PARALLEL_FOR, options=["-O2"])
    (wrapper,) = (k for image in compiled.images for k in image.kernels if "wrapper" in k)
    with pytest.raises(offbin.UsageError, match="so launch the kernel that it wraps"):
        offbin.load(offbin.resolve(compiled, "host", wrapper)).launch(2, np.zeros(2, np.int32))
