"""The grid and the block of a launch, within CUDA's limits."""

from math import prod
from typing import Any

from ...formats.base.errors import UsageError
from .ranges import Size3

_DEFAULT_GROUP = 256


def geometry(
    number: int, function: Any, total: Size3, local: Size3 | None, shared: int
) -> tuple[int, ...]:
    """Return the grid's three sizes and the block's, and ready the function for such a launch.

    `shared` is the number of bytes of dynamic shared memory. The device's context is current.
    Launches remember the answer, so whatever this sets must also suit the earlier ones.
    """
    block = local or _default_group(total)
    grid = [size // each for size, each in zip(total, block, strict=True)]
    if max(grid) >> 31:
        raise UsageError(f"a grid of {max(grid)} work-groups is too large for CUDA")
    return (*grid, *block)


def _default_group(total: Size3) -> list[int]:
    """Return a work-group size that divides the range.

    x is filled first. CUDA allows few groups in y and z, so those take all the room that is left.
    """
    block: list[int] = []
    for size, limit in zip(total, (_DEFAULT_GROUP, _DEFAULT_GROUP, 64), strict=True):
        room = min(limit, _DEFAULT_GROUP // prod(block))
        block.append(next(each for each in range(room, 0, -1) if size % each == 0))
    return block
