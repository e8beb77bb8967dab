"""The arrays and streams of other libraries on NVIDIA GPUs.

DLPack and `__cuda_array_interface__` take longer than a launch does. So the arrays of torch and
CuPy are read directly. Neither is imported: whoever holds such an array has done that.
"""

import operator
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

from cuda.bindings import driver

from ...formats.base.errors import UsageError
from ..model.values import view_of
from . import dlpack
from .buffers import wrong_place
from .cuda_driver import DriverError, call
from .loaded import Adaptor, Layout

LEGACY_STREAM = 1  # CU_STREAM_LEGACY, which libraries also call 0
_WIDEST_FLOAT = 8
_INTERFACE = "__cuda_array_interface__"


class Lent(NamedTuple):
    """The memory of an array that came through one of the two protocols.

    Attributes:
        stream: the stream on which it becomes ready; None if it is ready.
        owner: what must live until the kernel has ended.
    """

    address: int
    stream: int | None
    owner: object


class Library(NamedTuple):
    """A library with a current stream. Its adaptor gives an address, where others give a `Lent`."""

    adaptor: Adaptor
    current_stream: Callable[[], int]


def stream_handle(stream: Any) -> int:
    """Return the driver's handle for any library's stream."""
    if hasattr(stream, "cuda_stream"):  # torch
        handle = stream.cuda_stream
    elif hasattr(stream, "ptr") and hasattr(stream, "wait_event"):  # CuPy
        handle = stream.ptr
    elif protocol := getattr(stream, "__cuda_stream__", None):
        version, handle = protocol() if callable(protocol) else protocol
        if version:
            raise UsageError(f"the stream has version {version} of __cuda_stream__, and not 0")
    elif isinstance(stream, int | driver.CUstream) and not isinstance(stream, bool):
        handle = stream
    else:
        raise UsageError(f"the stream must be a CUDA stream, not a {type(stream).__name__}")
    if not 0 <= (number := int(handle)) < 1 << 64:
        raise UsageError(f"{number} is not the handle of a CUDA stream")
    return number or LEGACY_STREAM


def library_of(value: Any, number: int) -> Library | None:
    """Return the library of a torch or CuPy array, for launches on GPU `number`."""
    for name, kind, make in (("torch", "Tensor", _torch), ("cupy", "ndarray", _cupy)):
        module = sys.modules.get(name)
        if isinstance(value, getattr(module, kind, ())):
            return make(module, number)
    return None


def protocol_adaptor(value: Any, number: int) -> Adaptor | None:
    """Return the adaptor for any other value whose type may hold a GPU's memory."""
    has_interface = hasattr(type(value), _INTERFACE) or _INTERFACE in getattr(value, "__dict__", ())
    if has_interface or (hasattr(value, "__dlpack__") and view_of(value) is None):
        return Adaptor(partial(_read_any, number), partial(_layout_on, number))
    return None


def _layout_on(number: int, traits: tuple[str, Layout | None]) -> Layout | None:
    place, layout = traits
    if place not in ("host", f"cuda:{number}"):
        raise wrong_place(place, f"cuda:{number}")
    return None if place == "host" else layout


@cache
def _torch(torch: Any, number: int) -> Library:
    def read(tensor: Any, stream: Any) -> tuple[int, tuple[Any, ...]]:
        address, dtype, size = tensor.data_ptr(), tensor.dtype, tensor.nbytes
        return address, (
            tensor.get_device() if tensor.is_cuda else tensor.device,  # a number is quicker
            dtype,
            # Only the imaginary part of a conjugate is negated, and two of those have a gap.
            tensor.is_conj() if dtype.is_complex else size <= _WIDEST_FLOAT and tensor.is_neg(),
            size,
            tensor.is_contiguous(),
            address & -address,
        )

    def layout(traits: tuple[Any, ...]) -> Layout | None:
        device, dtype, is_lazy, size, is_contiguous, alignment = traits
        if is_lazy:
            raise UsageError("is lazily conjugated or negated; use resolve_conj().resolve_neg()")
        if isinstance(device, int):
            place = f"{'rocm' if torch.version.hip else 'cuda'}:{device}"
        else:
            place = "host" if device.type == "cpu" else str(device)
        found = Layout(_torch_element(torch, dtype), size, is_contiguous, False, alignment)
        return _layout_on(number, (place, found))

    # The public `current_stream` makes an object, in several microseconds. Triton calls this too.
    current = getattr(torch._C, "_cuda_getCurrentRawStream", int)  # a build for CPUs needs none
    return Library(Adaptor(read, layout), partial(current, number))


