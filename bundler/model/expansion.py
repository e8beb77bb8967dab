"""How long a mangled name becomes once its back references are written out.

This follows the grammar of the Itanium C++ ABI (section 5.1) only to learn where each part that a
reference can name starts and ends. It builds no text, so its time is linear in the name's length.
"""

import re

_DIGITS = frozenset("0123456789")
_BUILT_IN_TYPES = frozenset("abcdefghijlmnostvwxyz")
_LENGTH = re.compile(r"[1-9]\d{0,5}")
_SUBSTITUTION = re.compile(r"S(?:([0-9A-Z]{0,4})_|[abdios](?!B))")
_PARAMETER = re.compile(r"T(?:L\d+_)?(\d{0,4})_")
_QUALIFIERS = re.compile("r?V?K?")
_NESTED_START = re.compile("N(?:H|r?V?K?[RO]?)")
_FUNCTION_START = re.compile("r?V?K?(?:Do)?(?:Dx)?FY?")
_EXTENDED_BUILT_IN = re.compile(r"D(?:[acdefhinsu]|F\d+_|F16b)")
_DERIVED_START = re.compile(r"[PROCG]|A\d*_|Dv[1-9]\d*_")
_SPECIAL_START = re.compile("T[ISTV]")
_ORDINAL = re.compile(r"\d*_")
_DISCRIMINATOR = re.compile(r"(?:_\d|__\d+_|\d+(?=\0))?")
_LITERAL_END = re.compile("n?[0-9a-f]*E")
# Built-in types and their literals, which are most arguments, and which no reference can name.
_PLAIN_ARGUMENTS = re.compile("(?:[a-jlmnostv-z]|L[a-jlmnostv-z]n?[0-9a-f]*E)+")
_FUNCTION_PARAMETER = re.compile(r"fpT|f(?:p|L\d+p)r?V?K?\d*_")
_UNARY = "ad az co de ng nt nx ps sz te tw"
_BINARY = """
    aa an aN aS cm ds dt dv dV eo eO eq ge gt ix le ls lS lt mi mI ml mL ne oo or oR pl pL pm pt
    rm rM rs rS ss
"""
# What follows each operator in an expression: expressions (e) and types (t).
_OPERANDS = {
    **dict.fromkeys(_UNARY.split(), "e"),
    **dict.fromkeys(_BINARY.split(), "ee"),
    **dict.fromkeys(("at", "st", "ti"), "t"),
    **dict.fromkeys(("cc", "dc", "rc", "sc"), "te"),
    "qu": "eee",
}
# A conversion operator is left out, as its type may refer forwards.
_FUNCTION_NAMES = frozenset([*_OPERANDS, "cl", "pp", "mm", "nw", "na", "dl", "da"])
_STRUCTORS = frozenset(("C1", "C2", "C3", "C4", "C5", "D0", "D1", "D2", "D4", "D5"))


def is_within(mangled: str, limit: int) -> bool:
    """Return whether the name, with its references written out, is known to fit in `limit`.

    The answer is False too for a malformed name, and for the rare forms that are not read here.
    """
    try:
        _Reader(mangled, limit).whole_name()
    except (_UnknownError, IndexError, RecursionError):
        return False
    return True


class _UnknownError(Exception):
    """The name is too long, or has a form that is not read here."""


