"""Kernels to load. `OFFBIN_TEST_DEVICE` names the device that they run on."""

import os
import warnings
from functools import cache

import numpy as np

import offbin

from . import FIXTURES
from .ir import module_text

DEVICE = os.environ.get("OFFBIN_TEST_DEVICE", "host")
# The forms of code to try. SPIR-V needs llvm-spirv, so tests/interop asks for it.
EMITS = os.environ.get("OFFBIN_TEST_EMITS", "bitcode").split()
LOAD = FIXTURES / "load"
SPECCONST = FIXTURES / "ir/specconst"
# Values for the kernel Composites, and what it writes with them and without.
COMPOSITES = {"sc_int": -5, "sc_padded": (-2, 2, (0.25, -3), 1e10, 6), "sc_arr": [7, 80, 9]}
COMPOSITES_SET = [-2, 2, 0.25, -3, 1e10, 6, 7, 80, 9, -5]
COMPOSITES_DEFAULT = [*range(1, 10), 42]

COUNTER = """
@count = addrspace(1) global i32 0
define spir_kernel void @k(ptr addrspace(1) %out) {
  %old = load i32, ptr addrspace(1) @count
  %new = add i32 %old, 1
  store i32 %new, ptr addrspace(1) @count
  store i32 %new, ptr addrspace(1) %out
  ret void
}"""
COPY = """
define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %value = load i32, ptr addrspace(1) %in
  %next = add i32 %value, 1
  store i32 %next, ptr addrspace(1) %out
  ret void
}"""
NEGATE = b"define i32 @negate(i32 %x) {\n  %y = sub i32 0, %x\n  ret i32 %y\n}"


@cache
def images(source, by="kernel", **options):
    """`source` is a path below `fixtures`, or the body of a module."""
    ir = module_text(source) if "\n" in source else FIXTURES / source
    with warnings.catch_warnings(action="ignore", category=offbin.OffbinWarning):
        return offbin.FatBinary.of(offbin.split(ir, by, libraries=[], jobs=1, **options))


def dynamic(level="O2", by="kernel", **options):
    return images(f"load/dynamic.{level}.bc", by, exports=True, **options)


def choose(fat, kernel=None, device=DEVICE):
    """A free function's kernel may be given by the function's name."""
    kernels = {name for image in fat.images for name in image.kernels}
    free = f"__sycl_kernel_{kernel}"
    return offbin.resolve(fat, device, free if free in kernels else kernel)


def load(fat, kernel=None, **bindings):
    return offbin.load(choose(fat, kernel), **bindings)


def ints(*values):
    return np.array(values, np.int32)


def output(program, size, *arguments, items=None, kind=np.int32, **options):
    """What the kernel writes to its first argument. By default, one work-item for each element."""
    out = np.zeros(size, kind)
    program.launch(items or size, out, *arguments, **options)
    return out.tolist()


def doubles(program, size):
    return output(program, size, items=1, kind=np.float64)
