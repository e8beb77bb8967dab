"""A program's data as the loader would leave it: addresses, and pointers after relocation.

As the loader does, it copies only the pages that hold a relocated pointer. A file can have a
million pointers, and an object for each would take ten times their own size.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from construct import Int64ul, Struct

from . import limits
from .errors import FormatError
from .layout import Layout, RawLayout, Record
from .region import CHUNK, Region

WORD = 8
_KEPT_STRINGS = 1024
_LARGEST_RECORD = 4096
_PAGE_BITS = 12
PAGE = 1 << _PAGE_BITS
_POINTER = RawLayout("pointer", Struct("target" / Int64ul))

# The pages that relocation has changed, each under its address divided by `PAGE`.
Pages = dict[int, bytearray]


class Mapping(NamedTuple):
    """Bytes of a file, and the address at which they are loaded."""

    address: int
    data: Region


class Memory:
    """The loaded parts of a file, read by address.

    A read outside them raises `FormatError`, which names the thing read by the argument `what`.
    """

    def __init__(self, mappings: Iterable[Mapping], read_pages: Callable[[], Pages]) -> None:
        """Take the loaded parts, and a function that returns them `relocated`.

        That function runs at most once, when the first record is read.
        """
        self._mappings = sorted((m for m in mappings if m.data), key=lambda m: m.address)
        self._addresses = [mapping.address for mapping in self._mappings]
        self._read_pages = read_pages
        # Names come by the thousand from one place, and so do tables and values.
        self._last_strings = self._last_region = Mapping(0, Region(b""))
        self._strings: dict[int, str] = {}  # the names of sets and properties recur in each image
        size = sum(len(mapping.data) for mapping in self._mappings)
        self._spend = limits.sharing(size, "its tables, strings and payloads").spend

    @cached_property
    def _pages(self) -> Pages:
        return self._read_pages()

    def relocated(self, pointers: Iterable[tuple[int, int]]) -> Pages:
        """Return the pages that these pointers change. Each is an address and a target."""
        return _relocate(self._stored_page, pointers)

    def _stored_page(self, number: int) -> bytearray:
        """Return a copy of a page up to its last stored byte, with zeros between loaded parts."""
        begin, page = number * PAGE, bytearray()
        first = max(bisect_right(self._addresses, begin) - 1, 0)
        last = bisect_right(self._addresses, begin + PAGE - 1)
        for base, data in self._mappings[first:last]:
            start, end = max(base, begin), min(base + data.size, begin + PAGE)
            if start < end:
                page = page.ljust(end - begin, b"\0")
                page[start - begin : end - begin] = data.slice(
                    start - base, end - start, "page"
                ).read()
        self._spend(len(page))
        return page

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
        stored = self.region(begin, end - begin, layout.name).view()
        return layout.parse_table(_overlaid(self._pages, begin, stored))

    def record(self, layout: Layout[Record], address: int) -> Record:
        """Return the record at an address, with its pointers relocated."""
        return self.table(layout, address, address + layout.size)[0]


def _relocate(
    stored_page: Callable[[int], bytearray], pointers: Iterable[tuple[int, int]]
) -> Pages:
    """Return copies of the pages in which the pointers lie, with those filled in.

    A pointer is an address and a target. `stored_page` copies the page of a given number, up to
    its last stored byte; what falls beyond that is dropped, since nothing can read it.
    """
    pages: Pages = {}
    write, within_page = _POINTER.pack_into, PAGE - 1
    for address, target in pointers:
        try:
            write(pages[address >> _PAGE_BITS], address & within_page, target)
        except (KeyError, struct.error):  # the first in its page, or one that crosses the end
            stored = _POINTER.pack(target)
            for at, byte in enumerate(stored, address):
                number, offset = divmod(at, PAGE)
                if number not in pages:
                    pages[number] = stored_page(number)
                if offset < len(pages[number]):
                    pages[number][offset] = byte
    return pages


def _overlaid(pages: Pages, address: int, stored: memoryview) -> bytearray | memoryview:
    """Return the bytes that are stored for an address, as they are after relocation."""
    number, offset = divmod(address, PAGE)
    size = len(stored)
    if offset + size <= PAGE:
        page = pages.get(number)
        if page is None:
            return stored
        if offset + size > len(page):
            raise FormatError(f"the loaded parts overlap at address {address:#x}")
        return page[offset : offset + size]
    result = bytearray(_overlaid(pages, address, stored[: PAGE - offset]))
    for start in range(PAGE - offset, size, PAGE):
        result += _overlaid(pages, address + start, stored[start : start + PAGE])
    return result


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
