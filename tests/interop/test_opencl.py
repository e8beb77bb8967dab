"""The OpenCL back end beside the SYCL runtime, which is the judge of options and libraries."""

import json
import re
import sys
from functools import cache

import pytest

import offbin
from offbin.bundler.runtime import opencl_options
from support import FIXTURES, ROOT

FLAGS = {
    "libraries": "-O2 -fsycl-device-lib-jit-link",
    "options": "-O0 -g -foffload-fp32-prec-div -ftarget-compile-fast -Xs -cl-mad-enable",
}
COMPUTE = """
import sys, numpy, offbin
fat, data = offbin.open(sys.argv[1]), numpy.arange(64, dtype="f4") * 1.5 + 2
load = lambda kernel: offbin.load(offbin.resolve(fat, "opencl:0", kernel))
load("Libraries").launch(1, data)
load("Remainder").launch(64, data, group=32)
load("Large")
print(*data)
"""
LOAD_EACH = """
import sys, offbin
for path in sys.argv[1:]:
    try:
        print(offbin.load(offbin.resolve(offbin.open(path), "opencl:0", "Remainder")))
    except offbin.OffbinError as error:
        print(error)
"""
# Builds the bytes that a program hands over with pyopencl alone, and runs them.
HAND_OVER = """
import sys, numpy, offbin, pyopencl as cl, pyopencl.array
program = offbin.load(offbin.resolve(offbin.open(sys.argv[1]), "opencl:0", sys.argv[2]))
queue = cl.CommandQueue(context := cl.Context(cl.get_platforms()[0].get_devices()))
data = cl.array.to_device(queue, numpy.array(sys.argv[4:], sys.argv[3]))
kernel = cl.Kernel(cl.Program(context, program.code).build(), program.kernel)
kernel(queue, (data.size // 2,), None, data.data)
print(*data.get())
"""


@pytest.fixture(scope="module")
def app(dpcpp, tmp_path_factory):
    @cache
    def build(name):
        path = tmp_path_factory.mktemp(name) / "app"
        flags = ["-fsycl", "-fsycl-device-code-split=per_kernel", *FLAGS[name].split()]
        dpcpp.run("icpx", *flags, FIXTURES / "load/runtime.cpp", "-o", path)
        return path

    return build


@pytest.fixture
def python(dpcpp, tmp_path):
    def run(*arguments, check=True, **env):
        env["OFFBIN_CACHE"] = str(tmp_path / "cache")
        return dpcpp.run(sys.executable, *arguments, env=env, check=check, cwd=ROOT).stdout

    return run


def numbers(line):
    return list(map(float, line.split()))


def test_launches_on_pyopencl_memory(python):
    tests = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/interop/on_opencl_arrays.py"]
    assert " passed" in python(*tests, OFFBIN_TEST_DEVICE="opencl:0")


@pytest.mark.parametrize("name", FLAGS)
def test_results_are_those_of_the_program(dpcpp, app, python, name):
    expected = numbers(dpcpp.run(app(name)).stdout.splitlines()[0])
    assert numbers(python("-c", COMPUTE, app(name))) == pytest.approx(expected)


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"SYCL_PROGRAM_COMPILE_OPTIONS": "-cl-no-signed-zeros"},
        {"SYCL_PROGRAM_APPEND_COMPILE_OPTIONS": "-w", "SYCL_PROGRAM_LINK_OPTIONS": "-g"},
        {"SYCL_PROGRAM_APPEND_LINK_OPTIONS": "-cl-no-signed-zeros"},
    ],
)
def test_options_are_those_of_the_runtime(dpcpp, app, variables):
    traced = dpcpp.run(app("options"), env={**variables, "SYCL_UR_TRACE": "2"})
    calls = re.findall(r"<--- urProgramBuild\(.*pOptions = \w+ \((.*)\)\)", traced.stdout)
    fat = offbin.open(app("options"))
    images = [offbin.resolve(fat, "x86_64", k).main for k in ("Libraries", "Remainder", "Large")]
    ours = ["".join(opencl_options.options(one, "", variables)) for one in images]
    assert [one.replace(" ", "") for one in ours] == [one.replace(" ", "") for one in calls]


def test_handed_over_code_holds_its_libraries(app, python):
    printed = python("-c", HAND_OVER, app("libraries"), "Libraries", "f4", 2, 3)
    assert numbers(printed) == pytest.approx([7.389056 + 2, 3])


def test_handed_over_code_holds_its_add_ons(python, tmp_path):
    split = ["split", FIXTURES / "conditional/nested.O2.bc", "--emit", "spirv"]
    python("-m", "offbin", *split, "-o", tmp_path / "images")
    printed = python("-c", HAND_OVER, tmp_path / "images/images.table", "Nested", "i4", *[0] * 4)
    assert numbers(printed) == [1010, 1022, 0, 0]


def test_a_failed_build_shows_the_log_and_is_not_hidden_by_the_cache(app, python):
    assert python("-c", LOAD_EACH, app("libraries")) == "<Program Remainder on opencl:0>\n"
    printed = python("-c", LOAD_EACH, app("libraries"), SYCL_PROGRAM_COMPILE_OPTIONS="-odd")
    cause = "clBuildProgram failed: INVALID_BUILD_OPTIONS; Unrecognized build options: -odd"
    assert printed == f"Remainder: {cause}\n"


def test_python_outlives_a_driver_that_exits(app, python, tmp_path):
    code = offbin.resolve(offbin.open(app("libraries")), "x86_64", "Remainder").main.payload.read()
    (newer := tmp_path / "newer.spv").write_bytes(code.replace(b"OpenCL.std", b"OpenCL.new"))
    failure, success = python("-c", LOAD_EACH, newer, app("libraries")).splitlines()
    assert re.fullmatch(r"Remainder: the driver crashed \(.*\); .*Actual is OpenCL.new", failure)
    assert success == "<Program Remainder on opencl:0>"


def test_trial_builds_agree_with_the_program(dpcpp, app, python):
    assert "Large does not build" in dpcpp.run(app("libraries")).stdout
    command = ["-m", "offbin", "resolve", app("libraries"), "-d", "opencl:0", "--build", "--json"]
    kernels = json.loads(python(*command, check=False))["kernels"]
    built = {one["demangled"]: one["built"] for one in kernels}
    assert built == {"Libraries": True, "Remainder": True, "Large": False}
