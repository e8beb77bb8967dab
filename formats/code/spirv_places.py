"""The places in the source that SPIR-V's debug information gives, with the calls that were inlined.

The instructions are those of OpenCL.DebugInfo.100. The NonSemantic.Shader.DebugInfo sets have the
same numbers, but name a constant wherever that one has a literal.
"""

from collections.abc import Iterable

from .spirv_functions import Words, text_of
from .usage import Location
from .uses import Frame

_OP_STRING, _OP_LINE, _OP_EXT_INST_IMPORT, OP_EXT_INST, _OP_CONSTANT = 7, 8, 11, 12, 43
_OP_LABEL, _OP_NO_LINE = 248, 317
_TEMPLATE, _FUNCTION, _BLOCK, _DISCRIMINATOR, _SCOPE, _NO_SCOPE = 14, 20, 21, 22, 23, 24
_INLINED_AT, _VARIABLE, _SOURCE, _DEFINITION, _LINE, _NO_LINE = 25, 26, 35, 101, 103, 104
# For each kind of scope, the operand that names its file, and the one that names what it is in.
_FILE = {_FUNCTION: 2, _BLOCK: 0, _DISCRIMINATOR: 0}
_PARENT = {_TEMPLATE: 0, _BLOCK: 3, _DISCRIMINATOR: 2}
_LINKAGE_NAME = 6
_VARIABLE_SCOPE, _VARIABLE_POSITION = 5, 7  # only a parameter has a position
_NO_NODE: tuple[int, Words] = (0, ())

Place = tuple[int, ...]  # the file, the line, the scope and the inlined call; 0 where there is none
NOWHERE: Place = (0, 0, 0, 0)


def _operand(words: Words, index: int) -> int:
    return words[index] if index < len(words) else 0


class Places:
    """The debug information of one module."""

    def __init__(self, declarations: Iterable[tuple[int, Words]] = ()) -> None:
        self.sets: set[int] = set()  # those of debug instructions, and others that do nothing
        self._strings: dict[int, str] = {}
        self._numbers: dict[int, int] = {}
        self._nodes: dict[int, tuple[int, Words]] = {}
        self._debug_sets: set[int] = set()
        self._names_numbers = self._inlines_at_columns = False
        for opcode, words in declarations:
            self.add(opcode, words)

    def add(self, opcode: int, words: Words) -> None:
        """Take note of an instruction, if later ones may refer to it."""
        if opcode == _OP_STRING and words:
            self._strings[words[0]] = text_of(words[1:])
        elif opcode == _OP_CONSTANT and len(words) > 2:
            self._numbers[words[1]] = words[2]
        elif opcode == _OP_EXT_INST_IMPORT and words:
            self._add_set(words[0], text_of(words[1:]))
        elif opcode == OP_EXT_INST and len(words) > 3 and words[2] in self._debug_sets:
            self._nodes[words[1]] = words[3], words[4:]

    def _add_set(self, number: int, name: str) -> None:
        if "DebugInfo" in name or name == "SPIRV.debug":
            self._debug_sets.add(number)
            self._names_numbers = name.startswith("NonSemantic.")
            self._inlines_at_columns = name.endswith(".200")
        if number in self._debug_sets or name.startswith("NonSemantic."):
            self.sets.add(number)

    def after(self, place: Place, opcode: int, words: Words) -> Place:
        """Return the place that holds once an instruction is read."""
        if opcode == _OP_LINE:
            return _operand(words, 0), _operand(words, 1), *place[2:]
        if opcode == _OP_NO_LINE:
            return 0, 0, *place[2:]
        if opcode == _OP_LABEL:
            return NOWHERE
        if opcode != OP_EXT_INST or _operand(words, 2) not in self._debug_sets:
            return place
        kind, first, second = (_operand(words, index) for index in (3, 4, 5))
        if kind in (_SCOPE, _NO_SCOPE):
            return *place[:2], first, second
        if kind in (_LINE, _NO_LINE):
            return first, self._number(second), *place[2:]
        return place

    def stated_line(self, opcode: int, words: Words) -> Location | None:
        """Return the line that an instruction states, if it does."""
        file, line, *_ = self.after(NOWHERE, opcode, words)
        return Location(path, line) if line and (path := self._path(file)) else None

    def parameter_names(self) -> dict[int, dict[int, str | None]]:
        """Return the names of each function's parameters, by their positions from 1."""
        nodes = self._nodes.values()
        variables = [w for kind, w in nodes if kind == _VARIABLE and len(w) > _VARIABLE_POSITION]
        # The specification makes a position the id of a constant; DPC++ writes the number itself.
        are_ids = all(words[_VARIABLE_POSITION] in self._numbers for words in variables)
        by_scope: dict[int, dict[int, str | None]] = {}
        for words in variables:
            stated = words[_VARIABLE_POSITION]
            names = by_scope.setdefault(words[_VARIABLE_SCOPE], {})
            names[self._numbers[stated] if are_ids else stated] = self._strings.get(words[0])
        definitions = (words for kind, words in nodes if kind == _DEFINITION and len(words) > 1)
        return {function: by_scope.get(scope, {}) for scope, function, *_ in definitions}

    def frames(self, name: str, place: Place) -> list[Frame]:
        """Return a place in the function of this name, then that in each function inlined there."""
        file, line, scope, call = place
        frames = [self._frame(scope, line, file)]
        seen = set()
        while call not in seen and (node := self._nodes.get(call, _NO_NODE))[0] == _INLINED_AT:
            seen.add(call)
            operands, at = node[1], 2 if self._inlines_at_columns else 1
            frames.append(self._frame(_operand(operands, at), self._number(_operand(operands, 0))))
            call = _operand(operands, at + 1)
        frames[-1] = frames[-1]._replace(function=name)
        return frames[::-1]

    def _frame(self, scope: int, line: int, file: int = 0) -> Frame:
        seen, name = set(), ""
        while scope not in seen:
            seen.add(scope)
            kind, operands = self._nodes.get(scope, _NO_NODE)
            file = file or (_operand(operands, _FILE[kind]) if kind in _FILE else 0)
            if kind == _FUNCTION:
                names = (self._strings.get(_operand(operands, n)) for n in (_LINKAGE_NAME, 0))
                name = next(filter(None, names), "")
            elif kind in _PARENT:
                scope = _operand(operands, _PARENT[kind])
        path = self._path(file)
        return Frame(name or "?", path, line) if path and line else Frame(name or "?")

    def _path(self, file: int) -> str | None:
        kind, operands = self._nodes.get(file, _NO_NODE)
        return self._strings.get(_operand(operands, 0) if kind == _SOURCE else file)

    def _number(self, operand: int) -> int:
        return self._numbers.get(operand, 0) if self._names_numbers else operand
