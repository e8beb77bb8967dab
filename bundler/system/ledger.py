"""The cache's size, hits and misses, in one small file that all its users update under a lock.

With it, storing an entry takes no look at the others.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .files import read_file

_NAME = "offbin.ledger"
_WIDTH = 64  # each write covers the last


class Ledger:
    """The counts.

    Attributes:
        size: the entries' bytes, or None if they must be added up. Entries that were replaced, or
            deleted by hand, count until the next eviction.
    """

    def __init__(self, record: bytes) -> None:
        fields = record.split()
        if len(fields) != 3 or not all(field.isdigit() for field in fields[1:]):
            fields = [b"?", b"0", b"0"]
        self.size = int(fields[0]) if fields[0].isdigit() else None
        self.hits, self.misses = map(int, fields[1:])

    def __bytes__(self) -> bytes:
        size = "?" if self.size is None else self.size
        return f"{size} {self.hits} {self.misses}".ljust(_WIDTH).encode()


def read_ledger(folder: str) -> Ledger:
    """Return the ledger of a cache, which is blank if it is missing or damaged."""
    try:
        return Ledger(read_file(os.path.join(folder, _NAME))[:_WIDTH])
    except OSError:
        return Ledger(b"")


@contextmanager
def updating(folder: str) -> Iterator[Ledger]:
    """Give the ledger of a cache to change, while other processes and threads wait."""
    os.makedirs(folder, mode=0o700, exist_ok=True)
    descriptor = os.open(os.path.join(folder, _NAME), os.O_RDWR | os.O_CREAT, 0o666)
    with open(descriptor, "r+b", buffering=0) as file:
        with suppress(ImportError, OSError):  # Windows and some network file systems have no locks
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        ledger = Ledger(file.read(_WIDTH))
        yield ledger
        file.seek(0)
        file.write(bytes(ledger))
