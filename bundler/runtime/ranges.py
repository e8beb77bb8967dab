"""The range and work-group size of a launch, checked against the kernel and the device."""

import operator
import struct
from collections.abc import Sequence
from math import prod
from typing import Any

from ...formats.base.errors import UsageError
from ..targets.device import Device

Extent = int | Sequence[int]
Size3 = tuple[int, int, int]  # x, y, z
WORD = 8  # the size of each number in a sycl::range or a sycl::id
_RANGES = {count: struct.Struct(f"<{count}Q").pack for count in (1, 2, 3)}


def launch_range(
    items: Extent, group: Extent | None, required: Sequence[int], device: Device
) -> tuple[Size3, Size3 | None]:
    """Return the range and the work-group size as (x, y, z); the latter is None if it is free.

    `items`, `group` and `required` are in SYCL's order, where the last dimension varies fastest.
    """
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
    try:
        sizes = list(map(operator.index, extent if isinstance(extent, Sequence) else [extent]))
    except TypeError:
        raise UsageError(f"a range needs integers, not {extent!r}") from None
    if not 1 <= len(sizes) <= 3 or not all(0 < size < 1 << 63 for size in sizes):
        raise UsageError(f"a range is one to three positive numbers, not {extent}")
    x, y, z = [*reversed(sizes), 1, 1][:3]
    return x, y, z


def packed(extents: tuple[int, ...]) -> bytes:
    """Return one to three numbers as a sycl::range or a sycl::id."""
    try:
        return _RANGES[len(extents)](*extents)
    except (KeyError, TypeError, struct.error):
        raise UsageError(f"a range is one to three sizes, not {extents}") from None


def range_bytes(value: Any, size: int) -> bytes:
    """Return the argument for a sycl::range or a sycl::id of `size` bytes, given its numbers."""
    data = packed(tuple(value) if isinstance(value, list | tuple) else (value,))
    if len(data) != size:
        raise UsageError(f"needs a range of {size // WORD} sizes, not {value}")
    return data
