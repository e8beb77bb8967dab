"""A program's data as the loader would leave it: addresses, and pointers after relocation."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from . import limits
from .errors import FormatError
from .layout import Layout, Record
from .region import CHUNK, Region

WORD = 8
_KEPT_STRINGS = 1024
_LARGEST_RECORD = 4096


class Mapping(NamedTuple):
    """Bytes of a file, and the address at which they are loaded."""

    address: int
    data: Region


class Memory:
    """The loaded parts of a file, read by address.

    A read outside them raises `FormatError`, which names the thing read by the argument `what`.
    """

    def __init__(
        self, mappings: Iterable[Mapping], read_pointers: Callable[[], dict[int, int]]
    ) -> None:
        """Take the loaded parts, and a function that returns each relocated word by address.

        That function runs at most once, when the first record is read.
        """
        self._mappings = sorted((m for m in mappings if m.data), key=lambda m: m.address)
        self._addresses = [mapping.address for mapping in self._mappings]
        self._read_pointers = read_pointers
        # Names come by the thousand from one place, and so do tables and values.
        self._last_strings = self._last_region = Mapping(0, Region(b""))
        self._strings: dict[int, str] = {}  # the names of sets and properties recur in each image
        size = sum(len(mapping.data) for mapping in self._mappings)
        self._spend = limits.sharing(size, "its tables, strings and payloads").spend

    @cached_property
    def _pointers(self) -> dict[int, int]:
        return self._read_pointers()

    def _find(self, address: int, size: int) -> Mapping | None:
        index = bisect_right(self._addresses, address) - 1
        if index < 0 or size < 0:
            return None
        mapping = self._mappings[index]
        return mapping if address + size <= mapping.address + mapping.data.size else None

    def holds(self, address: int, size: int) -> bool:
        """Tell whether these bytes lie within one loaded part. Address 0 never does."""
        return address != 0 and self._find(address, size) is not None

    def _require(self, address: int, size: int, what: str) -> Mapping:
        mapping = self._find(address, size)
        if mapping is None or address == 0:
            raise FormatError(f"{what} at address {address:#x} ({size} bytes) is outside the file")
        return mapping

    def region(self, address: int, size: int, what: str) -> Region:
        """Return the bytes at an address as they are stored, with no relocation applied."""
        if size == 0:
            return Region(b"")
        base, data = self._last_region
        if not (address and size > 0 and 0 <= address - base <= data.size - size):
            base, data = self._last_region = self._require(address, size, what)
        self._spend(size)
        return Region(data.buffer, data.start + address - base, size)

    def string(self, address: int, what: str) -> str:
        """Return the NUL-terminated string at an address."""
        text = self._strings.get(address)
        if text is None:
            base, data = self._last_strings
            if not 0 <= address - base < data.size or address == 0:
                base, data = self._last_strings = self._require(address, 1, what)
            if len(self._strings) >= _KEPT_STRINGS:
                self._strings.clear()
            text = self._strings[address] = data.string(address - base, what)
        self._spend(len(text))
        return text

    def table(self, layout: Layout[Record], begin: int, end: int) -> list[Record]:
        """Return the records from `begin` up to `end`, with their pointers relocated."""
        if begin == end:
            return []
        layout.count(end - begin)
        # Every lazy reading starts at a table, whose view checks that the file is unchanged.
        stored = self.region(begin, end - begin, layout.name).view().cast("Q")
        words = array("Q", map(self._pointers.get, range(begin, end, WORD), stored))
        return layout.parse_table(words.tobytes())

    def record(self, layout: Layout[Record], address: int) -> Record:
        """Return the record at an address, with its pointers relocated."""
        return self.table(layout, address, address + layout.size)[0]


def search(pattern: re.Pattern[bytes], areas: Iterable[Mapping]) -> Iterator[tuple[int, Region]]:
    """Yield the address and the stored bytes of each record that matches on a word boundary."""
    for base, data in areas:
        end = data.start + data.size
        for first in range(data.start, end, CHUNK):
            if first > data.start:  # a section of data can be as large as its file
                data.release()
            position, last = first, min(first + CHUNK + _LARGEST_RECORD, end)
            while (match := pattern.search(data.buffer, position, last)) and (
                match.start() < first + CHUNK
            ):
                address = base + match.start() - data.start
                if address % WORD == 0:
                    yield address, Region(data.buffer, match.start(), match.end() - match.start())
                position = match.start() + 1
