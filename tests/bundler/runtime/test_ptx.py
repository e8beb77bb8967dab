"""IR into PTX, as far as that goes without a GPU."""

import re
from functools import partial

import pytest

import offbin
from offbin.bundler.runtime import ptx
from offbin.bundler.runtime.bindings import request
from offbin.bundler.runtime.pipeline import build_from_ir
from support.conditional import DEVICES
from support.loading import choose, images


def compiled(fat, kernel=None, device="pvc"):
    wanted = request(choose(fat, kernel, device), None, None, None, None)
    return build_from_ir(wanted, partial(ptx.to_ptx, wanted.kernel, 90))[0].decode()


@pytest.mark.parametrize("level", ["O0", "O2"])
def test_add_ons_are_inlined_into_one_entry(level):
    code = compiled(images(f"conditional/nested.{level}.bc"), "Nested", DEVICES["h100"])
    assert re.findall(r"\.(?:entry|func) (\w+)", code) == ["_ZTSZ4mainE6Nested"]
    assert ".target sm_90" in code
    assert "%ctaid.x" in code


def test_barrier_and_local_memory():
    code = compiled(images("load/kernels.O2.bc"), "Reverse")
    assert re.search(r"\bbar(rier)?\.sync", code)
    assert ".extern .shared" in code


def test_casts_between_merged_address_spaces():
    fat = images("""
        @table = internal global [2 x i32] [i32 1, i32 2]
        define spir_kernel void @k(ptr addrspace(1) %out) {
          %v = load volatile i32, ptr addrspace(4) addrspacecast (ptr getelementptr (i8, ptr @table, i64 4) to ptr addrspace(4))
          %p = addrspacecast ptr addrspace(1) %out to ptr addrspace(4)
          store i32 %v, ptr addrspace(4) %p
          ret void
        }""")  # noqa: E501
    assert "st.global" in compiled(fat)


def test_library_maths_needs_a_toolkit(monkeypatch):
    monkeypatch.setattr(ptx, "libdevice", lambda: None)
    with pytest.raises(offbin.UnsupportedError, match=r"__nv_sin.* set CUDA_HOME"):
        compiled(images("load/kernels.O2.bc"), "maths")
