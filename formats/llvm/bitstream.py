"""LLVM's bitstream container: blocks, abbreviations and records (docs/BitCodeFormat.rst).

Its fields are described by the stream itself, bit by bit, so no fixed schema can state them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from construct import Int32ul, Struct

from ..base.errors import FormatError, UnsupportedError
from ..base.layout import Layout
from ..base.region import Region

_END_BLOCK, _ENTER_SUBBLOCK, _DEFINE_ABBREV, _UNABBREV_RECORD, _FIRST_ABBREV = range(5)
_LITERAL, _FIXED, _VBR, _ARRAY, _CHAR6, _BLOB = range(6)
BLOCKINFO_BLOCK, _BLOCKINFO_CODE_SETBID = 0, 1
_MAX_OPERANDS = 64  # of an abbreviation: literal ones cost a record no bits
_CHAR6_ALPHABET = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"


class _BlockHeader(NamedTuple):
    """The start of an outermost block. `blocklen` counts 32-bit words."""

    bits: int
    blocklen: int


# At the top level a header is word-aligned: two bits of kind, eight of id, then the width.
_BLOCK_HEADER = Layout(
    "bitcode block header", _BlockHeader, Struct("bits" / Int32ul, "blocklen" / Int32ul)
)

_Abbreviation = list[tuple[int, int]]


class Block(NamedTuple):
    """A block that is not yet read. `width` is the number of bits in its abbreviation ids."""

    id: int
    width: int
    data: Region


class Record(NamedTuple):
    """A record of a block, with any abbreviation expanded."""

    code: int
    operands: list[int]
    blob: Region | None = None


class _Cursor:
    """A position in a stream of bits. Each method reads one thing, and moves past it."""

    bytes_as_blob = False

    def __init__(self, data: Region) -> None:
        self.data = data
        self.view = data.view()
        self.position = 0
        self.end = len(data) * 8

    def fixed(self, width: int) -> int:
        """Read a number of `width` bits."""
        start = self.position
        self.position = stop = start + width
        if stop > self.end:
            raise FormatError("bitcode ends in the middle of a record: truncated or damaged")
        word = int.from_bytes(self.view[start >> 3 : (stop + 7) >> 3], "little")
        return (word >> (start & 7)) & ((1 << width) - 1)

    def vbr(self, width: int) -> int:
        """Read a number in chunks of `width` bits, where the top bit says that more follow."""
        more = 1 << (width - 1)
        value = shift = 0
        while (chunk := self.fixed(width)) & more:
            value |= (chunk ^ more) << shift
            shift += width - 1
            if shift > 64:
                raise FormatError("bitcode holds a number of more than 64 bits")
        return value | chunk << shift

    def vbr6_array(self) -> list[int]:
        """Read a count and that many values. Most operands are these, so `vbr` is inlined."""
        values: list[int] = []
        left, value, shift = self.vbr(6), 0, 0
        while left:
            chunks = min(left, 40)  # each value has at least one
            word = self.fixed(6 * chunks)
            for _ in range(chunks):
                value |= (word & 31) << shift
                if word & 32:
                    shift += 5
                else:
                    values.append(value)
                    left -= 1
                    value = shift = 0
                word >>= 6
            if shift > 64:
                raise FormatError("bitcode holds a number of more than 64 bits")
        return values

    def aligned(self) -> int:
        """Move to a 32-bit boundary, and return its byte offset."""
        self.position += -self.position % 32
        return self.position // 8

    def take(self, size: int, what: str) -> Region:
        """Read `size` bytes that are padded to 32-bit boundaries on both sides."""
        region = self.data.slice(self.aligned(), size, what)
        self.position += size * 8
        self.aligned()
        return region

    def byte_array(self) -> Region:
        """Read a count and that many bytes, perhaps a whole device image, at any bit position."""
        size = self.vbr(6)
        return Region(self.fixed(8 * size).to_bytes(size, "little"))

    def block(self) -> Block:
        """Read an inner block's header, and skip its content."""
        block_id, width = self.vbr(8), self.vbr(4)
        self.aligned()
        return Block(block_id, width, self.take(self.fixed(32) * 4, "bitcode block"))

    def abbreviation(self) -> _Abbreviation:
        """Read the definition of an abbreviation, as the kind and the width of each operand."""
        operands = []
        if (count := self.vbr(5)) > _MAX_OPERANDS:
            raise UnsupportedError(f"a bitcode abbreviation has more than {_MAX_OPERANDS} operands")
        for _ in range(count):
            if self.fixed(1):
                operands.append((_LITERAL, self.vbr(8)))
                continue
            kind = self.fixed(3)
            width = self.vbr(5) if kind in (_FIXED, _VBR) else 1
            if not _FIXED <= kind <= _BLOB or width > 64 or (kind, width) == (_VBR, 1):
                raise FormatError("bitcode holds a damaged abbreviation")
            operands.append((kind, width) if width else (_LITERAL, 0))
        return operands

    def scalar(self, kind: int, width: int) -> int:
        """Read one operand of an abbreviated record."""
        if kind == _FIXED:
            return self.fixed(width)
        if kind == _VBR:
            return self.vbr(width)
        if kind == _CHAR6:
            return _CHAR6_ALPHABET[self.fixed(6)]
        raise FormatError("bitcode holds a damaged array abbreviation")

    def record(self, abbreviation: _Abbreviation) -> Record:
        """Read a record that uses this abbreviation."""
        values: list[int] = []
        blob = None
        operands = iter(abbreviation)
        for kind, width in operands:
            if kind == _LITERAL:
                values.append(width)
            elif kind == _ARRAY:
                element = next(operands, (_ARRAY, 0))
                if element == (_VBR, 6):
                    values += self.vbr6_array()
                elif element == (_FIXED, 8) and self.bytes_as_blob:
                    blob = self.byte_array()
                else:
                    values += [self.scalar(*element) for _ in range(self.vbr(6))]
            elif kind == _BLOB:
                blob = self.take(self.vbr(6), "bitcode blob")
            else:
                values.append(self.scalar(kind, width))
        if not values:
            raise FormatError("bitcode holds a record without a code")
        return Record(values[0], values[1:], blob)


