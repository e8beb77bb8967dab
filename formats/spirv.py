"""SPIR-V modules, as section 2.3 ("Physical Layout") of the specification defines them."""

from collections.abc import Iterator

from construct import Int16ul, Int32ul, Struct

from .errors import FormatError
from .layout import Layout
from .region import Region

HEADER = Layout(
    "SPIR-V header",
    Struct(
        "magic" / Int32ul,
        "version" / Int32ul,
        "generator" / Int32ul,
        "bound" / Int32ul,
        "schema" / Int32ul,
    ),
)
INSTRUCTION = Layout("SPIR-V instruction", Struct("opcode" / Int16ul, "word_count" / Int16ul))
ENTRY_POINT = Layout("OpEntryPoint", Struct("execution_model" / Int32ul, "function" / Int32ul))

_NEXT_MODULE = (0x07230203, 0xDEC04342)  # SPIR-V or bitcode; neither is an instruction
OP_ENTRY_POINT = 15
# OpExtension, OpExtInstImport, OpMemoryModel, OpCapability: all that may come before entry points.
_PREAMBLE = (10, 11, 14, 17)
_WORD = 4


def instructions(module: Region) -> Iterator[tuple[int, Region]]:
    """Each instruction's opcode and operands, up to the end or to the next module."""
    HEADER.parse(module)
    offset = HEADER.size
    while offset < len(module):
        opcode, word_count = INSTRUCTION.parse(module, offset)
        if word_count << 16 | opcode in _NEXT_MODULE:
            return
        if word_count == 0:
            raise FormatError(f"SPIR-V instruction at {offset:#x} has no length")
        yield opcode, module.slice(offset + _WORD, (word_count - 1) * _WORD, INSTRUCTION.name)
        offset += word_count * _WORD


def size(data: Region) -> int:
    """Of the first module."""
    return HEADER.size + sum(_WORD + len(operands) for _, operands in instructions(data))


def kernels(module: Region) -> list[str]:
    names = []
    for opcode, operands in instructions(module):
        if opcode == OP_ENTRY_POINT:
            names.append(operands.string(ENTRY_POINT.size, "SPIR-V entry point name"))
        elif opcode not in _PREAMBLE:
            break
    return names
