"""What SPIR-V states about its kernels: execution modes, local variables, names and lines.

Opcodes are those of section 3 ("Binary Form") of the specification.
"""

from collections.abc import Iterator, Sequence

from ..base.errors import FormatError
from ..base.region import Region
from . import spirv
from .spirv_module import SpirvModule
from .spirv_places import Places
from .usage import Declaration, Location, Parameter, Resources, most_threads, shape

_NAME, _STRING, _LINE, _IMPORT, _EXTENDED, _EXECUTION_MODE = 5, 7, 8, 11, 12, 16
_CONSTANT, _FUNCTION, _PARAMETER, _FUNCTION_END, _CALL = 43, 54, 55, 56, 57
_LOCAL_SIZE, _SUBGROUP_SIZE, _MAX_WORKGROUP_SIZE = 17, 35, 5893
_WORD = 4
_OF_MODES = frozenset((spirv.OP_ENTRY_POINT, _EXECUTION_MODE, _NAME, _FUNCTION))
_OF_SOURCE = frozenset(
    (_NAME, _STRING, _LINE, _IMPORT, _EXTENDED, _CONSTANT, spirv.OP_ENTRY_POINT, _CALL)
) | {_FUNCTION, _PARAMETER, _FUNCTION_END}


def resources(code: Region) -> dict[str, Resources]:
    """Return each kernel's required sizes, and the local memory of the variables that it uses."""
    entries: dict[str, int] = {}
    modes: dict[tuple[int, int], Sequence[int]] = {}
    for opcode, operands in spirv.instructions(code, _OF_MODES):
        if opcode == spirv.OP_ENTRY_POINT:
            entries[_entry_name(operands)] = _words(operands, 2)[1]
        elif opcode == _EXECUTION_MODE:
            words = _words(operands, 2)
            modes[words[0], words[1]] = words[2:]
        else:  # the modes come before the first name or function
            break
    has_local = spirv.has_local_variables(spirv.declarations(code.chunks()))
    local = SpirvModule(code.read()).local_memory() if has_local else {}
    found = {}
    for name, function in entries.items():
        required = shape(modes.get((function, _LOCAL_SIZE)))
        found[name] = Resources(
            shared_bytes=local.get(name, 0),
            max_threads=most_threads(required, shape(modes.get((function, _MAX_WORKGROUP_SIZE)))),
            required_threads=required,
            sub_group_size=next(iter(modes.get((function, _SUBGROUP_SIZE), ())), None),
        )
    return found


def declarations(code: Region, kernels: list[str]) -> dict[str, Declaration]:
    """Return these kernels' parameters, and the first line that each has code from."""
    module, source = SpirvModule(code.read()), _Source(code)
    found = {}
    for kernel in filter(source.entries.__contains__, kernels):
        functions = list(source.functions_of(kernel))
        typed = module.parameter_types(kernel)
        names = (source.parameter_names(one) for one in functions)
        known = next((n for n in names if any(n) and len(n) == len(typed)), [None] * len(typed))
        found[kernel] = Declaration(
            [Parameter(name, *one) for name, one in zip(known, typed, strict=True)],
            next(filter(None, map(source.locations.get, functions)), None),
        )
    return found


def _entry_name(operands: Region) -> str:
    return operands.string(spirv.ENTRY_POINT.size, "SPIR-V entry point name")


def _words(operands: Region, least: int) -> Sequence[int]:
    if len(operands) < least * _WORD:
        raise FormatError("a SPIR-V instruction lacks operands")
    return operands.view().cast("I")


class _Source:
    """The names and lines of a module's functions."""

    def __init__(self, code: Region) -> None:
        self.entries: dict[str, int] = {}
        self.locations: dict[int, Location] = {}
        self._names: dict[int, str] = {}
        self._debug = Places()
        self._parameters: dict[int, list[int]] = {}
        self._first_calls: dict[int, int] = {}
        self._function = 0
        self._before: Location | None = None  # a line that is stated just before a function
        for opcode, operands in spirv.instructions(code, _OF_SOURCE):
            self._read(opcode, operands)
        self._debug_names = self._debug.parameter_names()

    def functions_of(self, kernel: str) -> Iterator[int]:
        """Yield a kernel's function, and that which it wraps: one of the same name, if any."""
        yield (entry := self.entries[kernel])
        if self._names.get(called := self._first_calls.get(entry, 0)) == kernel:
            yield called

    def parameter_names(self, function: int) -> list[str | None]:
        """Return the name of each parameter of a function, or None."""
        described = self._debug_names.get(function, {})
        return [
            self._names.get(one) or described.get(number)
            for number, one in enumerate(self._parameters.get(function, ()), 1)
        ]

    def _read(self, opcode: int, operands: Region) -> None:
        if opcode == _FUNCTION_END:
            self._function, self._before = 0, None
            return
        words = _words(operands, 3 if opcode in (_LINE, _CONSTANT, _CALL) else 2)
        self._debug.add(opcode, words)
        if opcode in (_NAME, _STRING, _IMPORT):
            self._names[words[0]] = operands.string(_WORD, "SPIR-V string")
        elif opcode == spirv.OP_ENTRY_POINT:
            self.entries[_entry_name(operands)] = words[1]
        elif opcode == _FUNCTION:
            self._function = words[1]
            if self._before:
                self.locations[self._function] = self._before
        elif opcode == _PARAMETER:
            self._parameters.setdefault(self._function, []).append(words[1])
        elif opcode == _CALL:
            self._first_calls.setdefault(self._function, words[2])
        elif location := self._debug.stated_line(opcode, words):
            if self._function:
                self.locations.setdefault(self._function, location)
            else:
                self._before = location
