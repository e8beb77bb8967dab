"""Overruns and crashes under `offbin run`. test_backends.py runs it on the other back ends."""

import re

import pytest

import offbin
from support import command
from support.loading import COUNTER, DEVICE, images

# out[to] = in[from] + 1
MOVE = """
define spir_kernel void @k(ptr addrspace(1) align 4 %out, i64 %to,
                           ptr addrspace(1) align 4 %in, i64 %from) {
  %source = getelementptr i32, ptr addrspace(1) %in, i64 %from
  %target = getelementptr i32, ptr addrspace(1) %out, i64 %to
  %value = load i32, ptr addrspace(1) %source, align 4
  %next = add i32 %value, 1
  store i32 %next, ptr addrspace(1) %target, align 4
  ret void
}"""


@pytest.fixture
def run(tmp_path):
    def launch(fat, *arguments):
        offbin.wrap(fat.images, tmp_path / "device.o", sycl_abi=8)
        words = ["run", str(tmp_path / "device.o"), "-d", DEVICE]
        words += [f"--arg={argument}" for argument in arguments]
        return command.run(*words)

    return launch


@pytest.mark.parametrize(("to", "source", "out"), [(0, 2, "8 0 0"), (2, 0, "0 0 6")])
def test_first_and_last_elements_are_in_bounds(run, to, source, out):
    assert run(images(MOVE), "i32[3]", to, "i32[]=5,6,7", source) == (0, f"{out}\n5 6 7\n", "")


@pytest.mark.parametrize(("to", "source"), [(3, 0), (-1, 0), (0, 3), (0, -1), (1 << 24, 0)])
def test_access_outside_a_buffer_is_an_error(run, to, source):
    status, out, err = run(images(MOVE), "i32[3]", to, "i32[3]", source)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert any(cause in err for cause in ("kernel crashed", "before the start", "ILLEGAL_ADDRESS"))


def test_write_that_alignment_keeps_short_of_the_fence(run):
    fat = images(MOVE.replace("align 4 %out", "align 16 %out"))
    result = run(fat, "i32[5]", 5, "i32[1]", 0)
    assert result.status == 2
    assert "argument 0: the kernel writes past the end of its 20 bytes" in result.err


def test_device_variables_start_afresh(run):
    assert run(images(COUNTER), "i32[1]").out == "1\n"


class TestOnHost:
    def test_overrun_of_local_memory(self, run):
        fat = images(re.sub(r"\(1\)(?= (align 4 )?%(in|source))", "(3)", MOVE))
        assert [run(fat, "i32[1]", 0, "local[8]", index).status for index in (1, 2)] == [0, 2]

    def test_trap_is_an_error(self, run):
        result = run(images("define spir_kernel void @k() {\ncall void @llvm.trap()\nret void }"))
        assert (result.status, "the kernel crashed" in result.err) == (2, True)
