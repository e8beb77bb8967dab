"""The triple and the kernels of an LLVM bitcode module (llvm/Bitcode/LLVMBitCodes.h).

Listing needs a few module-level records. Reading them here works for bitcode of any LLVM from 5
on, skips the function bodies, and cannot crash the process as LLVM's reader does on damage.
"""

from collections.abc import Iterator

from . import bitstream
from .errors import FormatError
from .region import Region, decode_name

MAGIC = b"BC\xc0\xde"

_MODULE_BLOCK, _STRTAB_BLOCK = 8, 23
_MODULE_CODE_TRIPLE, _MODULE_CODE_FUNCTION = 2, 8
_KERNEL_CONVENTIONS = (71, 76, 91)  # ptx_kernel, spir_kernel, amdgpu_kernel


def _blocks(module: Region) -> Iterator[bitstream.Block]:
    return bitstream.top_level(module.slice(len(MAGIC), len(module) - len(MAGIC), "bitcode"))


def size(data: Region) -> int:
    """Of the first module, with the zeros that pad it."""
    end = max((b.data.start + b.data.size - data.start for b in _blocks(data)), default=len(data))
    padding = data.slice(end, len(data) - end, "bitcode").head(64)
    return end + len(padding) - len(padding.lstrip(b"\0"))


def _block(module: Region, block_id: int, what: str) -> bitstream.Block:
    for block in _blocks(module):
        if block.id == block_id:
            return block
    raise FormatError(f"bitcode has no {what}: truncated or damaged")


def module_block(module: Region) -> bitstream.Block:
    return _block(module, _MODULE_BLOCK, "module")


def string_table_block(module: Region) -> bitstream.Block:
    return _block(module, _STRTAB_BLOCK, "string table")


def string_table(module: Region) -> Region:
    for record in bitstream.Reader(string_table_block(module)).records():
        if record.blob is not None:
            return record.blob
    raise FormatError("the bitcode string table is damaged")


def triple(module: Region) -> str:
    for record in bitstream.Reader(module_block(module)).records():
        if record.code == _MODULE_CODE_TRIPLE:
            return decode_name(bytes(value & 0xFF for value in record.operands))
    return ""


def kernels(module: Region) -> list[str]:
    names = string_table(module)
    found = []
    for record in bitstream.Reader(module_block(module)).records():
        if record.code != _MODULE_CODE_FUNCTION:
            continue
        if len(record.operands) < 5:
            raise FormatError("a bitcode function record is too short")
        offset, length, _type, convention, is_declaration = record.operands[:5]
        if convention in _KERNEL_CONVENTIONS and not is_declaration:
            found.append(decode_name(names.slice(offset, length, "function name").read()))
    return found
