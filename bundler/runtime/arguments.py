"""The arguments of a launch, checked against the kernel."""

import ctypes
from collections.abc import Callable, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple

from ...formats.base.errors import UsageError, within
from ...formats.code.scalars import BUFFER, LOCAL, UNTYPED, Contents, Slot
from ..model.image import Image
from ..model.values import encode, encoder, view_of
from . import dlpack
from .buffers import check_elements, check_extent, check_layout, wrong_place
from .fences import Placed
from .loaded import Layout
from .ranges import range_bytes

if TYPE_CHECKING:
    from .pipeline import Bound

_POINTER_SIZE = 8
_MAX_LOCAL = 1 << 31


class Local(NamedTuple):
    """An argument for `Program.launch()` that allocates local (work-group) memory.

    Attributes:
        size: the number of bytes that each work-group gets.
    """

    size: int


# Bytes are passed by value, a view as a buffer, and None as a null pointer.
Argument = bytes | memoryview | Placed | Local | None


def kept_positions(image: Image, kernel: str, count: int) -> list[int | None]:
    """Return the position in the code of each argument of the source; None if it was removed.

    `count` is the number of parameters that the code has.
    """
    total, removed = image.properties.removed_arguments.get(kernel, (count, ()))
    if total - len(removed) != count:
        raise UsageError(
            f"the code takes {count} arguments, but its properties leave {total - len(removed)}"
        ).at(image.origin)
    positions = iter(range(count))
    return [None if index in removed else next(positions) for index in range(total)]


class Parameter(NamedTuple):
    """One parameter of a built kernel, and the checks of its argument.

    Attributes:
        fixed: the value that it was specialized to, or None.
        device: the name of the device that the kernel runs on.
        is_range: whether it is a sycl::range or a sycl::id.
    """

    slot: Slot
    contents: Contents
    fixed: bytes | None
    device: str
    is_range: bool

    @property
    def takes_pointer(self) -> bool:
        """Whether it takes arrays. Built code shows only sizes, so there any pointer would fit."""
        return self.slot.kind == BUFFER or self.slot == Slot(UNTYPED, _POINTER_SIZE)

    def take(self, value: Any) -> Argument:
        """Return the checked form of any value but a device array."""
        taken = self._taken(value)
        if self.fixed is not None and self.fixed != taken:
            raise UsageError("differs from the value that it was specialized to")
        return taken

    def converter(self, like: Any) -> Callable[[Any], Argument] | None:
        """Return the quickest `take` for values of this type; None if their form may vary."""
        if like is None or isinstance(like, Local):
            return self.take
        if self.takes_pointer and not isinstance(like, Number):
            return None
        if self.slot.size is None:
            return None
        if self.fixed is None and isinstance(like, Number):
            self.take(like)
            return encoder(type(like), self.slot)
        return self.take

    def check_device_array(self, layout: Layout) -> None:
        """Raise a UsageError unless the kernel can use this memory as it is."""
        check_layout(layout, self.slot, self.contents)
        if layout.is_read_only and self.contents.is_written:
            raise UsageError("is read-only, but the kernel writes to it")
        if layout.alignment == 0:
            raise UsageError("is an array that has no memory")
        assumed = self.contents.alignment if self.slot.kind == BUFFER else 1
        if (layout.alignment or assumed) < assumed:
            raise UsageError(f"must start at a multiple of {assumed} bytes")

    def _taken(self, value: Any) -> Argument:
        slot = self.slot
        if isinstance(value, Local) != (slot.kind == LOCAL):
            raise UsageError(
                f"is {slot}; offbin.Local(size) is for local memory, and only for that"
            )
        if isinstance(value, Local):
            if not 0 < value.size < _MAX_LOCAL:
                raise UsageError(f"cannot be {value.size} bytes of local memory")
            return value
        # A bare number is no range here, as it may be meant for the argument after an accessor.
        if self.is_range and isinstance(value, list | tuple):
            return range_bytes(value, slot.size or 0)
        if not self.takes_pointer:
            return encode(value, slot)
        if value is None:
            return None
        view = view_of(value)
        if view is None and (exported := self._exported(value)) is not None:
            return exported
        if slot.kind != BUFFER and (view is None or view.ndim == 0 or isinstance(value, bytes)):
            return encode(value, slot)
        if view is None or view.ndim == 0:
            raise UsageError(f"is a buffer, but a {type(value).__name__} was given")
        check_extent(view.nbytes, view.c_contiguous, slot)
        check_elements(view, self.contents)
        return view.cast("B") if view.format != "B" or view.ndim != 1 else view

    def _exported(self, value: Any) -> memoryview | None:
        """Return the bytes of a DLPack array in host memory, and refuse any device's array."""
        if hasattr(value, "__dlpack__"):
            if (place := dlpack.place_of(value)) != "host":
                raise wrong_place(place, self.device)
            view, layout = dlpack.host_view(value)
            check_layout(layout, self.slot, self.contents)
            return view
        if hasattr(value, "__cuda_array_interface__"):
            raise wrong_place("a CUDA device", self.device)
        libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
        if "pyopencl" in libraries and not self.device.startswith("opencl"):
            raise wrong_place("an OpenCL device", self.device)
        return None


