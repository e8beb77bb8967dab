"""Showing how far the unpacking of a package has come."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..system.progress import counting, progress

_STEP = 256 << 10


@contextmanager
def meter(size: int) -> Iterator[Callable[[int], None]]:
    """Give a function that any thread calls with the number of bytes it has read, out of `size`.

    Only the outermost package shows its progress.
    """
    lock, unshown = threading.Lock(), 0

    def advance(count: int) -> None:
        nonlocal unshown
        with lock:
            due, unshown = divmod(unshown + count, _STEP)
            for _ in range(due):
                step()

    with counting(size // _STEP) as step:
        outer = progress.set(lambda items, _: items)
        try:
            yield advance
        finally:
            progress.reset(outer)
