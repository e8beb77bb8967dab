"""Making LLVM 22's debug records in bitcode readable by LLVM 21.

LLVM 22 appends an operand to two kinds of record, and LLVM 21 refuses what is too long. The last
operand, a six-bit zero, is dropped, and the operand count is padded by six bits. No offset moves.
"""

from itertools import accumulate

from . import bitcode
from .bitstream import UNABBREV_RECORD, Block, Reader
from .errors import UnsupportedError
from .region import Region

_METADATA_BLOCK = 15
_INDEX_OFFSET = 38
_OPERANDS = {15: 9, 20: 23}  # METADATA_BASIC_TYPE, METADATA_COMPILE_UNIT
_CHUNK, _MORE = 6, 32


def shorten(module: Region, output: bytearray) -> None:
    """Edit `output`, a copy of `module`. Only module-level records are seen."""
    items = Reader(bitcode.module_block(module))
    block = next(i for i in items if isinstance(i, Block) and i.id == _METADATA_BLOCK)
    reader, data = Reader(block), block.data.read()
    head_bits = block.width + 2 * _CHUNK
    heads = {UNABBREV_RECORD | (c | n << _CHUNK) << block.width for c, n in _OPERANDS.items()}
    mask = (1 << head_bits) - 1
    for start in _record_positions(reader):
        if (
            int.from_bytes(data[start >> 3 : (start >> 3) + 4], "little") >> (start & 7) & mask
            in heads
        ):
            reader.position = start
            operands = next(reader.records()).operands
            if operands[-1]:
                raise UnsupportedError("its debug information cannot be written for LLVM 21")
            base = (block.data.start - module.start) * 8
            _drop_last(
                output, base + start + head_bits - _CHUNK, base + reader.position, len(operands)
            )


def _record_positions(reader: Reader) -> list[int]:
    """From the block's index, which spares decoding every record."""
    low, high = next(r for r in reader.records() if r.code == _INDEX_OFFSET).operands
    first = reader.position
    reader.position += high << 32 | low
    return list(accumulate(next(reader.records()).operands, initial=first))[1:]


def _drop_last(data: bytearray, start: int, end: int, count: int) -> None:
    """The bits from `start` to `end` are a record's operand count and its operands."""
    span = slice(start >> 3, (end + 7) >> 3)
    word, shift, width = int.from_bytes(data[span], "little"), start & 7, end - start
    old = word >> shift & ((1 << width) - 1)
    new = (count - 1 | _MORE) | (old >> _CHUNK) << 2 * _CHUNK
    data[span] = (word ^ (old ^ new) << shift).to_bytes(span.stop - span.start, "little")
