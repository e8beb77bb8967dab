"""What lies directly in a bitcode module: its global values, their names, and its constants.

llvm/Bitcode/LLVMBitCodes.h gives the codes. From LLVM 5 on, the record of a global value starts
with the place of its name in a string table. Before, a block within the module held the names.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from construct import Bytes, Int32ul, Padding, Struct

from ..base import limits
from ..base.errors import FormatError
from ..base.layout import Layout
from ..base.lazy import cached_property
from ..base.region import Region
from . import bitstream
from .bitstream import Block, Record

MAGIC, WRAPPER_MAGIC = b"BC\xc0\xde", b"\xde\xc0\x17\x0b"

_MODULE_BLOCK, _CONSTANTS_BLOCK, _VALUE_SYMTAB_BLOCK, STRTAB_BLOCK = 8, 11, 14, 23
_MODULE_CODE_VERSION, _VERSION_WITH_STRTAB = 1, 2
GLOBALVAR, FUNCTION, OLD_ALIAS, ALIAS, IFUNC = GLOBAL_VALUE_CODES = (7, 8, 9, 14, 15)
_CST_CODE_SETTYPE = 1
_NAME_STARTS = {1: 1, 3: 2}  # among the operands of VST_CODE_ENTRY and VST_CODE_FNENTRY
_LEAST_OPERANDS = 4


class _Wrapper(NamedTuple):
    """The header that precedes bitcode for Apple's systems, and gives its place."""

    Magic: bytes
    Offset: int
    Size: int


_WRAPPER = Layout(
    "bitcode wrapper",
    _Wrapper,
    Struct("Magic" / Bytes(4), Padding(4), "Offset" / Int32ul, "Size" / Int32ul, Padding(4)),
)


def blocks_of(module: Region) -> Iterator[Block]:
    """Yield the outermost blocks of the first module in the bytes."""
    if module.head(len(WRAPPER_MAGIC)) == WRAPPER_MAGIC:
        _, offset, size = _WRAPPER.parse(module)
        module = module.slice(offset, size, "wrapped bitcode")
        if module.head(len(MAGIC)) != MAGIC:
            raise FormatError("the bitcode wrapper leads to no bitcode: damaged")
    return bitstream.top_level(module.slice(len(MAGIC), len(module) - len(MAGIC), "bitcode"))


def _block(module: Region, block_id: int, what: str) -> Block:
    for block in blocks_of(module):
        if block.id == block_id:
            return block
    raise FormatError(f"bitcode has no {what}: truncated or damaged")


def module_block(module: Region) -> Block:
    """Return the block that holds the module itself."""
    return _block(module, _MODULE_BLOCK, "module")


def string_table_block(module: Region) -> Block:
    """Return the block that holds the names of the module's symbols, from LLVM 5 on."""
    return _block(module, STRTAB_BLOCK, "string table")


def extent(data: Region) -> int:
    """Return the size of a module that any bytes may follow. Its string table comes last."""
    last = module_block(data)
    with suppress(FormatError):  # before LLVM 5 there is none
        last = string_table_block(data)
    return last.data.start + last.data.size - data.start


def text_of(operands: list[int]) -> bytes:
    """Return the string of which each operand is one character."""
    return bytes(value & 0xFF for value in operands)


class Value(NamedTuple):
    """A function, variable or alias.

    Attributes:
        id: the number by which other records refer to it.
        code: which of them it is.
        operands: those of its record, from its type on. There are at least four.
        place: the offset and size of its name in the string table; empty before LLVM 5.
    """

    id: int
    code: int
    operands: list[int]
    place: list[int]


class Module:
    """A module whose own records are read, and whose inner blocks are only located.

    Attributes:
        values: its global values, in the order of their ids.
        records: its other records.
    """

    def __init__(self, data: Region) -> None:
        self._data = data
        self._blocks: dict[int, Block] = {}
        self._spend = limits.sharing(len(data), "its names").spend
        self._has_string_table = False
        self.values: list[Value] = []
        self.records: list[Record] = []
        for item in bitstream.Reader(module_block(data)):
            if isinstance(item, Block):
                self._blocks.setdefault(item.id, item)
            elif item.code == IFUNC and len(item.operands) == 1:
                continue  # LLVM 3.8 used this code for the count of metadata
            elif item.code in GLOBAL_VALUE_CODES:
                self._add_value(item)
            elif item.code == _MODULE_CODE_VERSION:
                self._has_string_table = item.operands >= [_VERSION_WITH_STRTAB]
            else:
                self.records.append(item)
        # It comes last, so a file that is cut short lacks it.
        self._strings = bitstream.blob(string_table_block(data)) if self._has_string_table else None

    def _add_value(self, record: Record) -> None:
        start = 2 if self._has_string_table else 0
        place, operands = record.operands[:start], record.operands[start:]
        if len(operands) < _LEAST_OPERANDS:
            raise FormatError("a bitcode symbol record is too short")
        self.values.append(Value(len(self.values), record.code, operands, place))

    def records_in(self, block_id: int, bytes_as_blob: bool = False) -> Iterator[Record]:
        """Yield the records of the first inner block with this id, if there is one."""
        if (block := self._blocks.get(block_id)) is None:
            return iter(())
        info = self._blocks.get(bitstream.BLOCKINFO_BLOCK)
        inherited = bitstream.shared_abbreviations(info, block_id) if info else []
        return bitstream.Reader(block, inherited, bytes_as_blob).records()

    def name(self, value: Value) -> bytes:
        """Return a value's name, which is empty if it has none."""
        if self._strings is None:
            return self._old_names.get(value.id, b"")
        offset, size = value.place
        name = self._strings.slice(offset, size, "symbol name")
        self._spend(size)
        return name.read()

    @cached_property
    def _old_names(self) -> dict[int, bytes]:
        return {
            operands[0]: text_of(operands[_NAME_STARTS[code] :])
            for code, operands, _ in self.records_in(_VALUE_SYMTAB_BLOCK)
            if code in _NAME_STARTS and operands
        }

    def constants(self) -> Iterator[tuple[int, Record]]:
        """Yield each constant's id and record. An array of bytes may be the record's blob."""
        if _CONSTANTS_BLOCK not in self._blocks:
            raise FormatError("bitcode has no constants: truncated or damaged")
        records = self.records_in(_CONSTANTS_BLOCK, bytes_as_blob=True)
        return enumerate((r for r in records if r.code != _CST_CODE_SETTYPE), len(self.values))
