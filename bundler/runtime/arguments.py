"""The arguments and the range of a launch, checked against the kernel."""

import ctypes
import operator
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from ...formats.base.errors import UsageError, within
from ...formats.code.scalars import BUFFER, LOCAL, UNTYPED, Contents, Slot
from ..model import Image
from ..model.values import encode, view_of
from ..targets.device import Device
from .buffers import check_elements
from .fences import Placed

_POINTER_SIZE = 8
_MAX_LOCAL = 1 << 31
Extent = int | Sequence[int]
Size3 = tuple[int, int, int]  # x, y, z


class Local(NamedTuple):
    """An argument that is this many bytes of work-group memory."""

    size: int


# Bytes are passed by value, a view as a buffer, and None as a null pointer.
Argument = bytes | memoryview | Placed | Local | None


def kept_positions(image: Image, kernel: str, count: int) -> list[int | None]:
    """For each argument of the source, its position in the code; None if it was removed."""
    total, removed = image.properties.removed_arguments.get(kernel, (count, ()))
    if total - len(removed) != count:
        raise UsageError(
            f"{image.origin}: the code takes {count} arguments, but its properties leave "
            f"{total - len(removed)}"
        )
    positions = iter(range(count))
    return [None if index in removed else next(positions) for index in range(total)]


class Signature:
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
            raise UsageError(f"{image.origin}: the kernel takes no buffer for its constants")
        forms = [source[:-1]] * appended + [source] * (not emulated)
        forms += [[position for position in form if position is not None] for form in forms]
        self._forms = {len(form): form for form in reversed(forms)}
        self._usual = len(forms[0])

    def bind(self, given: Sequence[Any]) -> list[Argument]:
        """They are the source's arguments, or only those that the compiler kept."""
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
    """The buffers to copy, and each argument's among them. One given twice is copied once."""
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


def launch_range(
    items: Extent, group: Extent | None, required: Sequence[int], device: Device
) -> tuple[Size3, Size3 | None]:
    """Both are given in SYCL's order, where the last dimension varies fastest."""
    total = _size3(items)
    wanted = _size3(required) if required else None
    local = wanted if group is None else _size3(group)
    if wanted and local != wanted:
        raise UsageError(f"requires the work-group size {'x'.join(map(str, required))}")
    if local and any(map(operator.mod, total, local)):
        raise UsageError("the work-group size does not divide the range")
    if local and prod(local) > (device.max_work_group_size or prod(local)):
        raise UsageError(
            f"{device.name} has at most {device.max_work_group_size} work-items a group"
        )
    if local and any(map(operator.gt, local, limits := device.max_work_item_sizes or local)):
        raise UsageError(f"{device.name} has groups of at most {'x'.join(map(str, limits[::-1]))}")
    return total, local


def _size3(extent: Extent) -> Size3:
    sizes = list(map(operator.index, extent if isinstance(extent, Sequence) else [extent]))
    if not 1 <= len(sizes) <= 3 or not all(0 < size < 1 << 63 for size in sizes):
        raise UsageError(f"a range is one to three positive numbers, not {extent}")
    x, y, z = [*reversed(sizes), 1, 1][:3]
    return x, y, z
