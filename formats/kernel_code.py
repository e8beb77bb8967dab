"""The bytes of each kernel's own function, without what it calls."""

import re
from collections.abc import Container

from . import spirv
from .code import Code
from .elf import structs as elf
from .elf.file import ElfFile
from .region import Region, decode_name

_OP_FUNCTION, _OP_FUNCTION_END = 54, 56
_PTX_ENTRY = re.compile(rb"\.entry\s+([\w$%]+)")


def bodies(code: Code, data: Region, kernels: Container[str]) -> dict[str, Region]:
    """Those that can be told apart in this kind of code; perhaps none."""
    if code.name == "elf" and elf.EHDR.parse(data).e_type <= elf.ET_DYN:
        return _of_elf(ElfFile(data), kernels)
    read = {"spirv": _of_spirv, "ptx": _of_ptx}.get(code.name)
    return {name: body for name, body in (read(data) if read else {}).items() if name in kernels}


def _of_elf(file: ElfFile, kernels: Container[str]) -> dict[str, Region]:
    tables = {section.header.sh_type: section for section in file.sections}
    table = tables.get(elf.SHT_SYMTAB) or tables.get(elf.SHT_DYNSYM)
    if table is None:
        return {}
    names = file.section(table.header.sh_link, table.name).data
    found = {}
    for symbol in elf.SYM.parse_table(table.data.view()):
        if symbol.st_info & 0xF == elf.STT_FUNC and 0 < symbol.st_shndx < elf.SHN_LORESERVE:
            name = names.string(symbol.st_name, "symbol name")
            if name in kernels:
                _, header, section = file.section(symbol.st_shndx, name)
                found[name] = section.slice(symbol.st_value - header.sh_addr, symbol.st_size, name)
    return found


def _of_ptx(data: Region) -> dict[str, Region]:
    found = {}
    for match in _PTX_ENTRY.finditer(data.buffer, data.start, data.start + data.size):
        start = match.start() - data.start
        end = data.find(b"\n}", start)
        found[decode_name(match[1])] = data.slice(
            start, (len(data) if end < 0 else end + 2) - start, "entry"
        )
    return found


def _of_spirv(data: Region) -> dict[str, Region]:
    names: dict[int, str] = {}
    found, name, start = {}, None, 0
    for opcode, operands in spirv.instructions(data):
        if opcode == spirv.OP_ENTRY_POINT:
            function = spirv.ENTRY_POINT.parse(operands).function
            names[function] = operands.string(spirv.ENTRY_POINT.size, "entry point name")
        elif opcode == _OP_FUNCTION:
            # Its result id comes second, as an entry point's function does.
            name, start = names.get(spirv.ENTRY_POINT.parse(operands).function), operands.start
        elif opcode == _OP_FUNCTION_END and name:
            found[name] = Region(data.buffer, start, operands.start - start)
    return found