class Signature:
    """The parameters of a built kernel, and the argument lists that a caller may give."""

    def __init__(self, image: Image, kernel: str, bound: "Bound", device: str) -> None:
        parameters, emulated = bound.parameters, bound.emulated
        ranges = {at for at, declared in enumerate(bound.declared) if declared.is_range}
        self.parameters = [
            Parameter(slot, bound.contents[at], bound.fixed.get(at), device, at in ranges)
            for at, slot in enumerate(parameters)
        ]
        self.constants = memoryview(emulated) if emulated else None
        source = self.source = [*bound.positions] or kept_positions(image, kernel, len(parameters))
        # The compiler appends one argument to a kernel that reads specialization constants.
        last = None if not source or source[-1] is None else parameters[-1]
        appended = bool(source and image.properties.spec_constants) and (
            last is None or last in (Slot(BUFFER, 1), Slot(UNTYPED, _POINTER_SIZE))
        )
        if emulated and not appended:
            raise UsageError("the kernel takes no buffer for its constants").at(image.origin)
        forms = [source[:-1]] if appended else []
        if not emulated:
            forms.append(source)
        forms += [[position for position in form if position is not None] for form in forms]
        self.forms = {len(form): form for form in reversed(forms)}
        self.usual = forms[0]

    def bind(self, given: Sequence[Any]) -> list[Argument]:
        """Return the checked value for each parameter of the code, from host arguments."""
        bound: list[Argument] = [self.constants] * len(self.parameters)
        for position, number in self.numbers(len(given)).items():
            with within(f"argument {number}"):
                bound[position] = self.parameters[position].take(given[number])
        return bound

    def numbers(self, count: int) -> dict[int, int]:
        """Return the caller's number for each position in the code, when `count` are given.

        A caller gives all the arguments of the source, or only those that the compiler kept.
        `SourceCall` has refused any other count.
        """
        return {place: index for index, place in enumerate(self.forms[count]) if place is not None}


def distinct_buffers(arguments: Sequence[Argument]) -> tuple[list[memoryview], dict[int, int]]:
    """Return the buffers to copy to a device, and each buffer argument's index among them.

    A buffer that is given twice is copied once. Raises a UsageError if two only overlap.
    """
    views: dict[tuple[int, int], memoryview] = {}
    places = {}
    for index, view in enumerate(arguments):
        if isinstance(view, memoryview):
            start = (
                -index - 1 if view.readonly else ctypes.addressof(ctypes.c_char.from_buffer(view))
            )
            span = (start, start if view.readonly else start + len(view))
            if any(other != span and other[0] < span[1] and span[0] < other[1] for other in views):
                raise UsageError("two buffers overlap, so their copies on the device would differ")
            views.setdefault(span, view)
            places[index] = list(views).index(span)
    return list(views.values()), places