class _Reader:
    """One pass over a name. Each method reads the production of the grammar that it is named for.

    `_at + _added` is the position in the name as it would be with all references written out.
    """

    def __init__(self, text: str, limit: int) -> None:
        self._text, self._at = text + "\0\0", len("_Z")
        self._added, self._room = 0, limit - len(text)
        self._parts: list[int] = []  # the length of what each substitution stands for
        self._arguments: dict[int, int] = {}  # the longest template argument at each position
        self._longest_pack = 1

    def whole_name(self) -> None:
        """Read the name up to its end, or to a suffix such as `.cold`."""
        self._encoding()
        if self._text[self._at] not in "\0.":
            raise _UnknownError

    def _add(self, length: int) -> None:
        self._added += length
        if self._added > self._room:
            raise _UnknownError

    def _remember(self, start: int) -> None:
        self._parts.append(self._at + self._added - start)

    def _take(self, word: str) -> bool:
        found = self._text.startswith(word, self._at)
        if found:
            self._at += len(word)
        return found

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self._text, self._at)
        if match:
            self._at = match.end()
        return match

    def _expect(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self._text, self._at)
        if not match:
            raise _UnknownError
        self._at = match.end()
        return match

    def _end(self, mark: str = "E") -> None:
        if not self._take(mark):
            raise _UnknownError

    def _encoding(self) -> None:
        if self._match(_SPECIAL_START):
            self._type()
            return
        self._name(binds=True)
        while self._text[self._at] not in "\0E.":
            self._type()

    def _name(self, binds: bool = False) -> None:
        """With `binds`, template parameters may refer to the name's template arguments."""
        start, first = self._at + self._added, self._text[self._at]
        if first == "N":
            self._nested_name(binds)
        elif first == "Z":
            self._at += 1
            self._encoding()
            self._end()
            self._name(binds)
            self._match(_DISCRIMINATOR)
        elif first == "S" and not self._take("St"):
            self._substitution()
            self._template_arguments(binds)
        else:
            self._unqualified_name(start)
            if self._text[self._at] == "I":
                self._remember(start)
                self._template_arguments(binds)

    def _nested_name(self, binds: bool) -> None:
        start, text = self._at + self._added, self._text
        self._expect(_NESTED_START)
        while (first := text[self._at]) != "E":
            if first == "S":
                if not self._take("St"):
                    self._substitution()
                continue
            if first == "I":
                self._template_arguments(binds)
            elif first == "T":
                self._template_parameter()
            else:
                self._unqualified_name(start)
            self._remember(start)
            if text[self._at] == "M":
                self._at += 1
        self._at += 1
        self._parts.pop()  # the whole name counts only if it is a type

    def _unqualified_name(self, scope_start: int) -> None:
        text = self._text
        if text[self._at] == "L":
            self._at += 1
        if text[self._at] in _DIGITS:
            self._source_name()
        elif self._take("Ut"):
            self._expect(_ORDINAL)
        elif self._take("Ul"):
            while not self._take("E"):
                self._type()
            self._expect(_ORDINAL)
        elif (code := text[self._at : self._at + 2]) in _STRUCTORS:
            self._add(self._at + self._added - scope_start)  # it repeats its class's name
            self._at += 2
        elif code in _FUNCTION_NAMES:
            self._at += 2
        else:
            raise _UnknownError
        while text[self._at] == "B":
            self._at += 1
            self._source_name()

    def _source_name(self) -> None:
        length = int(self._expect(_LENGTH)[0])
        self._at += length

    def _substitution(self) -> None:
        number = self._expect(_SUBSTITUTION)[1]
        if number is not None:
            self._add(self._parts[int(number, 36) + 1 if number else 0])

    def _template_parameter(self) -> None:
        number = self._expect(_PARAMETER)[1]
        self._add(self._arguments.get(int(number) + 1 if number else 0, 0))

    def _template_arguments(self, binds: bool = False) -> None:
        """Read a list of template arguments, if one starts here."""
        if self._text[self._at] != "I":
            return
        self._at += 1
        position = 0
        while self._text[self._at] != "E":
            if not binds and self._match(_PLAIN_ARGUMENTS):
                continue
            start = self._at + self._added
            self._template_argument()
            if binds:
                length = self._at + self._added - start
                self._arguments[position] = max(length, self._arguments.get(position, 0))
            position += 1
        self._at += 1

    def _template_argument(self) -> None:
        first = self._text[self._at]
        if first == "L":
            self._expression()
        elif first == "X":
            self._at += 1
            self._expression()
            self._end()
        elif first == "J":
            self._at += 1
            count = 0
            while not self._take("E"):
                self._template_argument()
                count += 1
            self._longest_pack = max(self._longest_pack, count)
        elif first == "T" and (self._take("Tn") or self._take("TpTn")):
            self._type()  # the parameter's type stands before its argument
            self._template_argument()
        else:
            self._type()

    def _type(self) -> None:
        first = self._text[self._at]
        if first in _BUILT_IN_TYPES:
            self._at += 1
            return
        start = self._at + self._added
        if first == "S" and self._text[self._at + 1] != "t":
            self._substitution()
            if self._text[self._at] != "I":
                return
            self._template_arguments()
        elif first in "NZS" or first in _DIGITS:
            self._name()
        elif first == "T":
            self._template_parameter()
            if self._text[self._at] == "I":
                self._remember(start)
                self._template_arguments()
        elif self._match(_DERIVED_START):
            self._type()
        elif self._match(_EXTENDED_BUILT_IN):
            return
        else:
            self._compound_type(first)
        self._remember(start)

    def _compound_type(self, first: str) -> None:
        if self._match(_FUNCTION_START):
            while not (self._take("E") or self._take("RE") or self._take("OE")):
                self._type()
        elif first in "rVKU":
            while self._take("U"):
                self._source_name()
                self._template_arguments()
            self._match(_QUALIFIERS)
            self._type()
        elif self._take("Dp"):
            start = self._at + self._added
            self._type()
            self._repeat_for_pack(start)
        elif self._take("Dt") or self._take("DT"):
            self._expression()
            self._end()
        elif self._take("A"):
            self._expression()
            self._end("_")
            self._type()
        elif self._take("M"):
            self._type()
            self._type()
        else:
            self._end("u")
            self._source_name()

    def _repeat_for_pack(self, start: int) -> None:
        self._add((self._at + self._added - start) * (self._longest_pack - 1))

    def _expression(self) -> None:
        start, first = self._at + self._added, self._text[self._at]
        if first == "L":
            if self._take("L_Z"):
                self._encoding()
            elif self._take("LZ"):  # an encoding or a local type, depending on where it stands
                raise _UnknownError
            else:
                self._at += 1
                self._type()
            self._expect(_LITERAL_END)
        elif first == "T":
            self._template_parameter()
        elif first in _DIGITS:
            self._simple_name()
        elif self._take("sr"):
            self._unresolved_name()
        elif self._take("sp") or self._take("sZ"):
            self._expression()
            self._repeat_for_pack(start)
        elif self._take("cv"):
            self._type()
            if self._take("_"):
                self._expressions()
            else:
                self._expression()
        elif self._take("tl"):
            self._type()
            self._expressions()
        elif self._take("cl") or self._take("il"):
            self._expressions()
        elif operands := _OPERANDS.get(self._text[self._at : self._at + 2]):
            self._at += 2
            for kind in operands:
                (self._type if kind == "t" else self._expression)()
        else:
            self._expect(_FUNCTION_PARAMETER)

    def _expressions(self) -> None:
        while not self._take("E"):
            self._expression()

    def _simple_name(self) -> None:
        self._source_name()
        self._template_arguments()

    def _unresolved_name(self) -> None:
        has_levels = self._take("N") or self._text[self._at] in _DIGITS
        start, first = self._at + self._added, self._text[self._at]
        if first == "S":
            self._substitution()
        elif first == "T":
            self._template_parameter()
            self._remember(start)
        elif first == "D":
            self._type()
        self._template_arguments()
        while has_levels and not self._take("E"):
            self._simple_name()
        self._simple_name()
