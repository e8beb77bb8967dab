"""Kernels for NVIDIA's driver, real or not."""

from .conditional import packed
from .samples import image

# Passes 7 through the element of its local memory that the last argument names.
SCRATCH = """
define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(3) %scratch, i32 %index) {
  %at = getelementptr i32, ptr addrspace(3) %scratch, i32 %index
  store volatile i32 7, ptr addrspace(3) %at
  %value = load volatile i32, ptr addrspace(3) %at
  store i32 %value, ptr addrspace(1) %out
  ret void
}"""
DECLARES_64_KB = """
@tile = internal addrspace(3) global [16384 x i32] undef
define spir_kernel void @k(ptr addrspace(1) %out) {
  %value = load volatile i32, ptr addrspace(3) @tile
  store i32 %value, ptr addrspace(1) %out
  ret void
}"""
_BOUNDED = """.version 7.8
.target sm_75
.address_size 64
.visible .entry k(.param .u64 out)
%s
{
  .reg .b32 %%size;
  .reg .b64 %%out;
  ld.param.u64 %%out, [out];
  mov.u32 %%size, %%ntid.x;
  %s
  st.u32 [%%out], %%size;
  ret;
}
"""


def bounded(directive, instruction=""):
    """A PTX kernel with a directive such as `.maxntid 64`. It writes the width of its block."""
    return packed(
        [image("k", code=(_BOUNDED % (directive, instruction)).encode(), target="nvptx64")]
    )


def ready(path):
    return packed([image("axpy", code=path.read_bytes(), target="nvptx64")])
