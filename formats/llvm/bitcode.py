"""The triple, processor, kernels and data of an LLVM bitcode module (llvm/Bitcode/LLVMBitCodes.h).

Listing needs a few module-level records. Reading them here works for bitcode of any LLVM from 5
on, skips the function bodies, and cannot crash the process as LLVM's reader does on damage.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..base import limits
from ..base.errors import FormatError
from ..base.region import Region, decode_name
from . import bitstream

MAGIC = b"BC\xc0\xde"

_MODULE_BLOCK, _CONSTANTS_BLOCK, _STRTAB_BLOCK = 8, 11, 23
_MODULE_CODE_TRIPLE, _MODULE_CODE_FUNCTION = 2, 8
_MODULE_CODE_ASM, _MODULE_CODE_SECTIONNAME, _MODULE_CODE_GLOBALVAR = 4, 5, 7
_GLOBAL_VALUE_CODES = (7, 8, 9, 14, 15)  # variables, functions, aliases old and new, ifuncs
_CST_CODE_SETTYPE, _CST_CODE_STRING, _CST_CODE_CSTRING = 1, 8, 9
_KERNEL_CONVENTIONS = (71, 76, 91)  # ptx_kernel, spir_kernel, amdgpu_kernel
_PARAMATTR_GROUP_BLOCK, _FUNCTION_BLOCK = 10, 12
_TARGET_CPU = rb"\x04target-cpu\0([\w-]+)\0"  # kind 4 is a string with a value


class Variable(NamedTuple):
    """A global variable in a named section."""

    name: str
    section: str
    data: Region | None  # None if its value is no array of bytes


def blocks_of(module: Region) -> Iterator[bitstream.Block]:
    """Yield the outermost blocks of the first module in the bytes."""
    return bitstream.top_level(module.slice(len(MAGIC), len(module) - len(MAGIC), "bitcode"))


def size(data: Region) -> int:
    """Return the size of the first module in `data`, with the zeros that pad it."""
    end = max((b.data.start + b.data.size - data.start for b in blocks_of(data)), default=len(data))
    padding = data.slice(end, len(data) - end, "bitcode").head(64)
    return end + len(padding) - len(padding.lstrip(b"\0"))


def _block(module: Region, block_id: int, what: str) -> bitstream.Block:
    for block in blocks_of(module):
        if block.id == block_id:
            return block
    raise FormatError(f"bitcode has no {what}: truncated or damaged")


def module_block(module: Region) -> bitstream.Block:
    """Return the block that holds the module itself."""
    return _block(module, _MODULE_BLOCK, "module")


def string_table_block(module: Region) -> bitstream.Block:
    """Return the block that holds the names of the module's symbols."""
    return _block(module, _STRTAB_BLOCK, "string table")


def string_table(module: Region) -> Region:
    """Return the names of the module's symbols, which records give by offset and size."""
    return bitstream.blob(string_table_block(module))


def _bytes(record: bitstream.Record) -> bytes:
    return bytes(value & 0xFF for value in record.operands)


def triple(module: Region) -> str:
    """Return the module's triple, or ""."""
    for record in bitstream.Reader(module_block(module)).records():
        if record.code == _MODULE_CODE_TRIPLE:
            return decode_name(_bytes(record))
    return ""


def processor(module: Region) -> str:
    """Return the first `target-cpu` among the module's attribute groups, or ""."""
    for item in bitstream.Reader(module_block(module)):
        if isinstance(item, bitstream.Block) and item.id == _PARAMATTR_GROUP_BLOCK:
            for group in bitstream.Reader(item).records():
                text = bytes(min(value, 0xFF) for value in group.operands)
                if match := re.search(_TARGET_CPU, text):
                    return match[1].decode()
            break
    return ""


