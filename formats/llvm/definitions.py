"""The global symbols that an ELF file or a bitcode module defines, as a linker's index lists them.

Bitcode states them in its records (llvm/Bitcode/LLVMBitCodes.h), and usually once more in a flat
table that is much quicker to read (llvm/Object/IRSymtab.h).
"""

from typing import NamedTuple

from construct import Int32ul, Padding, Struct

from ..base import limits
from ..base.layout import Layout
from ..base.region import Region
from ..elf import structs as elf
from ..elf.file import SectionTable
from . import bitcode, bitstream
from .module import ALIAS, FUNCTION, GLOBALVAR, STRTAB_BLOCK, Module, blocks_of

_SYMTAB_BLOCK = 25
_SYMTAB_VERSIONS = (2, 3, 4)


class _TableHeader(NamedTuple):
    """The fields that are needed of `irsymtab::storage::Header`."""

    Version: int
    SymbolsOffset: int
    SymbolsSize: int


_SYMTAB = Layout(
    "bitcode symbol table",
    _TableHeader,
    Struct("Version" / Int32ul, Padding(24), "SymbolsOffset" / Int32ul, "SymbolsSize" / Int32ul),
)


class _Symbol(NamedTuple):
    """The fields that are needed of `irsymtab::storage::Symbol`."""

    NameOffset: int
    NameSize: int
    Flags: int


_SYMBOL = Layout(
    "bitcode symbol",
    _Symbol,
    Struct("NameOffset" / Int32ul, "NameSize" / Int32ul, Padding(12), "Flags" / Int32ul),
)
_UNDEFINED, _GLOBAL, _FORMAT_SPECIFIC = 1 << 3, 1 << 10, 1 << 11

_NOT_EXPORTED = (3, 9, 12, 13, 14)  # internal, private and available_externally linkages
_SPIR_CONSTANT_SPACE = 2


def defined(data: Region) -> list[bytes]:
    """Return the global symbols that an ELF file or bitcode defines; none for any other file."""
    head = data.head(len(elf.MAGIC))
    if head in bitcode.MAGICS:
        names = _from_table(data)
        return from_records(data) if names is None else names
    return _of_elf(data) if head == elf.MAGIC else []


def _of_elf(data: Region) -> list[bytes]:
    header = elf.EHDR.parse(data)
    if (header.ei_class, header.ei_data) != (elf.ELFCLASS64, elf.ELFDATA2LSB) or not header.e_shoff:
        return []
    sections = SectionTable(data, header)
    index = sections.index_of(elf.SHT_SYMTAB)
    if index is None:
        return []
    names = sections.content(sections.header(index).sh_link, "symbol names").read()
    found, allowance = [], limits.sharing(len(data), "its symbols")
    for symbol in elf.SYM.parse_table(sections.content(index, "symbol table").view()):
        is_local = not symbol.st_info >> 4
        if symbol.st_shndx and not is_local:
            found.append(names[symbol.st_name : names.find(b"\0", symbol.st_name)])
            allowance.spend(len(found[-1]))
    return found


def _from_table(module: Region) -> list[bytes] | None:
    blocks = {block.id: block for block in blocks_of(module)}
    if _SYMTAB_BLOCK not in blocks or STRTAB_BLOCK not in blocks:
        return None
    table, names = bitstream.blob(blocks[_SYMTAB_BLOCK]), bitstream.blob(blocks[STRTAB_BLOCK])
    version, offset, count = _SYMTAB.parse(table)
    if version not in _SYMTAB_VERSIONS:
        return None
    symbols = _SYMBOL.parse_table(table.slice(offset, count * _SYMBOL.size, _SYMTAB.name).view())
    limits.sharing(len(module), "its names").spend(sum(size for _, size, _ in symbols))
    return [
        names.slice(start, size, "symbol name").read()
        for start, size, flags in symbols
        if flags & (_UNDEFINED | _GLOBAL | _FORMAT_SPECIFIC) == _GLOBAL
    ]


def from_records(module: Region, spir_constants: bool = True) -> list[bytes]:
    """Return the global symbols that bitcode defines, from its records and not its flat table.

    Without `spir_constants`, the variables in SPIR's constant address space are left out. Only the
    records show which those are.
    """
    content = Module(module)
    found: dict[int, list[bytes]] = {FUNCTION: [], GLOBALVAR: [], ALIAS: []}  # in LLVM's order
    for value in content.values:
        if value.code not in found:
            continue
        _, attributes, body, linkage = value.operands[:4]
        if value.code == GLOBALVAR:
            wanted = bool(body) and (spir_constants or attributes >> 2 != _SPIR_CONSTANT_SPACE)
        else:
            wanted = value.code == ALIAS or not body  # for a function, the field says "no body"
        name = content.name(value)
        if wanted and linkage not in _NOT_EXPORTED and not name.startswith(b"llvm."):
            found[value.code].append(name.removeprefix(b"\1"))
    return [name for names in found.values() for name in names]
