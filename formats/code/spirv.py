"""SPIR-V modules, as section 2.3 ("Physical Layout") of the specification defines them."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from construct import Int16ul, Int32ul, Struct

from ..base.errors import FormatError
from ..base.layout import Layout, RawLayout
from ..base.region import CHUNK, Region, decode_name

HEADER = RawLayout(
    "SPIR-V header",
    Struct(
        "magic" / Int32ul,
        "version" / Int32ul,
        "generator" / Int32ul,
        "bound" / Int32ul,
        "schema" / Int32ul,
    ),
)
INSTRUCTION = RawLayout("SPIR-V instruction", Struct("opcode" / Int16ul, "word_count" / Int16ul))


class EntryPoint(NamedTuple):
    """The operands of `OpEntryPoint` that come before its name."""

    execution_model: int
    function: int


ENTRY_POINT = Layout(
    "OpEntryPoint", EntryPoint, Struct("execution_model" / Int32ul, "function" / Int32ul)
)

# The magic of SPIR-V and of bitcode, read as opcode and word count; neither is an instruction.
_NEXT_MODULE = {0x0203: 0x0723, 0x4342: 0xDEC0}
OP_ENTRY_POINT = 15
_OP_LABEL = 248
# OpExtension, OpExtInstImport, OpMemoryModel, OpCapability: all that may come before entry points.
_PREAMBLE = (10, 11, 14, 17)
_WORD = 4
# OpSource names the language, and only OpString and OpSourceExtension lie between it and them.
_OP_SOURCE, _BEFORE_SOURCE, _OPENCL_C = 3, (*_PREAMBLE, 4, 7), b"\3\0\0\0"
# OpFunction, then the start of OpFunctionParameter, OpFunctionEnd or OpLabel.
_FUNCTION = rb"(?s)\x36\0\x05\0.{16}(?:\x37\0\x03|\x38\0\x01|\xf8\0\x02)\0"
_FUNCTION_SIZE = 24
# OpDecorate, its word count, a target, LinkageAttributes, a padded name, Import.
_IMPORT = rb"(?s)\x47\0(..)....\x29\0\0\0(?!__spirv_BuiltIn)([^\0]++)\0{1,4}\x01\0\0\0"
_LOCAL_VARIABLE = rb"(?s)\x3b\0[\x04\x05]\0.{8}\x04\0\0\0"  # OpVariable, two ids, Workgroup


def instructions(
    module: Region, only: Container[int] | None = None, skip: Container[int] = ()
) -> Iterator[tuple[int, Region]]:
    """Yield each instruction's opcode and operands, up to the end or to the next module.

    Opcodes that are not in `only`, or are in `skip`, are only checked, at a tenth of the cost.
    """
    module.slice(0, HEADER.size, HEADER.name)  # raises if the header is cut short
    words = module.slice(0, len(module) - len(module) % _WORD, "SPIR-V")
    opcodes, counts = INSTRUCTION.column(words, "opcode"), INSTRUCTION.column(words, "word_count")
    at, end = HEADER.size // _WORD, len(counts)
    release_at = CHUNK // _WORD
    while at < end:
        if at > release_at:
            module.release()
            release_at = at + CHUNK // _WORD
        opcode, count = opcodes[at], counts[at]
        if _NEXT_MODULE.get(opcode) == count:
            return
        if not count:
            raise FormatError(f"SPIR-V instruction at {at * _WORD:#x} has no length")
        if (opcode not in skip if only is None else opcode in only) or at + count > end:
            yield opcode, module.slice((at + 1) * _WORD, (count - 1) * _WORD, INSTRUCTION.name)
        at += count
    if len(words) < len(module):
        module.slice(len(words), INSTRUCTION.size, INSTRUCTION.name)  # raises: a word is cut short


def size(data: Region) -> int:
    """Return the size of the first module in `data`."""
    return HEADER.size + sum(_WORD + len(operands) for _, operands in instructions(data))


def kernels(module: Region) -> list[str]:
    """Return the names of the entry points. Only the start of the module is read."""
    return _entry_points(module)[0]


def kernels_by_start(start: bytes) -> list[str] | None:
    """Return the `kernels` of the module that starts so, or None if that takes more of it."""
    try:
        names, are_all = _entry_points(Region(start))
    except FormatError:
        return None
    return names if are_all else None


def _entry_points(module: Region) -> tuple[list[str], bool]:
    """Return the names of the entry points, and whether another instruction follows them."""
    names: list[str] = []
    for opcode, operands in instructions(module, skip=_PREAMBLE):
        if opcode != OP_ENTRY_POINT:
            return names, True
        names.append(operands.string(ENTRY_POINT.size, "SPIR-V entry point name"))
    return names, False


def is_opencl_library(module: Region) -> bool:
    """Return whether the module is from OpenCL C and has no entry point. Only its start is read."""
    for opcode, operands in instructions(module):
        if opcode not in _BEFORE_SOURCE:
            return opcode == _OP_SOURCE and operands.head(_WORD) == _OPENCL_C
    return False


def defines_functions(module: Region) -> bool:
    """Return whether the module has the body of any function."""
    return any(opcode == _OP_LABEL for opcode, _ in instructions(module, only=(_OP_LABEL,)))


def declarations(pieces: Iterable[bytes | memoryview]) -> bytes:
    """Return a module's decorations, types and variables: all that precedes its first function.

    No more pieces are taken than that needs.
    """
    start = bytearray()
    for piece in pieces:
        searched = max(len(start) - _FUNCTION_SIZE, 0)
        start += piece
        for match in re.compile(_FUNCTION).finditer(start, searched):
            if match.start() % _WORD == 0:
                return bytes(start[: match.start()])
    return bytes(start)


def imports(start: bytes) -> list[str]:
    """Return what a module's `declarations` import, used or not, but for the built-in variables.

    A search is far quicker than a walk. A match counts if it is a whole instruction.
    """
    return [
        decode_name(match[2])
        for match in re.finditer(_IMPORT, start)
        if not match.start() % _WORD and int.from_bytes(match[1], "little") * _WORD == len(match[0])
    ]


def has_local_variables(start: bytes) -> bool:
    """Return whether a module's `declarations` may have a variable in local memory."""
    return re.search(_LOCAL_VARIABLE, start) is not None