def _torch_element(torch: Any, dtype: Any) -> str:
    if dtype == torch.bfloat16:
        return "bfloat16"
    integer = "i" if dtype.is_signed else "u"
    kind = "c" if dtype.is_complex else "f" if dtype.is_floating_point else integer
    return f"<{'b' if dtype == torch.bool else kind}{dtype.itemsize}"


@cache
def _cupy(cupy: Any, number: int) -> Library:
    def read(array: Any, stream: Any) -> tuple[int, tuple[Any, ...]]:
        memory = array.data
        address, is_contiguous = memory.ptr, array._c_contiguous  # `flags` makes an object
        traits = memory.device_id, array.dtype, array.nbytes, is_contiguous, address & -address
        return address, traits

    def layout(traits: tuple[Any, ...]) -> Layout | None:
        device, dtype, size, is_contiguous, alignment = traits
        element = dtype.name if dtype.name == "bfloat16" else dtype.str
        found = Layout(element, size, is_contiguous, False, alignment)
        return _layout_on(
            number, (f"{'rocm' if cupy.cuda.runtime.is_hip else 'cuda'}:{device}", found)
        )

    current = cupy.cuda.get_current_stream
    return Library(Adaptor(read, layout), lambda: current(number).ptr)


def _read_any(
    number: int, array: Any, stream: Any
) -> tuple[Lent | None, tuple[str, Layout | None]]:
    """Read an array through DLPack if it has that, as only that tells its library of our stream."""
    if not hasattr(array, "__dlpack__"):
        return _read_interface(number, array)
    if (place := dlpack.place_of(array)) != f"cuda:{number}":
        return None, (place, None)
    handle = LEGACY_STREAM if stream is None else stream_handle(stream)
    capsule, address, layout, has_flags = dlpack.export(array, handle)
    if not has_flags:
        # JAX tells only in this way that its arrays are read-only, and not for every element type.
        with suppress(AttributeError, RuntimeError, TypeError):
            layout = layout._replace(is_read_only=bool(getattr(array, _INTERFACE)["data"][1]))
    return Lent(address, handle, (array, capsule)), (place, layout)


def _read_interface(number: int, array: Any) -> tuple[Lent, tuple[str, Layout]]:
    interface = getattr(array, _INTERFACE)
    if interface.get("mask") is not None:
        raise UsageError("has a mask, which a kernel would not see")
    if (stream := interface.get("stream")) == 0:
        raise UsageError(f"names stream 0, which {_INTERFACE} forbids as ambiguous")
    (address, is_read_only), shape = interface["data"], interface["shape"]
    element, address = interface["typestr"], operator.index(address or 0)
    step = int(element[2:].partition("[")[0])
    layout = Layout(
        element,
        prod(shape) * step,
        dlpack.is_contiguous(shape, interface.get("strides"), step),
        bool(is_read_only),
        dlpack.alignment_of(address),
    )
    place = f"cuda:{_owner(address, number) if address else number}"
    return Lent(address, stream and stream_handle(stream), array), (place, layout)


def _owner(address: int, number: int) -> int:
    """Return the GPU that holds some memory, or `number` if it moves to where it is used."""
    ask, keys = partial(call, driver.cuPointerGetAttribute), driver.CUpointer_attribute
    try:
        owner = int(ask(keys.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address))
        moves = owner != number and ask(keys.CU_POINTER_ATTRIBUTE_IS_MANAGED, address)
    except DriverError as error:
        raise UsageError(f"is not memory that CUDA knows: {error}") from None
    return number if moves else owner
