"""The memory of launches that have not ended.

A library that does not know of a launch would reuse the memory of an array that is dropped.
"""

import os
import threading
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue

_Kept = tuple[Callable[[], None], object]


def keep_until(wait: Callable[[], None], owners: object) -> None:
    """Keep `owners` alive until `wait`, which another thread calls, has returned."""
    _pending(os.getpid()).put((wait, owners))


@cache
def _pending(process: int) -> SimpleQueue[_Kept]:
    """Start the thread that does each wait in a queue, and then drops what came with it."""
    queue: SimpleQueue[_Kept] = SimpleQueue()

    def drop_in_turn() -> None:
        while True:
            wait, owners = queue.get()
            wait()
            del wait, owners

    threading.Thread(target=drop_in_turn, name="offbin arrays", daemon=True).start()
    return queue
