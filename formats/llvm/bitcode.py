"""The triple, processor, kernels and data of an LLVM bitcode module (llvm/Bitcode/LLVMBitCodes.h).

Listing needs a few module-level records. Reading them here works for bitcode of any LLVM from 3
on, skips the function bodies, and cannot crash the process as LLVM's reader does on damage.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..base import limits
from ..base.errors import FormatError
from ..base.region import Region, decode_name
from . import bitstream
from . import module as parts
from .annotations import METADATA_BLOCK, annotated_kernels
from .module import Module, blocks_of, module_block, text_of

MAGIC = parts.MAGIC
MAGICS = (MAGIC, parts.WRAPPER_MAGIC)

_MODULE_CODE_TRIPLE, _MODULE_CODE_ASM, _MODULE_CODE_SECTIONNAME = 2, 4, 5
_CST_CODE_STRING, _CST_CODE_CSTRING = 8, 9
_KERNEL_CONVENTIONS = (71, 76, 91)  # ptx_kernel, spir_kernel, amdgpu_kernel
_EXTERN_WEAK = 7
_PARAMATTR_GROUP_BLOCK, _FUNCTION_BLOCK = 10, 12
_TARGET_CPU = rb"\x04target-cpu\0([\w-]+)\0"  # kind 4 is a string with a value
# Only these are known to be no accelerators.
_HOST_TRIPLE = (
    r"x86_64|i[3-6]86|aarch64|arm|thumb|powerpc|ppc|riscv|s390x|loongarch|mips|sparc|wasm"
)


class Variable(NamedTuple):
    """A global variable in a named section."""

    name: str
    section: str
    data: Region | None  # None if its value is no array of bytes


def size(data: Region) -> int:
    """Return the size of the first module in `data`, with the zeros that pad it."""
    end = max((b.data.start + b.data.size - data.start for b in blocks_of(data)), default=len(data))
    padding = data.slice(end, len(data) - end, "bitcode").head(64)
    return end + len(padding) - len(padding.lstrip(b"\0"))


def _leading_texts(module: Region, code: int) -> Iterator[bytes]:
    """Yield the strings with this code, which all come before the module's first global value."""
    for record in bitstream.Reader(module_block(module)).records():
        if record.code == code:
            yield text_of(record.operands)
        elif record.code in parts.GLOBAL_VALUE_CODES:
            return


def _inner_block(module: Region, block_id: int) -> bitstream.Block | None:
    items = bitstream.Reader(module_block(module))
    return next((i for i in items if isinstance(i, bitstream.Block) and i.id == block_id), None)


def triple(module: Region) -> str:
    """Return the module's triple, or ""."""
    return decode_name(next(_leading_texts(module, _MODULE_CODE_TRIPLE), b""))


def assembly(module: Region) -> bytes:
    """Return the module's assembly code outside functions, which is empty if it has none."""
    return next(_leading_texts(module, _MODULE_CODE_ASM), b"")


def _attribute_groups(module: Region) -> Iterator[bytes]:
    block = _inner_block(module, _PARAMATTR_GROUP_BLOCK)
    for group in bitstream.Reader(block).records() if block else ():
        yield bytes(min(value, 0xFF) for value in group.operands)


def processor(module: Region) -> str:
    """Return the first `target-cpu` among the module's attribute groups, or ""."""
    matches = (re.search(_TARGET_CPU, group) for group in _attribute_groups(module))
    return next((match[1].decode() for match in matches if match), "")


def language(module: Region) -> str:
    """Return `sycl` or `openmp` if that language's compiler marked it as device code, or ""."""
    if any(b"\x04sycl-module-id\0" in group for group in _attribute_groups(module)):
        return "sycl"
    # The names of the module's flags lie among its metadata strings, which are stored as bytes.
    block = _inner_block(module, METADATA_BLOCK)
    flags = {"sycl": b"sycl-device", "openmp": b"openmp-device"}
    return next((name for name, flag in flags.items() if block and block.data.find(flag) >= 0), "")


def is_host_code(module: Region) -> bool:
    """Return whether the module is for an ordinary processor, and not compiled as device code."""
    return bool(re.match(_HOST_TRIPLE, triple(module))) and not (
        language(module) or kernels(module)
    )


def kernels(module: Region) -> list[str]:
    """Return the defined functions that are kernels by calling convention or by metadata."""
    content = Module(module)
    annotated = annotated_kernels(content) if triple(module).startswith("nvptx") else set()
    found = []
    for value in content.values:
        _type, convention, is_declaration = value.operands[:3]
        is_kernel = convention in _KERNEL_CONVENTIONS or value.id in annotated
        if value.code == parts.FUNCTION and is_kernel and not is_declaration:
            found.append(decode_name(content.name(value)))
    return found


def declared(module: Region) -> list[str]:
    """Return the functions that the module declares without a body, but for the weak ones."""
    content = Module(module)
    return [
        decode_name(content.name(value))
        for value in content.values
        if value.code == parts.FUNCTION and value.operands[2] and value.operands[3] != _EXTERN_WEAK
    ]


def defines_functions(module: Region) -> bool:
    """Return whether the module has the body of any function."""
    return _inner_block(module, _FUNCTION_BLOCK) is not None


def names(module: Region) -> bytes:
    """Return the names of the module's symbols in one string, to be searched."""
    if any(block.id == parts.STRTAB_BLOCK for block in blocks_of(module)):
        return bitstream.blob(parts.string_table_block(module)).read()
    content = Module(module)
    return b"\0".join(map(content.name, content.values))


def variables_in(module: Region, prefixes: tuple[str, ...]) -> list[Variable]:
    """Return the variables that are defined in sections whose names have one of these prefixes.

    A module with no such section costs little.
    """
    sections = list(map(decode_name, _leading_texts(module, _MODULE_CODE_SECTIONNAME)))
    if not any(section.startswith(prefixes) for section in sections):
        return []
    content, wanted = Module(module), []
    for value in content.values:
        if value.code == parts.GLOBALVAR and len(value.operands) >= 6:
            _, _, initializer, _, _, section = value.operands[:6]
            if section > len(sections):
                raise FormatError(f"a bitcode variable names section {section} of {len(sections)}")
            if initializer and section and sections[section - 1].startswith(prefixes):
                wanted.append((value, sections[section - 1], initializer - 1))
    constants = _byte_constants(content) if wanted else {}
    limits.sharing(len(module), "its variables").spend(
        sum(len(section) + len(constants.get(constant, b"")) for _, section, constant in wanted)
    )
    return [
        Variable(decode_name(content.name(value)), section, constants.get(constant))
        for value, section, constant in wanted
    ]


def _byte_constants(module: Module) -> dict[int, Region]:
    """Return the constant arrays of bytes, by value id."""
    constants = {}
    for value_id, record in module.constants():
        if record.code in (_CST_CODE_STRING, _CST_CODE_CSTRING):
            data = text_of(record.operands) if record.blob is None else record.blob.read()
            constants[value_id] = Region(data + b"\0" if record.code == _CST_CODE_CSTRING else data)
    return constants
