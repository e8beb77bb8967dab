"""The blocks of an xz file (xz-file-format.txt), which can be unpacked side by side."""

import lzma
import zlib
from typing import NamedTuple

from construct import Bytes, Const, ConstructError, Int32ul, PrefixedArray, Struct, VarInt

from ..base.errors import FormatError
from ..base.layout import Layout
from ..base.region import Region, align
from .compression import PIECE, XZ_MEMORY

_HEADER_SIZE, _WORD = 12, 4
_MAX_INDEX = 1 << 18


class Footer(NamedTuple):
    """The end of a stream."""

    crc32: int
    backward_size: int  # of the index, in words less one
    flags: bytes
    magic: bytes


FOOTER = Layout(
    "xz stream footer",
    Footer,
    Struct("crc32" / Int32ul, "backward_size" / Int32ul, "flags" / Bytes(2), "magic" / Bytes(2)),
)
_INDEX = Struct(
    Const(b"\0"),
    "records" / PrefixedArray(VarInt, Struct("unpadded_size" / VarInt, "size" / VarInt)),
)


class Block(NamedTuple):
    """A part that unpacks without the others."""

    stream_header: bytes
    stored: Region
    size: int

    def unpacked(self) -> list[bytes]:
        """Return the content in pieces, once it has passed the block's check."""
        decompressor = lzma.LZMADecompressor(memlimit=XZ_MEMORY)
        pieces, left = [], self.size
        try:
            for chunk in (self.stream_header, *self.stored.chunks()):
                while left >= 0 and (chunk or not decompressor.needs_input):
                    pieces.append(decompressor.decompress(chunk, PIECE))
                    chunk, left = b"", left - len(pieces[-1])
        except (lzma.LZMAError, EOFError) as error:
            raise FormatError(f"damaged xz data ({error})") from None
        if left:
            raise FormatError("damaged xz data: a block does not have its stated size")
        return pieces


def blocks(data: Region) -> list[Block]:
    """Return the blocks of a file that is one stream with a sound index, and else none."""
    try:
        footer = FOOTER.parse(data, len(data) - FOOTER.size)
        size = (footer.backward_size + 1) * _WORD
        if footer.magic != b"YZ" or size > _MAX_INDEX:
            return []
        end = len(data) - FOOTER.size - size
        index = data.slice(end, size, "xz index").read()
        if zlib.crc32(index[:-_WORD]) != Int32ul.parse(index[-_WORD:]):
            return []
        found, offset, header = [], _HEADER_SIZE, data.head(_HEADER_SIZE)
        for record in _INDEX.parse(index).records:
            stored = data.slice(offset, align(record.unpadded_size, _WORD), "xz block")
            found.append(Block(header, stored, record.size))
            offset += len(stored)
    except (FormatError, ConstructError):
        return []
    return found if offset == end else []
