"""A cubin's symbols, from no more than its first bytes.

The table of sections lies at the end, so a compressed cubin must be unpacked whole to read it.
But NVIDIA's tools start each cubin alike, and that start is about a tenth of the whole:

    header | section names | symbol names | symbols | .debug_frame or a note | all else

Only samples show this, so a cubin that departs from it in any way gets no outline.
"""

import re
from collections.abc import Iterable

from ..base.region import Region
from ..elf import structs as elf

_FIRST_NAMES = b"\0.shstrtab\0"  # both tables of names start so
_PROTOTYPE = b"\0#"  # but those of indirect calls, such as `#ii`, come before
_END_OF_NAMES = bytes(1 + elf.SYM.size)  # the last NUL, and then the null symbol
_NOT_ZERO = re.compile(rb"[^\0]")
# The mark of 64-bit DWARF, or the header of a note. No symbol starts so.
_AFTER_SYMBOLS = re.compile(rb"\xff{4}|\x0c\0\0\0.{8}NVIDIA Corp\0", re.DOTALL)
_ALIGNMENT = 8
_ROWS_AT_A_TIME = 1024
_MAX_START = 32 << 20


class _OtherLayoutError(Exception):
    """The cubin does not start as expected."""


def outline(chunks: Iterable[bytes | memoryview]) -> Region | None:
    """Return an ELF file with a cubin's header and symbols alone; None if it starts in another way.

    No more of `chunks` is read than that takes.
    """
    start = _Start(chunks)
    try:
        header = elf.EHDR.parse(Region(start.read(0, elf.EHDR.size)))
        is_cubin = (header.ei_mag, header.e_machine) == (elf.MAGIC, elf.EM_CUDA)
        if not is_cubin or start.read(elf.EHDR.size, len(_FIRST_NAMES)) != _FIRST_NAMES:
            return None
        names = _names_offset(start)
        symbols = _symbols_offset(start, names)
        rows = _rows(start, names, symbols)
    except _OtherLayoutError:
        return None
    if max(elf.SYM.column(Region(rows), "st_shndx")) >= header.e_shnum:
        return None
    return _elf_file(header, memoryview(start.data)[names:symbols], rows)


class _Start:
    """The first bytes of a stream, which grow as they are asked for."""

    def __init__(self, chunks: Iterable[bytes | memoryview]) -> None:
        self._chunks = iter(chunks)
        self.data = bytearray()

    def read(self, offset: int, size: int) -> bytes:
        """Return `size` bytes."""
        while len(self.data) < offset + size:
            self.grow()
        return bytes(self.data[offset : offset + size])

    def find(self, mark: bytes, offset: int) -> int:
        """Return the first place of `mark` from `offset` on. Only names may precede it."""
        while (found := self.data.find(mark, offset)) < 0:
            if not self.data[offset:].isascii():
                raise _OtherLayoutError
            offset = max(offset, len(self.data) - len(mark))
            self.grow()
        return found

    def grow(self) -> None:
        """Add the next chunk."""
        if len(self.data) > _MAX_START or (chunk := next(self._chunks, None)) is None:
            raise _OtherLayoutError
        self.data += chunk


def _names_offset(start: _Start) -> int:
    offset = start.find(_FIRST_NAMES, elf.EHDR.size + 1)
    while start.data.startswith(_PROTOTYPE, before := start.data.rfind(b"\0", 0, offset)):
        offset = before
    return offset


def _symbols_offset(start: _Start, names: int) -> int:
    """Return the place of the null symbol. More zeros may lie before it, but none after."""
    zeros = start.find(_END_OF_NAMES, names)
    while not (first := _NOT_ZERO.search(start.data, zeros)):
        start.grow()
    return first.start() - first.start() % _ALIGNMENT - elf.SYM.size


def _rows(start: _Start, names: int, symbols: int) -> bytes:
    """Return the rows whose names start after a NUL, if a known section follows them."""
    data, end, size = start.data, symbols, symbols - names
    while True:
        count = min(max((len(data) - end) // elf.SYM.size, 1), _ROWS_AT_A_TIME)
        for name in elf.SYM.column(Region(start.read(end, count * elf.SYM.size)), "st_name"):
            if name >= size or (name and data[names + name - 1]):
                if end <= symbols + elf.SYM.size or not _AFTER_SYMBOLS.match(data, end):
                    raise _OtherLayoutError
                return start.read(symbols, end - symbols)
            end += elf.SYM.size


def _elf_file(header: elf.FileHeader, names: memoryview, rows: bytes) -> Region:
    symbols = elf.EHDR.size + len(names)
    sections = elf.SHDR.build_table(
        3,
        sh_type=(elf.SHT_NULL, elf.SHT_STRTAB, elf.SHT_SYMTAB),
        sh_offset=(0, elf.EHDR.size, symbols),
        sh_size=(0, len(names), len(rows)),
        sh_link=(0, 0, 1),
    )
    header = header._replace(e_shoff=symbols + len(rows), e_shnum=3, e_shstrndx=1, e_phnum=0)
    return Region(b"".join([elf.EHDR.pack(*header), names, rows, sections]))
