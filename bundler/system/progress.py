"""Telling how far a long job has come, to whoever shows that."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Progress = Callable[[Iterable[Any], int], Iterable[Any]]
progress: ContextVar[Progress] = ContextVar("progress", default=lambda items, _: items)
"""What shows the progress of a job: it is given the items and their number, and yields them."""


@contextmanager
def counting(total: int) -> Iterator[Callable[[], object]]:
    """Give a function to call as each of `total` parts is done, for a job that is no loop."""
    parts = iter(progress.get()(range(total), total))
    try:
        next(parts, None)  # a part counts as done when the next is asked for
        yield lambda: next(parts, None)
    finally:
        if isinstance(parts, Generator):
            parts.close()
