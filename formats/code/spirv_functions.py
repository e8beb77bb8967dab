"""A SPIR-V module as its declarations and its functions, each decoded when it is asked for."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import starmap

from ..base.errors import FormatError
from ..base.graph import reached
from ..base.lazy import cached_property
from ..base.region import Region, decode_name
from . import spirv

Words = Sequence[int]
OP_FUNCTION, OP_FUNCTION_CALL, OP_FUNCTION_POINTER = 54, 57, 5600
_OP_NAME, _OP_FUNCTION_END, _OP_DECORATE = 5, 56, 71
_LINKAGE, _IMPORT = 41, 1
_WORD = 4
# SPV_INTEL_global_variable_decorations, which DPC++ uses for each device_global, is a preview that
# Khronos's grammar lacks.
_OP_CAPABILITY, _PREVIEW_CAPABILITY, _PREVIEW_DECORATIONS = 17, 6146, range(6147, 6150)
# The operands that are read without a further check, by opcode.
_LEAST_OPERANDS = {
    _OP_NAME: 2,
    spirv.OP_ENTRY_POINT: 3,
    _OP_DECORATE: 2,
    OP_FUNCTION: 4,
    OP_FUNCTION_CALL: 3,
    OP_FUNCTION_POINTER: 3,
}


def text_of(words: Words) -> str:
    """Return the literal string that some operands start with."""
    return decode_name(array("I", words).tobytes().partition(b"\0")[0])


class Functions:
    """The functions of one module.

    Attributes:
        symbols: the function of each kernel and of each exported name.
        imports: the name of each function that another module defines.
        names: the name of each id that has one.
    """

    def __init__(self, module: Region) -> None:
        self._spans: dict[int, range] = {}
        self._words = array("I", module.head(len(module) // _WORD * _WORD))
        start = function = 0
        for opcode, operands in spirv.instructions(module, (OP_FUNCTION, _OP_FUNCTION_END)):
            at = (operands.start - module.start) // _WORD - 1
            if opcode == OP_FUNCTION:
                start, function = at, spirv.ENTRY_POINT.parse(operands).function
            elif start:
                self._spans[function], start = range(start, at + 1), 0
        if start or not self._spans:
            raise FormatError("the SPIR-V ends before its functions do: truncated or damaged")
        self._first = min(span.start for span in self._spans.values())
        self.symbols: dict[str, int] = {}
        self.imports: dict[int, str] = {}
        self.names: dict[int, str] = {}
        self._read_names()

    def _read_names(self) -> None:
        kernels = {}
        for opcode, words in self.declarations:
            if opcode == _OP_NAME:
                self.names[words[0]] = text_of(words[1:])
            elif opcode == spirv.OP_ENTRY_POINT:
                kernels[text_of(words[2:])] = words[1]
            elif opcode == _OP_DECORATE and words[1] == _LINKAGE and words[0] in self._spans:
                if words[-1] == _IMPORT:
                    self.imports[words[0]] = text_of(words[2:])
                else:
                    self.symbols[text_of(words[2:])] = words[0]
        self.names |= {one: name for name, one in (*self.symbols.items(), *kernels.items())}
        self.symbols |= kernels

    @cached_property
    def declarations(self) -> list[tuple[int, Words]]:
        """The opcode and operands of each instruction before the first function."""
        return list(self._instructions(range(spirv.HEADER.size // _WORD, self._first)))

    def body(self, function: int) -> Iterator[tuple[int, Words]]:
        """Yield the opcode and operands of each instruction of a function."""
        return self._instructions(self._spans.get(function, range(0)))

    def _instructions(self, span: range) -> Iterator[tuple[int, Words]]:
        words, at = self._words, span.start
        while at < span.stop:  # the lengths were checked when the functions were found
            count, opcode = divmod(words[at], 1 << 16)
            if count <= _LEAST_OPERANDS.get(opcode, 0):
                raise FormatError(f"SPIR-V instruction at {at * _WORD:#x} lacks operands")
            yield opcode, words[at + 1 : at + count]
            at += count

    def cut(self, function: int) -> bytes:
        """Return the module without the functions that this one can neither call nor point to.

        What no disassembler can read is left out too; `has_preview` tells whether there is any.
        """

        def callees(caller: int) -> Iterator[int]:
            return (words[2] for opcode, words in self.body(caller) if opcode == OP_FUNCTION_CALL)

        pointed = [words[2] for opcode, words in self.declarations if opcode == OP_FUNCTION_POINTER]
        kept = reached([function, *pointed], callees)
        module = self._words[: spirv.HEADER.size // _WORD]
        for opcode, words in self.declarations:
            if not _is_preview(opcode, words):
                module.extend([len(words) + 1 << 16 | opcode, *words])
        for one, span in self._spans.items():
            if one in kept:
                module += self._words[span.start : span.stop]
        return module.tobytes()

    @property
    def has_preview(self) -> bool:
        """Whether it has Intel's own decorations of global variables."""
        return any(starmap(_is_preview, self.declarations))


def _is_preview(opcode: int, words: Words) -> bool:
    if opcode == _OP_CAPABILITY:
        return _PREVIEW_CAPABILITY in words
    return opcode == _OP_DECORATE and words[1] in _PREVIEW_DECORATIONS
