"""Where device code ends when other data follows it, as its own structure shows.

Each function is given the bytes from a magic number on. Programs that read these formats have the
same numbers among their constants, so the usual answer is that no code is there.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from construct import Int32ul, Struct

from ..base.errors import FormatError
from ..base.layout import Layout, Number
from ..base.region import Region
from ..elf import structs as elf
from ..elf.file import SectionTable
from . import kinds, spirv


class Extent(NamedTuple):
    """How many bytes were looked at, and whether they are device code."""

    size: int
    is_code: bool = False


_GPU_MACHINES = (elf.EM_CUDA, elf.EM_AMDGPU, elf.EM_INTELGT)
# Relocatable cubins have types of their own for global, local and shared variables.
_NOT_STORED = (elf.SHT_NULL, elf.SHT_NOBITS, 0x70000007, 0x70000009, 0x7000000A, 0x70000015)


def of_elf(data: Region) -> Extent:
    """Measure an ELF file for a GPU. Raises a `FormatError` if its tables are unsound."""
    if len(data) < elf.EHDR.size:
        return Extent(0)
    header = elf.EHDR.parse(data)
    # Any two of these show device code, so that damage to one does not hide it.
    signs = (
        header.e_machine in _GPU_MACHINES,
        header.ei_osabi in kinds.GPU_OSABIS,
        (header.e_ehsize, header.e_shentsize) == (elf.EHDR.size, elf.SHDR.size),
    )
    if sum(signs) < 2 or not (header.e_shoff or header.e_shnum):  # the latter is a blank to fill in
        return Extent(0)
    kinds.check_machine(data.head(elf.EHDR.size))
    table = SectionTable(data)
    if table.header(table.names_index).sh_type != elf.SHT_STRTAB:
        raise FormatError(f"ELF header: section {table.names_index} is no name table")
    rows = data.slice(header.e_phoff, header.e_phnum * elf.PHDR.size, "program header table")
    sections = zip(*map(table.column, ("sh_type", "sh_offset", "sh_size")), strict=True)
    size = max(
        elf.EHDR.size,
        header.e_shoff + table.count * elf.SHDR.size,
        header.e_phoff + len(rows),
        *(one.p_offset + one.p_filesz for one in elf.PHDR.parse_table(rows.view())),
        *(offset + length for type_, offset, length in sections if type_ not in _NOT_STORED),
    )
    return Extent(len(data.slice(0, size, "ELF file")), is_code=True)


def of_bitcode(data: Region) -> Extent:
    """Measure LLVM bitcode. It is code if it has kernels, which a compiler's own libraries lack.

    Raises a `FormatError` if a module is unsound.
    """
    from ..llvm import bitcode, module

    try:
        size = module.extent(data)
    except FormatError:
        return Extent(0)
    return Extent(size, is_code=bool(bitcode.kernels(data.slice(0, size, "bitcode"))))


_OPERAND = Layout("SPIR-V operand", Number, Struct("value" / Int32ul))
_OP_MEMORY_MODEL, _OP_CAPABILITY, _OP_FUNCTION, _OP_FUNCTION_END = 14, 17, 54, 56
_PREAMBLE = (10, 11, _OP_MEMORY_MODEL, _OP_CAPABILITY)  # with OpExtension and OpExtInstImport
# By opcode and last operand: the capability Kernel, and the memory model OpenCL.
_OF_KERNELS = ((_OP_CAPABILITY, 6), (_OP_MEMORY_MODEL, 2))
_BETWEEN_FUNCTIONS = (8, 12, 317)  # OpLine, OpExtInst for debuggers, and OpNoLine
_LAST_OPCODE = 0x2000  # the registry has given out none as high
_WORD = 4


class _Preamble(NamedTuple):
    """The instructions that open a SPIR-V module, and say what it is for."""

    end: int  # in words
    has_model: bool
    has_kernels: bool


def _columns(data: Region) -> Iterator[Sequence[int]]:
    """Yield each word's opcode and then its word count, as if an instruction started there."""
    words = data.slice(0, len(data) - len(data) % _WORD, "SPIR-V")
    return (spirv.INSTRUCTION.column(words, name) for name in spirv.INSTRUCTION.offsets)


def _preamble(data: Region) -> _Preamble | None:
    """Return None if no capability follows the header, as one does in every module."""
    opcodes, counts = _columns(data)
    at, last = spirv.HEADER.size // _WORD, len(counts)
    if at >= last or (opcodes[at], counts[at]) != (_OP_CAPABILITY, 2):
        return None
    has_kernels = has_model = False
    while at < last and (opcode := opcodes[at]) in _PREAMBLE and 0 < counts[at] <= last - at:
        at += counts[at]
        has_kernels |= (opcode, _OPERAND.parse(data, (at - 1) * _WORD).value) in _OF_KERNELS
        has_model |= opcode == _OP_MEMORY_MODEL
    return _Preamble(at, has_model, has_kernels)


def is_shader(module: Region) -> bool:
    """Return whether SPIR-V is for Vulkan or OpenGL, and so is no offload code."""
    preamble = _preamble(module)
    return preamble is not None and preamble.has_model and not preamble.has_kernels