def kernels(module: Region) -> list[str]:
    """Return the functions that the module defines with a kernel's calling convention."""
    names = string_table(module)
    found, allowance = [], limits.sharing(len(module), "its names")
    for record in bitstream.Reader(module_block(module)).records():
        if record.code != _MODULE_CODE_FUNCTION:
            continue
        if len(record.operands) < 5:
            raise FormatError("a bitcode function record is too short")
        offset, length, _type, convention, is_declaration = record.operands[:5]
        if convention in _KERNEL_CONVENTIONS and not is_declaration:
            found.append(decode_name(names.slice(offset, length, "function name").read()))
            allowance.spend(length)
    return found


def defines_functions(module: Region) -> bool:
    """Return whether the module has the body of any function."""
    items = bitstream.Reader(module_block(module))
    return any(isinstance(item, bitstream.Block) and item.id == _FUNCTION_BLOCK for item in items)


def assembly(module: Region) -> bytes:
    """Return the module's assembly code outside functions, which is empty if it has none."""
    for record in bitstream.Reader(module_block(module)).records():
        if record.code == _MODULE_CODE_ASM:
            return _bytes(record)
        if record.code in _GLOBAL_VALUE_CODES:  # the assembly comes before them
            break
    return b""


def variables_in(module: Region, prefixes: tuple[str, ...]) -> list[Variable]:
    """Return the variables that are defined in sections whose names have one of these prefixes.

    A module with no such section costs little.
    """
    sections: list[str] = []
    wanted: list[list[int]] = []
    blocks: dict[int, bitstream.Block] = {}
    count, any_section = 0, False
    for item in bitstream.Reader(module_block(module)):
        if isinstance(item, bitstream.Block):
            blocks.setdefault(item.id, item)
            if item.id == _CONSTANTS_BLOCK:
                break
        elif item.code == _MODULE_CODE_SECTIONNAME:
            sections.append(decode_name(_bytes(item)))
            any_section = any_section or sections[-1].startswith(prefixes)
        elif item.code in _GLOBAL_VALUE_CODES:
            if not any_section:  # all sections are named before the first value
                return []
            count += 1
            if item.code == _MODULE_CODE_GLOBALVAR and len(item.operands) >= 8:
                offset, length, _, _, initializer, _, _, section = item.operands[:8]
                if section > len(sections):
                    raise FormatError(
                        f"a bitcode variable names section {section} of {len(sections)}"
                    )
                if initializer and section and sections[section - 1].startswith(prefixes):
                    wanted.append([offset, length, initializer - 1, section - 1])
    if not wanted:
        return []
    names, constants = string_table(module), _byte_constants(blocks, count)
    limits.sharing(len(module), "its variables").spend(
        sum(
            min(length, len(names)) + len(sections[section]) + len(constants.get(value, b""))
            for _, length, value, section in wanted
        )
    )
    return [
        Variable(
            decode_name(names.slice(offset, length, "variable name").read()),
            sections[section],
            constants.get(value),
        )
        for offset, length, value, section in wanted
    ]


def _byte_constants(blocks: dict[int, bitstream.Block], first_id: int) -> dict[int, Region]:
    """Return the constant arrays of bytes, by value id. Their ids follow the global values'."""
    if not blocks.keys() >= {bitstream.BLOCKINFO_BLOCK, _CONSTANTS_BLOCK}:
        raise FormatError("bitcode has no constants: truncated or damaged")
    inherited = bitstream.shared_abbreviations(blocks[bitstream.BLOCKINFO_BLOCK], _CONSTANTS_BLOCK)
    reader = bitstream.Reader(blocks[_CONSTANTS_BLOCK], inherited, bytes_as_blob=True)
    values = (record for record in reader.records() if record.code != _CST_CODE_SETTYPE)
    constants = {}
    for value_id, record in enumerate(values, first_id):
        if record.code in (_CST_CODE_STRING, _CST_CODE_CSTRING):
            data = _bytes(record) if record.blob is None else record.blob.read()
            constants[value_id] = Region(data + b"\0" if record.code == _CST_CODE_CSTRING else data)
    return constants
