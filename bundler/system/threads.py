"""Work on all cores, for jobs that let go of Python's lock: compressing, hashing and writing."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import repeat
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MAX_THREADS, _AHEAD = 8, 4


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batched(
    items: Iterable[_Item], cost: Callable[[_Item], int], enough: int
) -> Iterator[list[_Item]]:
    """Yield the items in order, in lists that each cost at least `enough`, but for the last."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += cost(item)
        if total >= enough:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def in_order(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    at_most: int = _MAX_THREADS,
    lead: int = _AHEAD,
) -> Generator[_Result, None, None]:
    """Yield what `function` returns for each item, in order, from up to `at_most` threads.

    Each thread runs only `lead` items ahead of the reader, and stops when it does. With
    `at_most` 0, for a job too small to repay their start, there are none.
    """
    if not at_most:
        yield from map(function, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    workers = min(cores(), at_most)
    pool, pending = ThreadPoolExecutor(workers), deque[Future[_Result]]()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > lead * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[_Item], in_thread: bool = True) -> Generator[_Item, None, None]:
    """Yield the items, which a thread produces while the reader is busy. None is no item."""
    rest = iter(items)
    with closing(in_order(lambda _: next(rest, None), repeat(None), int(in_thread))) as results:
        for item in results:
            if item is None:
                return
            yield item
