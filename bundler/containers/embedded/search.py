"""Searching a host file's data for magic numbers. Most files have none, and need no more."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum
from itertools import accumulate, groupby

from ....formats.base.errors import UnsupportedError
from ....formats.base.region import CHUNK, Region
from ....formats.elf import structs as elf
from ...model.file import Container, Host, State
from ..format import Source
from ..rows import DEVICE_SECTIONS


class Magic(Enum):
    """The bytes by which each form of device code is noticed."""

    FATBIN = b"\x50\xed\x55\xba"
    BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
    COMPRESSED_BUNDLE = b"CCOB"
    ELF = elf.MAGIC
    SPIRV = b"\x03\x02\x23\x07"
    BITCODE = b"BC\xc0\xde\x35\x14\0\0"  # with the header of the block that names its writer
    PTX = b".version"
    ZSTD = b"\x28\xb5\x2f\xfd"


# Each piece of unreadable code whose end is not known may cost a pass over its section.
_MAX_UNMEASURED = 256
_NEEDLES = [(magic, magic.value, max(magic.value)) for magic in Magic]
# A linked PE file has only eight bytes of each name.
_NO_DATA = (
    *(name[:8] for name in DEVICE_SECTIONS),
    *(".eh_frame", ".gcc_except_table", ".got", ".gopclntab", ".debug"),
    *(".pdata", ".xdata", ".idata", ".edata", ".reloc"),
)
_TABLES = (
    *(elf.SHT_STRTAB, elf.SHT_DYNSYM, elf.SHT_RELA, elf.SHT_REL, elf.SHT_RELR),
    *(elf.SHT_HASH, elf.SHT_GNU_HASH, elf.SHT_GNU_VERSYM, elf.SHT_NOTE),
)
_SMALLEST_CODE = 32
_FIRST_WINDOW, _LARGEST_WINDOW = 64, 64 << 10


def read_host(
    host: Host, source: Source, taken: Sequence[Container], in_code: bool
) -> list[Container]:
    """Return the device code in a host file's data, outside the containers that are `taken`.

    With `in_code`, `.text` is searched too. It is most of a usual file, and seldom has data.
    """
    damaged = {one.origin.section for one in taken if one.state is State.STRAY}
    if "" in damaged:  # nothing then tells registered code from the rest
        return []
    sections = _data_sections(host, _NO_DATA if in_code else (".text", *_NO_DATA), damaged)
    found = _containers(sections, _Claims(taken, source.data), source)
    containers: list[Container] = []
    # The parts of a damaged container look like more damage, so marks in a row become one.
    for is_unread, run in groupby(found, lambda container: bool(container.unopened)):
        first, *others = run
        if is_unread and others:
            reason = f"{first.unopened}; {len(others)} more, up to {others[-1].origin}"
            first, others = first._replace(unopened=reason), []
        containers += [first, *others]
    return containers


def _containers(
    sections: Iterable[tuple[str, Region]], claims: "_Claims", source: Source
) -> Iterator[Container]:
    unmeasured, reader = 0, None
    for name, section in sections:
        # Offsets count from the section, or else from the file.
        base = section.start if name else source.data.start
        for data in claims.free_parts(section):
            scanner = _Scanner(data)
            while hit := scanner.next():
                if reader is None:
                    from .read import Reader

                    reader = Reader(source)
                magic, offset = hit
                origin = source.origin.at(name, data.start + offset - base)
                container, size = reader.read(magic, scanner.unclaimed(), scanner.rest(), origin)
                scanner.skip(size, is_claimed=container is not None)
                if container:
                    yield container
                    unmeasured += not size
                if unmeasured > _MAX_UNMEASURED:
                    raise UnsupportedError(
                        f"its data holds more than {_MAX_UNMEASURED} pieces of unreadable code"
                    )


def _data_sections(
    host: Host, skipped: tuple[str, ...], damaged: Collection[str]
) -> Iterator[tuple[str, Region]]:
    """Yield the loaded sections that may hold any data; or without sections, such segments."""
    file = host.elf
    if file and not host.sections:
        for segment in file.segments:
            if segment.p_type == elf.PT_LOAD:
                yield "", file.segment_data(segment)
    for number, (name, data, loaded) in enumerate(host.sections):
        if not loaded or data.size < _SMALLEST_CODE or name.startswith(skipped) or name in damaged:
            continue
        if file is None or file.sections[number].header.sh_type not in _TABLES:
            yield name, data


class _Claims:
    """The ranges of a file that belong to other readers' containers."""

    def __init__(self, containers: Sequence[Container], file: Region) -> None:
        stored = [
            *(container.stored for container in containers),
            *(image.payload.stored for container in containers for image in container.images),
        ]
        self._buffer = file.buffer
        self._ranges = sorted(
            (one.start, one.start + one.size)
            for one in stored
            if isinstance(one, Region) and one.buffer is file.buffer
        )
        self._reached = list(accumulate((end for _, end in self._ranges), max))

    def free_parts(self, section: Region) -> Iterator[Region]:
        """Yield the parts of a section that lie outside all the ranges."""
        start, end = section.start, section.start + section.size
        first = bisect_right(self._reached, start)
        for number in range(first, len(self._ranges) if section.buffer is self._buffer else 0):
            claim_start, claim_end = self._ranges[number]
            if claim_start >= end:
                break
            if claim_start > start:
                yield Region(section.buffer, start, claim_start - start)
            start = max(start, claim_end)
        if start < end:
            yield Region(section.buffer, start, end - start)


