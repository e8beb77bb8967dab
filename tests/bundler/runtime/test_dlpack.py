"""Other libraries' arrays on `host`."""

import gc
import weakref

import numpy as np
import pytest

import offbin
from offbin.bundler.ir import bind
from offbin.bundler.ir.module import accesses
from support import arrays
from support.arrays import Capsules, Interface, LegacyCapsules, Through
from support.ir import module_text
from support.loading import COPY, images, ints, load


@pytest.fixture(scope="module")
def copy():
    """Its kernel sets the first argument to the second plus one."""
    return load(images(COPY))


@pytest.mark.parametrize("kind", [Capsules, LegacyCapsules])
def test_memory_is_used_from_its_offset(copy, kind):
    memory = ints(0, 0, 7)
    out, source = (
        kind(memory.ctypes.data, (arrays.CPU, 0), arrays.I32, (1,), offset=at) for at in (4, 8)
    )
    copy.launch(1, out, source)
    assert memory.tolist() == [0, 8, 7]
    assert out.streams == [None]


def test_numpys_export_is_released(copy):
    out = ints(0)
    copy.launch(1, Through(out), Through(ints(1)))
    assert out.tolist() == [2]
    alive = weakref.ref(out)
    del out
    gc.collect()
    assert alive() is None


def test_read_only_flag(copy):
    fixed = ints(1)
    fixed.flags.writeable = False
    copy.launch(1, out := ints(0), Through(fixed))
    with pytest.raises(offbin.UsageError, match="argument 0: is read-only, but the kernel writes"):
        copy.launch(1, Through(fixed), out)
    assert (out[0], fixed[0]) == (2, 1)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (Through(np.zeros(1, "f4")), "of i32, but one of f32"),
        (Through(np.zeros(4, bool)), "of i32, but one of i8"),
        (Through(np.zeros(1, "c8")), "of i32, but one of f32"),
        (Through(ints(0, 0, 0)[::2]), "must be contiguous"),
        (Through(ints()), "is an empty buffer"),
        (Through(np.zeros(1, ">i4")), "its memory cannot be had"),
        (Capsules(64, (arrays.CPU, 0), arrays.BFLOAT16), "one of bfloat16"),
        (Capsules(64, (arrays.CPU, 0), major=2), "DLPack 2.0"),
        (Capsules(64, (arrays.CPU, 0), flags=2), "only as a copy"),
        (Capsules(64), "is in the memory of cuda:0, but the program runs on host"),
        (Interface(address=64), "is in the memory of a CUDA device"),
    ],
)
def test_wrong_array(copy, value, message):
    with pytest.raises(offbin.UsageError, match=f"^k: argument 1: .*{message}"):
        copy.launch(1, ints(0), value)


def test_host_has_no_streams(copy):
    with pytest.raises(offbin.UsageError, match="host has no streams"):
        copy.launch(1, ints(0), ints(0), stream=0)


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("%x = load i32, ptr %b\n store i32 %x, ptr %a", [True, False]),
        ("%x = atomicrmw add ptr %b, i32 1 monotonic", [False, True]),
        ("call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %b, i64 4, i1 false)", [True, False]),
        ("%x = call float @__spirv_ocl_frexp(float 1.0, ptr %b)", [False, True]),
    ],
)
def test_code_shows_which_buffers_it_writes(line, written):
    text = module_text(
        "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n"
        "declare float @__spirv_ocl_frexp(float, ptr)\n"
        f"define spir_kernel void @k(ptr %a, ptr %b) {{\n {line}\n ret void\n}}"
    )
    module = bind.read([("the module", text)])
    found = accesses.contents(module, bind.kernel_of(module, "k"))
    assert [one.is_written for one in found] == written