def of_spirv(data: Region) -> Extent:
    """Measure a SPIR-V module of kernels, which ends with its last function.

    A shader is no code. Raises a `FormatError` if the instructions break off.
    """
    if (preamble := _preamble(data)) is None:
        return Extent(0)
    at = preamble.end
    if not preamble.has_model:
        raise FormatError(f"the SPIR-V breaks off at {at * _WORD:#x}, before its memory model")
    if not preamble.has_kernels:
        return Extent(at * _WORD)
    opcodes, counts = _columns(data)
    last = len(counts)
    first, end, awaits_function = at, 0, False
    while at < last and 0 < counts[at] <= last - at and (opcode := opcodes[at]) < _LAST_OPCODE:
        if opcode == _OP_FUNCTION_END:
            end, awaits_function = at + counts[at], False
        elif opcode in (_OP_FUNCTION, spirv.OP_ENTRY_POINT):
            awaits_function = True
        elif end and not awaits_function and opcode not in _BETWEEN_FUNCTIONS:
            break
        at += counts[at]
    if awaits_function or at == first:
        raise FormatError(f"the SPIR-V breaks off at {at * _WORD:#x}, before its functions end")
    return Extent(end * _WORD, is_code=True) if end else Extent(at * _WORD)


_COMMENT = rb"//[^\n\0]*+|/\*[^\0]*?(?:\*/|(?=\0)|\Z)"
_BLANK = rb"(?:\s|%s)*+" % _COMMENT
_PTX_BLANK = re.compile(_BLANK)
_PTX_HEADER = re.compile(
    rb"\.version\s+\d+\.\d+%s\.target\s+(?:\w+\s*,\s*)*(?:sm|compute)_\d+" % _BLANK
)
_PTX_FUNCTION = re.compile(rb"\.entry\s+[\w$%]|\.func\b")
_PTX_FILES = re.compile(rb'(?:%s\.file\s+\d+\s+"[^"\n\0]*"(?:\s*,\s*\d+)*)*+' % _BLANK)
_PTX_TOKEN = re.compile(
    rb'(?=[/"{}%$.\0-\x08\x0e-\x1f\x7f-\xff])(?:'  # spares trying each choice at each byte
    + _COMMENT
    + rb'|"[^"\n\0]*+"?|(?P<open>\{)|(?P<close>\})'
    # Those of printf, of Abseil and of Python's templates.
    + rb"|(?P<placeholder>%%|%\d*(?:ll?|z)?[sdiux]\b(?!<)|(?<![\w$])\$[\d{])"
    + rb"|(?P<other>\.version\b|[\0-\x08\x0e-\x1f\x7f-\xff]))"
)
_NOT_TEXT = bytes([*range(0x09), *range(0x0E, 0x20), 0x7F])
_HEADER_REACH, _LEAD_REACH = 512, 8192


def of_ptx(data: Region) -> Extent:
    """Measure a PTX module from its `.version` on. No NUL need follow it.

    It is code if it defines a function, and is neither a template nor a fragment.
    """
    text = data.view()
    if not (header := _PTX_HEADER.match(text, 0, _HEADER_REACH)):
        return Extent(0)
    end, depth, has_function, stop = header.end(), 0, False, len(text)
    registers: set[bytes] = set()
    for token in _PTX_TOKEN.finditer(text, end):
        if token.lastgroup == "other":
            stop = token.start()
            break
        if token.lastgroup == "placeholder" and token[0] not in registers:
            if not _declares_register(text, token.start()) or token[0] == b"%%":
                return Extent(token.end())
            registers.add(token[0])
        elif token.lastgroup == "open":
            if depth and _byte(text, token.end()) == b"}":  # as `format` has it
                return Extent(token.end())
            if not depth and _PTX_FUNCTION.search(text, end, token.start()):
                has_function = True
            depth += 1
        elif token.lastgroup == "close" and depth:
            depth -= 1
            if not depth:
                end = token.end()
                after = _after(_PTX_BLANK, text, end)
                if _byte(text, after) not in (b".", b";"):  # no directive follows
                    stop = after
                    break
    if depth or not has_function:
        return Extent(stop)
    if _byte(text, stop) in (b"\0", b""):
        return Extent(stop, is_code=True)
    # Other data follows directly, so only what is sure to be PTX counts.
    end = _after(_PTX_FILES, text, end)
    return Extent(_after(re.compile(rb"\s*"), text, end), is_code=True)


def _byte(text: memoryview, offset: int) -> bytes:
    return bytes(text[offset : offset + 1])


def _after(pattern: re.Pattern[bytes], text: memoryview, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


def _declares_register(text: memoryview, offset: int) -> bool:
    """Return whether the name at `offset` is being declared, as `%d` in `.reg .f64 %d;`."""
    statement = bytes(text[max(offset - 256, 0) : offset]).rpartition(b";")[2]
    return re.search(rb"\.reg\s+\.\w+\s+(?:[\w%$<>]+\s*,\s*)*\Z", statement) is not None


def ptx_lead(before: Region) -> int:
    """Return how many of the bytes before a `.version` are the module's opening comments."""
    size = min(len(before), _LEAD_REACH)
    text = before.slice(len(before) - size, size, "PTX").read()
    text = text[max(map(text.rfind, _NOT_TEXT)) + 1 :]
    if _PTX_BLANK.fullmatch(text):
        return len(text)
    *lines, indent = text.split(b"\n")
    lead = len(indent) - len(indent.rstrip())
    for line in reversed(lines) if lead == len(indent) else ():
        if not _PTX_BLANK.fullmatch(line):  # the first comment may touch the data before it
            return lead + (len(line) - line.index(b"//") + 1 if b"//" in line else 0)
        lead += len(line) + 1
    return lead
