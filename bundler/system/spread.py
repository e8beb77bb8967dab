"""Jobs of very different sizes, such as the files of a folder, done on all cores."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from .threads import batched, cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MAX_WORKERS = 8  # each needs the memory for one file
_BATCHES = 32
_WORTH_FORKING = 32 << 20
_COST_OF_ANY = 128 << 10  # what even an empty file costs, as a number of bytes


def spread(
    function: Callable[[_Item], _Result], items: Sequence[_Item], size: Callable[[_Item], int]
) -> list[_Result]:
    """Return what `function` returns for each item, in order. The largest are begun first.

    Where the bytes repay it, each batch of items has a forked process. Whatever that caches then
    goes when it ends, and only its results and its changes on disk remain.
    """
    costs = [size(item) + _COST_OF_ANY for item in items]
    largest_first = sorted(range(len(items)), key=lambda number: -costs[number])
    enough = max(_WORTH_FORKING, sum(costs) // _BATCHES)
    batches = list(batched(largest_first, costs.__getitem__, enough))
    if len(batches) < 2 or not hasattr(os, "fork"):
        return list(map(function, items))
    from .isolate import as_finished

    def run(number: int) -> tuple[int, _Result]:
        return number, function(items[number])

    results = dict(as_finished(run, batches, min(cores(), _MAX_WORKERS), "a worker"))
    return [results[number] for number in range(len(items))]


def spread_small(
    function: Callable[[_Item], _Result], items: Sequence[_Item], size: Callable[[_Item], int]
) -> list[_Result]:
    """Do as `spread`, for thousands of small jobs. Neighbours stay in one process."""
    sizes = list(map(size, items))
    runs = list(batched(range(len(items)), sizes.__getitem__, _WORTH_FORKING))
    results = spread(
        lambda run: [function(items[n]) for n in run], runs, lambda run: sum(sizes[n] for n in run)
    )
    return [result for run in results for result in run]
