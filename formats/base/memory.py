"""A program's data as the loader would leave it: addresses, and pointers after relocation.

As the loader does, it copies only the pages that hold a relocated pointer. A file can have a
million pointers, and an object for each would take ten times their own size.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from construct import Int64ul, Struct

from . import limits
from .errors import FormatError
from .layout import Layout, RawLayout, Record
from .lazy import cached_property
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
        # An empty part comes first, so that every address has a part at or below it.
        loaded = [Mapping(0, Region(b"")), *(mapping for mapping in mappings if mapping.data.size)]
        self._mappings = sorted(loaded, key=lambda mapping: mapping.address)
        self._addresses = [mapping.address for mapping in self._mappings]
        self._read_pages = read_pages
        self._strings: dict[int, str] = {}  # the names of sets and properties recur in each image
        size = sum(mapping.data.size for mapping in self._mappings)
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
        first = bisect_right(self._addresses, begin) - 1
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

    def holds(self, address: int, size: int) -> bool:
        """Tell whether these bytes lie within one loaded part. Address 0 never does."""
        try:
            return bool(self._locate(address, size, "it"))
        except FormatError:
            return False

    def _locate(self, address: int, size: int, what: str) -> tuple[Region, int]:
        """Return the loaded part that `holds` these bytes, and their offset in it."""
        base, data = self._mappings[bisect_right(self._addresses, address) - 1]
        if address > 0 and 0 <= size <= base + data.size - address:
            return data, address - base
        raise FormatError(f"{what} at address {address:#x} ({size} bytes) is outside the file")

    def region(self, address: int, size: int, what: str) -> Region:
        """Return the bytes at an address as they are stored, with no relocation applied."""
        if size == 0:
            return Region(b"")
        data, offset = self._locate(address, size, what)
        self._spend(size)
        return Region(data.buffer, data.start + offset, size)

    def string(self, address: int, what: str) -> str:
        """Return the NUL-terminated string at an address."""
        text = self._strings.get(address)
        if text is None:
            data, offset = self._locate(address, 1, what)
            if len(self._strings) >= _KEPT_STRINGS:
                self._strings.clear()
            text = self._strings[address] = data.string(offset, what)
        self._spend(len(text))
        return text

    def table(self, layout: Layout[Record], begin: int, end: int) -> list[Record]:
        """Return the records from `begin` up to `end`, with their pointers relocated."""
        return layout.parse_table(self._table(layout, begin, end))

    def rows(self, layout: RawLayout, begin: int, end: int) -> Iterator[tuple[Any, ...]]:
        """Return what `table` does as plain tuples, which are quicker where tables are many."""
        return layout.iter_unpack(self._table(layout, begin, end))

    def _table(self, layout: RawLayout, begin: int, end: int) -> bytes | bytearray:
        if begin == end:
            return b""
        size = end - begin
        layout.count(size)
        data, offset = self._locate(begin, size, layout.name)
        self._spend(size)
        data.check()  # every lazy reading starts at a table, so this serves them all
        table = self._within_page(begin, size, data, offset)
        if len(table) < size:
            table = bytearray(table)
            while (done := len(table)) < size:
                table += self._within_page(begin + done, size - done, data, offset + done)
        return table

    def _within_page(self, address: int, size: int, data: Region, offset: int) -> bytes | bytearray:
        """Return as much as one page has of the relocated bytes. They are `data` at `offset`."""
        start, page = address % PAGE, self._pages.get(address >> _PAGE_BITS)
        if page is None:
            return data.slice(offset, min(size, PAGE - start), "page").read()
        if start >= len(page):
            raise FormatError(f"the loaded parts overlap at address {address:#x}")
        return page[start : start + size]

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
