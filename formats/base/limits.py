"""How much work a file may ask for, in proportion to its size.

Records may share a table, a string or a payload, and data may be compressed. Without a bound,
either lets a small file take any amount of time and memory.
"""

from .errors import UnsupportedError

SHARING, SHARING_FLOOR = 32, 16 << 20
# Deflate reaches 1,032 to 1 on zeros. Device code stays far below.
PACKING, PACKING_FLOOR = 1100, 1 << 30


class Allowance:
    """A count of the bytes that are read or unpacked, and its limit."""

    __slots__ = ("_complaint", "_limit", "spent")

    def __init__(self, limit: int, complaint: str) -> None:
        self.spent, self._limit = 0, limit
        self._complaint = complaint

    def spend(self, size: int) -> None:
        """Count `size` more bytes, and raise `UnsupportedError` if that passes the limit.

        What is refused is not counted, so that one huge member leaves room for its neighbours.
        """
        if self.spent + size > self._limit:
            raise UnsupportedError(f"{self._complaint} more than the limit of {self._limit} bytes")
        self.spent += size


def sharing(size: int, what: str) -> Allowance:
    """Return the allowance for all that the records in `size` bytes point at."""
    return Allowance(SHARING_FLOOR + SHARING * size, f"{what} overlap, and add up to")


def packing(size: int) -> Allowance:
    """Return the allowance for all that `size` compressed bytes unpack to."""
    return Allowance(PACKING_FLOOR + PACKING * size, f"{size} bytes unpack to")
