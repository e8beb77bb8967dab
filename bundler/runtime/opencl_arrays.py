"""pyopencl's arrays, buffers and shared virtual memory, as the arguments of a launch."""

import ctypes
import sys
from collections.abc import Hashable
from typing import Any

import pyopencl as cl

from ...formats.base.errors import UsageError
from .loaded import Adaptor, Layout

_WIDEST = 128  # the size of OpenCL's largest type, to which allocations are aligned
_BYTE = ctypes.c_char * 1


def _read_array(array: Any, stream: Any) -> tuple[Any, Hashable]:
    return array, (array.dtype, array.nbytes, array.flags.c_contiguous, array.offset % _WIDEST)


def _read_buffer(buffer: Any, stream: Any) -> tuple[Any, Hashable]:
    return buffer, (buffer.size, buffer.flags)


def _buffer_layout(traits: Any) -> Layout:
    size, flags = traits
    return Layout("", size, is_read_only=bool(flags & cl.mem_flags.READ_ONLY))


def _read_shared(pointer: Any, stream: Any) -> tuple[Any, Hashable]:
    """`cl.SVM` may wrap a numpy array, which has a type. An allocation is raw memory."""
    array, offset = getattr(pointer, "mem", None), pointer.svm_ptr % _WIDEST
    if array is not None and hasattr(array, "dtype"):
        return pointer, (array.dtype, array.nbytes, array.flags.c_contiguous, offset)
    return pointer, (None, pointer.size, True, offset)


def _layout(traits: Any) -> Layout:
    dtype, size, is_contiguous, offset = traits
    element = "" if dtype is None or dtype.kind == "V" else dtype.str
    return Layout(element, size, is_contiguous, alignment=offset & -offset or None)


ARRAY = Adaptor(_read_array, _layout)
BUFFER = Adaptor(_read_buffer, _buffer_layout)
SHARED = Adaptor(_read_shared, _layout)


def adaptor_for(value: Any) -> Adaptor | None:
    """Return the adaptor for this value's type, if it is one of pyopencl's kinds of memory."""
    arrays = sys.modules.get("pyopencl.array")  # slow to import, and whoever has one did so
    if arrays and isinstance(value, arrays.Array):
        return ARRAY
    if isinstance(value, cl.SVMPointer):
        return SHARED
    is_memory = isinstance(value, cl.MemoryObjectHolder)
    return BUFFER if is_memory and not isinstance(value, cl.Image | cl.Pipe) else None


def shared_pointer(address: int) -> Any:
    """Return the kernel argument for an address in shared virtual memory."""
    return cl.SVM(_BYTE.from_address(address))


def sliced(array: Any, handle: Any) -> Any:
    """Return the kernel argument for an array that starts at an offset in its memory."""
    memory, offset = array.base_data, array.offset
    if isinstance(memory, cl.SVMPointer):
        return shared_pointer(memory.svm_ptr + offset)
    whole: Any = cl.Buffer.from_int_ptr(memory.int_ptr)  # a pool's buffer has no regions
    if (parent := whole.associated_memobject) is not None:  # nor has a region
        whole, offset = parent, offset + whole.offset
    if offset % (alignment := handle.mem_base_addr_align // 8):
        raise UsageError(
            f"an array starts {offset} bytes into its buffer, and the device takes only multiples "
            f"of {alignment}; copy it, or allocate it with pyopencl.tools.SVMAllocator"
        )
    return whole.get_sub_region(offset, array.nbytes)
