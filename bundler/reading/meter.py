"""Showing how far the unpacking of a package has come."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

from ..model.survey import progress

_STEP = 256 << 10


@contextmanager
def meter(size: int) -> Iterator[Callable[[int], None]]:
    """Give a function that any thread calls with the number of bytes it has read, out of `size`.

    Only the outermost package shows its progress.
    """
    total = size // _STEP
    steps, lock, unshown = iter(progress.get()(range(total), total)), threading.Lock(), 0

    def advance(count: int) -> None:
        nonlocal unshown
        with lock:
            due, unshown = divmod(unshown + count, _STEP)
            for _ in range(due):
                next(steps, None)

    outer = progress.set(lambda items, _: items)
    try:
        yield advance
    finally:
        progress.reset(outer)
        if isinstance(steps, Generator):
            steps.close()