def top_level(stream: Region) -> Iterator[Block]:
    """Yield the outermost blocks of a stream, given without its magic, until other bytes follow."""
    offset = 0
    while offset + _BLOCK_HEADER.size <= len(stream):
        bits, words = _BLOCK_HEADER.parse(stream, offset)
        if bits & 3 != _ENTER_SUBBLOCK:
            return
        offset += _BLOCK_HEADER.size
        yield Block(bits >> 2 & 0xFF, bits >> 10, stream.slice(offset, words * 4, "bitcode block"))
        offset += words * 4


class Reader(_Cursor):
    """An iterator over a block's records and inner blocks. `position` counts bits.

    `inherited` comes from `shared_abbreviations`. With `bytes_as_blob`, an array of bytes is the
    record's blob and not among its operands.
    """

    def __init__(
        self, block: Block, inherited: Sequence[_Abbreviation] = (), bytes_as_blob: bool = False
    ) -> None:
        if not 2 <= block.width <= 32:
            raise FormatError(f"bitcode block {block.id} has abbreviation width {block.width}")
        super().__init__(block.data)
        self._block = block
        self.operands_at = 0  # where the operand count of the last unabbreviated record is
        self.bytes_as_blob = bytes_as_blob
        self.abbreviations = list(inherited)

    def __iter__(self) -> Iterator[Block | Record]:
        while (kind := self.fixed(self._block.width)) != _END_BLOCK:
            if kind == _ENTER_SUBBLOCK:
                yield self.block()
            elif kind == _DEFINE_ABBREV:
                self.abbreviations.append(self.abbreviation())
            elif kind == _UNABBREV_RECORD:
                code = self.vbr(6)
                self.operands_at = self.position
                yield Record(code, self.vbr6_array())
            elif kind - _FIRST_ABBREV < len(self.abbreviations):
                yield self.record(self.abbreviations[kind - _FIRST_ABBREV])
            else:
                raise FormatError(f"bitcode block {self._block.id} uses an undefined abbreviation")

    def records(self) -> Iterator[Record]:
        """Yield the block's own records, and skip its inner blocks."""
        return (item for item in self if isinstance(item, Record))


def blob(block: Block) -> Region:
    """Return the bytes of a block that holds one blob, such as the string table."""
    for record in Reader(block).records():
        if record.blob is not None:
            return record.blob
    raise FormatError(f"bitcode block {block.id} holds no table: damaged")


def shared_abbreviations(block_info: Block, block_id: int) -> list[_Abbreviation]:
    """Return the abbreviations that a BLOCKINFO block defines for all blocks of one id."""
    reader = Reader(block_info)
    starts = [
        (record.operands, len(reader.abbreviations))
        for record in reader.records()
        if record.code == _BLOCKINFO_CODE_SETBID
    ]
    ends = [*(start for _, start in starts), len(reader.abbreviations)][1:]
    return [
        abbreviation
        for (operands, start), end in zip(starts, ends, strict=True)
        if operands == [block_id]
        for abbreviation in reader.abbreviations[start:end]
    ]
