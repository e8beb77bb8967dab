"""Making LLVM 22's debug records readable by LLVM 21 (llvm/lib/Bitcode/Reader/MetadataLoader.cpp).

LLVM 22 appends an operand to two kinds of record, and LLVM 21 refuses what is too long. The last
operand, a six-bit zero, is dropped, and the operand count is padded by six bits. No offset moves.
"""

from itertools import islice

from ..base.errors import UnsupportedError
from ..base.region import Region
from .annotations import METADATA_BLOCK
from .bitstream import Block, Reader
from .module import module_block

_OPERANDS = {15: 9, 20: 23}  # METADATA_BASIC_TYPE, METADATA_COMPILE_UNIT
_CHUNK, _MORE = 6, 32


def shorten(module: Region, output: bytearray, count: int) -> None:
    """Shorten the first `count` such records at module level, in `output`, a copy of `module`."""
    items = Reader(module_block(module))
    block = next((i for i in items if isinstance(i, Block) and i.id == METADATA_BLOCK), None)
    if block is None:
        return
    reader, base = Reader(block), (block.data.start - module.start) * 8
    newer = (record for record in reader.records() if record.code in _OPERANDS)
    for record in islice(newer, count):
        if len(record.operands) != _OPERANDS[record.code] or record.operands[-1]:
            raise UnsupportedError("its debug information cannot be written for LLVM 21")
        _drop_last(output, base + reader.operands_at, base + reader.position, len(record.operands))


def _drop_last(data: bytearray, start: int, end: int, count: int) -> None:
    """Drop the last operand of the record whose count and operands are these bits."""
    span = slice(start >> 3, (end + 7) >> 3)
    word, shift, width = int.from_bytes(data[span], "little"), start & 7, end - start
    old = word >> shift & ((1 << width) - 1)
    new = (count - 1 | _MORE) | (old >> _CHUNK) << 2 * _CHUNK
    data[span] = (word ^ (old ^ new) << shift).to_bytes(span.stop - span.start, "little")
