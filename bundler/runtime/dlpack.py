"""Arrays that other libraries export through DLPack.

A capsule is read, but never consumed. So its own destructor frees it, and whoever uses the memory
only has to keep the capsule.
"""

import ctypes
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from ...formats.base.errors import UsageError
from ...formats.code.dlpack import TENSOR, VERSIONED
from .loaded import Layout

_HOST_DEVICES = (1, 3, 11)  # kDLCPU, and the memory that CUDA and ROCm have pinned
_DEVICE_NAMES = {2: "cuda", 4: "opencl", 8: "metal", 10: "rocm", 13: "cuda", 14: "oneapi"}
_VERSION = (1, 0)
_READ_ONLY, _IS_COPIED = 1, 2
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # DLDataTypeCode, as numpy's letters
_OPAQUE, _BFLOAT = 3, 4

# These are made here, as all users of `ctypes.pythonapi` share the types of its functions.
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_content_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Exported(NamedTuple):
    """An array's memory, which is valid while `capsule` lives."""

    capsule: object
    address: int
    layout: Layout
    has_flags: bool  # before DLPack 1.0, nothing tells of a read-only array


def export(array: Any, stream: int | None = None) -> Exported:
    """Ask an array for its memory. Its library makes `stream` wait until that is ready."""
    try:
        capsule = array.__dlpack__(stream=stream, max_version=_VERSION, copy=False)
    except TypeError:  # the library is older than these keywords
        capsule = array.__dlpack__() if stream is None else array.__dlpack__(stream=stream)
    name, flags = _name_of(capsule), 0
    start = _content_of(capsule, name)
    if name == b"dltensor_versioned":
        major, minor, flags = VERSIONED.unpack_from(ctypes.string_at(start, VERSIONED.size))
        if major != _VERSION[0]:
            raise UsageError(f"is exported as DLPack {major}.{minor}; only version 1 is known")
        start += VERSIONED.size
    elif name != b"dltensor":
        raise UsageError("is exported as a capsule that is not DLPack's, or is used up")
    if flags & _IS_COPIED:
        raise UsageError("is exported only as a copy, so results would be lost")
    data, _, _, rank, code, bits, lanes, shape_at, strides_at, offset = TENSOR.unpack_from(
        ctypes.string_at(start, TENSOR.size)
    )
    sizes = ctypes.c_int64 * rank
    shape = sizes.from_address(shape_at)[:] if rank else []
    strides = sizes.from_address(strides_at)[:] if rank and strides_at else None
    layout = Layout(
        _element(code, bits),
        prod(shape) * lanes * bits // 8,
        is_contiguous(shape, strides, 1),
        bool(flags & _READ_ONLY),
        alignment_of(data + offset),
    )
    return Exported(capsule, data + offset, layout, name != b"dltensor")


def _element(code: int, bits: int) -> str:
    if code == _BFLOAT:
        return f"bfloat{bits}"
    if code == _OPAQUE or bits % 8:
        return ""
    return f"<{_KINDS.get(code, 'f')}{bits // 8}"  # the other codes are kinds of small floats


def alignment_of(address: int) -> int:
    """Return the largest power of two that divides an address, or 0 for null."""
    return address & -address


def is_contiguous(shape: Sequence[int], strides: Sequence[int] | None, step: int) -> bool:
    """Return whether elements that are `step` long lie in C's order, with no gaps."""
    if strides is None or 0 in shape:
        return True
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size != 1 and stride != step:
            return False
        step *= size
    return True


def place_of(array: Any) -> str:
    """Return the name of the device that holds an array, such as "cuda:1", or "host"."""
    kind, number = array.__dlpack_device__()
    if kind in _HOST_DEVICES:
        return "host"
    return f"{_DEVICE_NAMES.get(kind, f'DLPack device {int(kind)}')}:{number}"


def host_view(array: Any) -> tuple[memoryview, Layout]:
    """Return the bytes of an array in host memory, which the view keeps alive, and their layout."""
    capsule, address, layout, _ = export(array)
    memory: Any = (ctypes.c_ubyte * layout.size).from_address(address)
    memory.capsule = capsule
    view = memoryview(memory).cast("B") if layout.size else memoryview(b"")
    return view.toreadonly() if layout.is_read_only else view, layout
