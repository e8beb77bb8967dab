"""The arguments of a launch, checked against the kernel."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...formats.base.errors import UsageError, within
from ...formats.code.scalars import BUFFER, LOCAL, UNTYPED, Contents, Slot
from ..model.image import Image
from ..model.values import encode, view_of
from .buffers import check_elements
from .fences import Placed

_POINTER_SIZE = 8
_MAX_LOCAL = 1 << 31


class Local(NamedTuple):
    """An argument of `Program.launch` that asks for work-group memory.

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


class Signature:
    """The parameters of a built kernel, and the argument lists that a caller may give."""

    def __init__(
        self,
        image: Image,
        kernel: str,
        parameters: Sequence[Slot],
        contents: Sequence[Contents],
        emulated: bytes,
        fixed: Mapping[int, bytes],
    ) -> None:
        self._parameters, self._contents, self._fixed = parameters, contents, fixed
        self._constants = memoryview(emulated) if emulated else None
        source = kept_positions(image, kernel, len(parameters))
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
        self._forms = {len(form): form for form in reversed(forms)}
        self._usual = len(forms[0])

    def bind(self, given: Sequence[Any]) -> list[Argument]:
        """Return the checked value for each parameter of the code.

        `given` has all the arguments of the source, or only those that the compiler kept.
        """
        if len(given) not in self._forms:
            raise UsageError(f"takes {self._usual} arguments, but {len(given)} were given")
        bound: list[Argument] = [self._constants] * len(self._parameters)
        for index, (position, value) in enumerate(zip(self._forms[len(given)], given, strict=True)):
            if position is not None:
                with within(f"argument {index}"):
                    bound[position] = _argument(
                        value, self._parameters[position], self._contents[position]
                    )
                    if position in self._fixed and self._fixed[position] != bound[position]:
                        raise UsageError("differs from the value that it was specialized to")
        return bound

    def numbers(self, count: int) -> dict[int, int]:
        """Return the caller's number for each position in the code, when `count` are given."""
        return {place: index for index, place in enumerate(self._forms[count]) if place is not None}


def _argument(value: Any, slot: Slot, contents: Contents) -> Argument:
    if isinstance(value, Local) != (slot.kind == LOCAL):
        raise UsageError(f"is {slot}; offbin.Local(size) is for local memory, and only for that")
    if isinstance(value, Local):
        if not 0 < value.size < _MAX_LOCAL:
            raise UsageError(f"cannot be {value.size} bytes of local memory")
        return value
    view = view_of(value)
    # Built code shows only sizes, so there an array is a buffer wherever a pointer would fit.
    is_array = value is None or (
        view is not None and view.ndim > 0 and not isinstance(value, bytes)
    )
    if slot.kind != BUFFER and not (slot == Slot(UNTYPED, _POINTER_SIZE) and is_array):
        return encode(value, slot)
    if value is None:
        return None
    if view is None or view.ndim == 0:
        raise UsageError(f"is a buffer, but a {type(value).__name__} was given")
    if not view.c_contiguous:
        raise UsageError("is a buffer, and must be contiguous")
    if not view.nbytes:
        raise UsageError("is an empty buffer; give None for a null pointer")
    if slot.kind == BUFFER and view.nbytes < (slot.size or 0):
        raise UsageError(f"has elements of {slot.size} bytes, but the buffer has {view.nbytes}")
    check_elements(view, contents)
    return view.cast("B") if view.format != "B" or view.ndim != 1 else view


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
