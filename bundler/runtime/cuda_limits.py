"""The grid, the block and the shared memory of a launch, within CUDA's limits."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from math import prod

from ...formats.base.errors import UsageError
from ...formats.base.region import align
from .cuda_driver import attribute
from .cuda_function import Function
from .ranges import Size3

# These are the same for every compute capability from 3.0 on.
_MAX_GRID = ((1 << 31) - 1, 65_535, 65_535)
_MAX_BLOCK = (1024, 1024, 64)
_WARP = 32

_USUAL_THREADS = 256
_FEWEST_THREADS = 64  # a multiprocessor holds too few smaller blocks to be full
_FULL_ENOUGH = 0.85  # the share of a block's lanes that have a work-item


def geometry(
    number: int, function: Function, total: Size3, local: Size3 | None, shared: int
) -> tuple[int, ...]:
    """Return the grid's three sizes and the block's, and ready the function for such a launch.

    `shared` is the number of bytes of dynamic shared memory. The device's context is current.
    Launches remember the answer, so whatever this sets must also suit the earlier ones.
    """
    block = _block(function, total, local)
    grid = tuple(map(operator.floordiv, total, block))
    if any(map(operator.gt, grid, _MAX_GRID)):
        raise UsageError(
            f"needs {_text(grid)} work-groups of {_text(block)}, "
            f"but CUDA allows at most {_text(_MAX_GRID)}"
        )
    if shared:
        _make_room(number, function, shared)
    return (*grid, *block)


def _block(function: Function, total: Size3, local: Size3 | None) -> Sequence[int]:
    required = function.required_block
    if required and (local not in (None, required) or any(map(operator.mod, total, required))):
        raise UsageError(f"requires the work-group size {_text(required)}, and a range it divides")
    block = local or required or _default_block(total, function.max_threads)
    if prod(block) > function.max_threads:
        raise UsageError(
            f"its registers or launch bounds allow {function.max_threads} work-items a group, "
            f"not {prod(block)}"
        )
    return block


@lru_cache(maxsize=1 << 10)
def _default_block(total: Size3, max_threads: int) -> Size3:
    """Return the best block that divides the range, since a kernel need not check its bounds."""
    xs, ys, zs = (
        [each for each in range(1, min(size, limit, max_threads) + 1) if size % each == 0]
        for size, limit in zip(total, _MAX_BLOCK, strict=True)
    )

    def merit(block: Size3) -> tuple[float, ...]:
        threads = prod(block)
        return (
            all(map(operator.le, map(operator.floordiv, total, block), _MAX_GRID)),
            min(threads / align(max(threads, _FEWEST_THREADS), _WARP), _FULL_ENOUGH),
            min(block[0], _WARP),  # neighbours in x usually read neighbouring memory
            threads <= _USUAL_THREADS,
            -abs(threads - _USUAL_THREADS),
            *block,
        )

    planes = [(x, y) for x in xs for y in ys if x * y <= max_threads]
    return max(((x, y, z) for x, y in planes for z in zs if x * y * z <= max_threads), key=merit)


def _make_room(number: int, function: Function, shared: int) -> None:
    """Ask for more shared memory than a kernel gets by default, if the launch needs it."""
    static = function.static_shared_bytes
    if static + shared <= attribute(number, "MAX_SHARED_MEMORY_PER_BLOCK"):
        return
    most = attribute(number, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
    if static + shared > most:
        own = f", {static} of them in its code" if static else ""
        raise UsageError(
            f"needs {static + shared} bytes of local memory{own}; cuda:{number} has {most}"
        )
    function.allow_dynamic_shared(most - static)  # all of it, so no launch lowers another's limit


def _text(sizes: Sequence[int]) -> str:
    """Return (x, y, z) in SYCL's order, without leading ones."""
    return "x".join(map(str, reversed(sizes))).removeprefix("1x").removeprefix("1x")
