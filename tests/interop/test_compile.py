"""`compile` with the real icpx, judged by what the vendor's tools made of the same source."""

import re
from array import array

import pytest

import offbin
from support import FIXTURES, ROOT

SAMPLE = FIXTURES / "ir/kernel_compiler"
RUNS = {
    "(void(*)(int*, int))fill": ("i", [7], [7, 8, 9, 10]),
    "(void(*)(float*, float))fill": ("f", [0.5], [0, 0.5, 1, 1.5]),
    "geo::scale<float, 3>": ("f", [], [0, 3, 6, 9]),
    "geo::scale<int,5>": ("i", [], [0, 5, 10, 15]),
}
PRELUDE = """#include <sycl/sycl.hpp>
namespace ex = sycl::ext::oneapi::experimental;
#define KERNEL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((ex::nd_range_kernel<1>))
"""


@pytest.fixture(autouse=True)
def _icpx_on_path(dpcpp, monkeypatch, tmp_path):
    for name in ("PATH", "ICPXCFG"):
        monkeypatch.setenv(name, dpcpp.env[name])
    monkeypatch.setenv("OFFBIN_CACHE", str(tmp_path / "cache"))


def sample(**arguments):
    return offbin.compile(
        (SAMPLE / "source.cpp").read_text(),
        includes=[("util/bias.h", (SAMPLE / "inc/util/bias.h").read_text())],
        options=["-O2", "-DSCALE=2"],
        registered=list(RUNS),
        **arguments,
    )


def results(compiled, kernel, code="i", scalars=()):
    out = array(code, [0] * 4)
    offbin.load(offbin.resolve(compiled, "host", kernel)).launch(4, out, *scalars)
    return list(out)


def test_the_sample_has_the_vendors_properties():
    compiled, theirs = sample(emit="spirv"), offbin.read_properties(SAMPLE / "image_0.prop")
    (image,) = compiled.images
    assert (image.code, compiled.log) == ("spirv", "")
    assert sorted(image.kernels) == sorted((SAMPLE / "image_0.sym").read_text().split())
    for name in ("SYCL/registered kernels", "SYCL/kernel param opt", "SYCL/device requirements"):
        assert dict(image.properties[name]) == dict(theirs[name])


def test_the_sample_gives_its_numbers_from_the_cache():
    sample()
    compiled = sample()
    assert compiled.cached
    assert results(compiled, "plain", "i", [0, 7]) == [114] * 4
    for kernel, (code, scalars, expected) in RUNS.items():
        assert results(compiled, kernel, code, scalars) == expected


def test_quotes_and_backslashes_survive_registration():
    names = {"put<'\"'>": 34, "put<'\\\\'>": 92}
    source = PRELUDE + "template <char C> KERNEL void put(int *p) { *p = C; }"
    compiled = offbin.compile(source, registered=names)
    assert {name: results(compiled, name)[0] for name in names} == names


def test_conditional_calls_and_device_libraries(dpcpp, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    source = """#include <offbin/if_device_has.hpp>
    #include <cmath>
    extern "C" KERNEL void pick(float *p) {
      offbin::if_device_has<sycl::aspect::gpu>([&] { *p = 1; })
          .otherwise([&] { p[1] = std::cosh(p[0]) + 1; });
    }"""
    compiled = offbin.compile(PRELUDE + source, compiler=dpcpp.prefix / "bin/icpx")
    assert compiled.log == ""
    assert offbin.resolve(compiled, "intel_gpu_pvc", "pick").add_ons[0].real
    assert results(compiled, "pick", "f") == [0, 2, 0, 0]


def test_headers_on_disk_are_followed(tmp_path):
    early, late = tmp_path / "early", tmp_path / "la te$#"

    def log_after_writing(folder, word):
        (folder / "sub").mkdir(parents=True, exist_ok=True)
        (folder / "sub/a.h").write_text(f"#warning {word}\n")
        options = [f"-I{early}", "-isystem", str(late), "-Wsystem-headers"]
        compiled = offbin.compile("#include <sub/a.h>", options=options)
        assert f"warning: {word}" in compiled.log
        return compiled.cached

    steps = [(late, "one"), (late, "one"), (late, "two"), (early, "three"), (early, "three")]
    assert [log_after_writing(*step) for step in steps] == [False, True, False, False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "\nint x"}, "^<source>:2:6: error: expected ';'"),
        ({"source": "void f() {}", "registered": ["f"]}, "not a SYCL free function"),
        ({"source": "", "registered": ["g"]}, "^<registered>:1:.* undeclared identifier 'g'"),
        ({"source": "", "options": ["-fnonsense"]}, "unknown argument"),
    ],
)
def test_a_failed_build_names_its_first_error(arguments, message):
    with pytest.raises(offbin.OffbinError, match=message) as caught:
        offbin.compile(**arguments)
    assert "\n" not in str(caught.value)
    assert caught.value.log.startswith(str(caught.value))


def test_the_example_in_the_docs():
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/compile.md").read_text())
    exec(example, {})


SPARES = """
ex::device_global<int, decltype(ex::properties(ex::device_image_scope))> scoped;
ex::device_global<int> visible;
static ex::device_global<int> hidden;
SYCL_EXTERNAL void add_others(int &x) { x += visible + hidden; }
SYCL_EXTERNAL void edit(int &x);
SYCL_EXTERNAL void nowhere(int &x);
SYCL_EXTERNAL void broken(int &x) { nowhere(x); }
SYCL_EXTERNAL void precise(int &x) { x = x * 1.7 + 0.6; }
SYCL_EXTERNAL void add_scoped(int &x) { x += scoped; }
SYCL_EXTERNAL __attribute__((noinline)) void twice(int &x) { x *= 2; }
extern "C" KERNEL void late(int *p) { scoped = 5, visible = 100, hidden = 1000, *p = 10; edit(*p); }
extern "C" KERNEL void closed(int *p) { *p = 4; twice(*p); }
"""


@pytest.mark.parametrize("options", [[], ["-fsycl-device-code-split=per_kernel", "-O0"]])
def test_external_functions_are_kept_at_no_cost_to_the_kernels(options):
    compiled = offbin.compile(PRELUDE + SPARES, options=options)
    sums = {(): 10, ("twice", "precise"): 34, ("add_scoped", "twice"): 30, ("add_others",): 1110}
    for chain, expected in sums.items():
        out = array("i", [0])
        choice = offbin.resolve(compiled, "host", "late")
        offbin.load(choice, functions={"edit": chain}).launch(1, out)
        assert out[0] == expected
    assert results(compiled, "closed")[0] == 8
    for image in filter(lambda image: image.kernels, compiled.images):
        assert not image.properties.requirements.aspects
        assert not any("broken" in name for name in image.entries)