class _Scanner:
    """Finds the magic numbers of a range in order, and reads none of what it is told to skip.

    Each window is searched once for each number, while it is in the processor's cache. Windows
    start small after a skip, since the next container usually follows at once.
    """

    def __init__(self, data: Region) -> None:
        self._data = data
        self._end = data.start + data.size
        # All are places in the buffer.
        self._position = self._searched = self._claimed = self._released = data.start
        self._window = _LARGEST_WINDOW
        self._hits: list[tuple[int, Magic]] = []  # the nearest is last

    def next(self) -> tuple[Magic, int] | None:
        """Go to the next magic number, and return it with its offset; None at the end."""
        while self._hits or self._search():
            place, magic = self._hits.pop()
            if place >= self._position:
                self._position = place
                return magic, place - self._data.start
        return None

    def unclaimed(self) -> Region:
        """Return the bytes between the last container and the current magic number."""
        return Region(self._data.buffer, self._claimed, self._position - self._claimed)

    def rest(self) -> Region:
        """Return the bytes from the current magic number on."""
        return Region(self._data.buffer, self._position, self._end - self._position)

    def skip(self, size: int, is_claimed: bool) -> None:
        """Pass over `size` bytes, and at least one."""
        self._position += max(size, 1)
        if is_claimed:
            self._claimed = self._position
        if self._position > self._searched:
            self._searched, self._window = self._position, _FIRST_WINDOW

    def _search(self) -> bool:
        """Search window after window, and return whether one had a hit."""
        buffer, hits = self._data.buffer, self._hits
        while not hits and (start := self._searched) < self._end:
            if start - self._released >= CHUNK:
                self._data.check()
                self._data.release()
                self._released = start
            size = self._window
            window = buffer[start : min(start + size + len(Magic.BUNDLE.value), self._end)]
            for magic, needle, rare_byte in _NEEDLES:
                # One byte is found ten times as fast as several, and `rfind` is faster than `find`.
                end = size + len(needle) - 1 if rare_byte in window else 0
                while (end := window.rfind(needle, 0, end)) >= 0:
                    hits.append((start + end, magic))
            self._searched, self._window = start + size, min(size * 4, _LARGEST_WINDOW)
        hits.sort(key=lambda hit: -hit[0])
        return bool(hits)
