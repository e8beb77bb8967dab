import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run
from support.loading import NEGATE, SPECCONST, dynamic, images

SAMPLE = FIXTURES / "ir/kernel_compiler/image.table"
FILL = ["run", SAMPLE, "--kernel", "_Z18__sycl_kernel_fillPii"]


@pytest.fixture
def wrapped(tmp_path):
    def wrap(fat):
        offbin.wrap(fat.images, tmp_path / "device.o", sycl_abi=8)
        return tmp_path / "device.o"

    return wrap


def test_typed_number_reaches_a_new_process(monkeypatch):
    monkeypatch.setattr("offbin.bundler.runtime.fresh._may_have_driver", lambda: True)
    assert run(*FILL, "--arg", "i32[2]", "--arg", "i32:0x10") == (0, "16 0\n", "")


def test_buffers_are_printed():
    assert run(*FILL, "--items", 3, "--arg", "i32[4]", "--arg", 7) == (0, "7 8 9 0\n", "")
    assert run(*FILL, "--arg", "i32[3]=1,2", "--arg", "i32:0x10").out == "16 2 0\n"
    document = run(*FILL, "--arg", "u8[]=0,0,0,0", "--arg", "hex:01020304", "--json").json
    assert (document["device"], document["buffers"]) == ("host", [[1, 2, 3, 4]])


@pytest.mark.parametrize(("device", "expected"), [("pvc", "1\n"), ("dg1", "4\n")])
def test_profile_chooses_the_add_ons(wrapped, device, expected):
    file = wrapped(images("conditional/chain.O2.bc"))
    assert run("run", file, "-d", device, "--arg", "i32[1]").out == expected


def test_range_and_group(wrapped):
    options = ["--kernel", "__sycl_kernel_grid3", "--items", "1x2x2", "--group", "1,1,2"]
    result = run("run", wrapped(images("load/kernels.O2.bc")), *options, *["--arg", "i32[4]"] * 2)
    assert result.out == "0 0 1 1\n0 1 0 1\n"


def test_constants():
    options = ["--kernel", "Composites", "--constant", "sc_arr=1,2,3", "--constant", "sc_int=-1"]
    result = run("run", SPECCONST / "native.table", *options, "--arg", "f64[10]")
    assert result.out.endswith(" 6.0 1.0 2.0 3.0 -1.0\n")


def test_functions(wrapped, tmp_path):
    step = ["run", wrapped(dynamic()), "--kernel", "__sycl_kernel_step", "--arg", "i32[]=1"]
    assert run(*step, "--function", "update=add_one", "--function", "update=triple").out == "6\n"
    result = run(*step, "--function", "shade=twice")
    assert (result.out, "warning" in result.err) == ("-1\n", True)
    assert "has no function other" in refusal(*step, "--function", "other=triple")
    (path := tmp_path / "f.ll").write_bytes(NEGATE)
    paint = [*step[:2], "--kernel", "__sycl_kernel_paint", "--items", 2, "--specialize", "1=5"]
    assert run(*paint, "--function", f"shade={path}", "--arg", "i32[2]", "--arg", 5).out == "5 4\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "takes 2 arguments, but 0 were given"),
        (["--arg", "int[4]"], "is no buffer"),
        (["--arg", "i32[9999999999]"], "is no buffer of up to"),
        (["--arg", "i32[1]=1,2"], "has 2 values for 1 elements"),
        (["--arg", "u8[]=256"], "is no number"),
        (["--arg", "seven"], "is no number"),
        (["--arg", "i32[1]", "--arg", "f32:1"], "is i32, but f32 was given"),
        (["--arg", "local[4]", "--arg", "1"], "is for local memory"),
        (["--arg", "i32[1]", "--arg", "1", "--items", "-1"], "is no range"),
        (["--constant", "x"], "expected NAME=VALUE"),
        (["--constant", "x=1"], "there is no specialization constant x"),
        (["--specialize", "k=1"], "takes an argument's position"),
        (["--function", "f=missing.ll"], "missing.ll: No such file"),
        (["-d", "cuda:99"], "there is no device cuda:99"),
        (["-d", "sm_90"], "does not run on sm_90"),
    ],
)
def test_refusals(options, message):
    assert message in refusal(*FILL, *options)


def test_host_is_the_first_device():
    assert run("devices").rows[0][0] == "host"
