"""Conditions on a device, as text and as 32-bit words in prefix order (design/DeviceIf.md).

`Condition` is the union of the five classes here. `str` of one gives the text that
`parse_condition` reads.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..base.errors import FormatError, UnsupportedError, suggestion
from . import architectures, aspects

CALLER = "call_if_on_device_conditionally"  # in the name of what a conditional call calls
# The name of a function that `offbin cc` gives an add-on is the prefix, and a hexadecimal tag.
ACTION_PREFIX, TAG_DIGITS = "__offbin_action_", 16
ASPECT, ARCHITECTURE, NOT, AND, OR = -1, -2, -3, -4, -5
# offbin's addition, followed by the high and the low word. It is written only for the five
# architectures whose low words collide, where the design's form would match the wrong devices.
WIDE_ARCHITECTURE = -6
_OPERAND_WORDS = {ASPECT: 1, ARCHITECTURE: 1, WIDE_ARCHITECTURE: 2, NOT: 0, AND: 0, OR: 0}
_MASK = 0xFFFFFFFF

MAX_WORDS = 16384
MAX_DEPTH = 100


class _Node:
    def __str__(self) -> str:
        return _text(self, parent=None)


@dataclass(frozen=True)
class Has(_Node):
    """The condition that a device has an aspect.

    Attributes:
        aspect: the aspect's name, such as `fp64`; `aspect_<number>` if the name is not known.
    """

    aspect: str


@dataclass(frozen=True)
class ArchIs(_Node):
    """The condition that a device has a given architecture.

    Attributes:
        name: the architecture's full name, such as `intel_gpu_pvc`. A condition read from a file
            stores a number. If that stands for several architectures, their names are joined by
            "/", and if for none, this is the number in hexadecimal.
    """

    name: str

    @property
    def names(self) -> list[str]:
        """The architectures that satisfy the condition."""
        return self.name.split("/")


@dataclass(frozen=True)
class Not(_Node):
    """The condition that another condition does not hold.

    Attributes:
        term: the condition that is negated.
    """

    term: "Condition"


@dataclass(frozen=True)
class And(_Node):
    """The condition that all of several conditions hold.

    Attributes:
        terms: the conditions, in the order in which they were written.
    """

    terms: tuple["Condition", ...]


@dataclass(frozen=True)
class Or(_Node):
    """The condition that at least one of several conditions holds.

    Attributes:
        terms: the conditions, in the order in which they were written.
    """

    terms: tuple["Condition", ...]


Condition = Has | ArchIs | Not | And | Or
"""A test on a device, which is a `Has`, `ArchIs`, `Not`, `And` or `Or`.

`str()` of a condition gives the text that `parse_condition()` reads.
"""


def join(kind: type[And] | type[Or], terms: Iterable[Condition]) -> Condition:
    """Return the `And` or the `Or` of the terms, flat: `a and (b and c)` gets three terms."""
    flat: list[Condition] = []
    for term in terms:
        flat += term.terms if isinstance(term, And | Or) and type(term) is kind else [term]
    return flat[0] if len(flat) == 1 else kind(tuple(flat))


def leaves(condition: Condition) -> Iterator[Has | ArchIs]:
    """Yield each test of an aspect or an architecture, from left to right."""
    if isinstance(condition, Has | ArchIs):
        yield condition
    else:
        for term in (condition.term,) if isinstance(condition, Not) else condition.terms:
            yield from leaves(term)


def _text(node: _Node, parent: _Node | None) -> str:
    if isinstance(node, Has):
        return node.aspect
    if isinstance(node, ArchIs):
        return node.name
    if isinstance(node, Not):
        return "not " + _text(node.term, node)
    assert isinstance(node, And | Or)
    text = (" and " if isinstance(node, And) else " or ").join(_text(t, node) for t in node.terms)
    return text if parent is None else f"({text})"


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise UnsupportedError(f"the condition is nested more than {MAX_DEPTH} levels deep")


def _check_length(length: int) -> None:
    if length > MAX_WORDS:
        raise UnsupportedError(f"the condition is longer than {MAX_WORDS} words")


def _signed(value: int) -> int:
    return ((value & _MASK) ^ 1 << 31) - (1 << 31)


def _operations(words: Sequence[int]) -> Iterator[tuple[int, Sequence[int]]]:
    """Yield each operator with its operand words.

    Operands may be negative too, so only a word's position tells which it is.
    """
    _check_length(len(words))
    position, missing = 0, 1
    while missing and position < len(words):
        operator = words[position]
        if operator not in _OPERAND_WORDS:
            raise FormatError(f"malformed condition: word {position} is {operator}, no operator")
        end = position + 1 + _OPERAND_WORDS[operator]
        if end > len(words):
            break
        yield operator, words[position + 1 : end]
        missing += {NOT: 0, AND: 1, OR: 1}.get(operator, -1)
        position = end
    if missing:
        raise FormatError(f"malformed condition: it ends early, after {len(words)} words")
    if position < len(words):
        raise FormatError(f"malformed condition: {len(words) - position} words are left over")


def from_words(words: Sequence[int], abi: int | None) -> Condition:
    """Return the condition that signed words stand for, with the aspect numbers of `abi`."""
    stack: list[tuple[Condition, int]] = []  # each with its depth
    for operator, operands in reversed(list(_operations(words))):
        if operator == NOT:
            term, depth = stack.pop()
            stack.append((Not(term), depth + 1))
        elif operator in (AND, OR):
            kind, pair = And if operator == AND else Or, (stack.pop(), stack.pop())
            # A term of the same kind is flattened into this one, and so adds no level.
            depth = max(depth if type(term) is kind else depth + 1 for term, depth in pair)
            stack.append((join(kind, [term for term, _ in pair]), depth))
        else:
            stack.append((leaf(operator, operands, abi), 0))
        _check_depth(stack[-1][1])
    return stack[0][0]


def leaf(operator: int, operands: Sequence[int], abi: int | None) -> Has | ArchIs:
    """Return the test that an aspect's or an architecture's operator and operands stand for."""
    low = operands[-1] & _MASK
    if operator == ASPECT:
        return Has(aspects.name_of(low, abi))
    names = architectures.with_low_word(low)
    if operator == ARCHITECTURE:
        return ArchIs("/".join(names) or f"{low:#010x}")
    value = (operands[0] & _MASK) << 32 | low
    return ArchIs(next((n for n in names if architectures.VALUES[n] == value), f"{value:#018x}"))


def to_words(condition: Condition, abi: int) -> list[int]:
    """Return the signed words of a condition, with the aspect numbers of `abi`."""
    if isinstance(condition, Has):
        return [ASPECT, _signed(aspects.number_of(condition.aspect, abi))]
    if isinstance(condition, ArchIs):
        first = condition.names[0]
        value = int(first, 16) if first.startswith("0x") else architectures.VALUES[first]
        if leaf(ARCHITECTURE, [value], abi) == condition:
            return [ARCHITECTURE, _signed(value)]
        return [WIDE_ARCHITECTURE, _signed(value >> 32), _signed(value)]
    if isinstance(condition, Not):
        return [NOT, *to_words(condition.term, abi)]
    operator = AND if isinstance(condition, And) else OR
    *leading, last = (to_words(term, abi) for term in condition.terms)
    return [word for term in leading for word in (operator, *term)] + last


def renumber(words: Sequence[int], old_abi: int, new_abi: int) -> list[int]:
    """Return the words of a condition with the aspect numbers of another ABI."""
    result = []
    for operator, operands in _operations(words):
        if operator == ASPECT:
            operands = [aspects.renumber(operands[0], old_abi, new_abi)]
        result += [operator, *operands]
    return result


def parse_condition(text: str) -> Condition:
    """Parse a condition on a device, such as `fp64 and not (cpu or intel_gpu_pvc)`.

    Args:
        text: names of aspects and architectures, joined by `not`, `and`, `or` and parentheses.
            `not` binds most tightly, and `or` least. Short names such as `pvc` are accepted.

    Returns:
        The condition as a tree, which `Device.satisfies()` evaluates.

    Raises:
        FormatError: the text is malformed, or a name is unknown.
        UnsupportedError: the condition is too long, or nested too deeply.
    """
    tokens = re.findall(r"[\w/]+|\S", text)[::-1]
    _check_length(len(tokens) * 3)
    try:
        condition = _parse_list(tokens, Or, 0)
        if tokens:
            raise FormatError(f"expected `and` or `or`, found {tokens[-1]!r}")
    except FormatError as error:
        raise error.at(f"malformed condition {text[:80]!r}") from None
    return condition


def _parse_list(tokens: list[str], kind: type[And] | type[Or], depth: int) -> Condition:
    terms = []
    while True:
        terms.append(_parse_list(tokens, And, depth) if kind is Or else _parse_term(tokens, depth))
        if tokens[-1:] != [kind.__name__.lower()]:
            return join(kind, terms)
        tokens.pop()


def _parse_term(tokens: list[str], depth: int) -> Condition:
    _check_depth(depth)
    if not tokens:
        raise FormatError("it ends where a name should follow")
    token = tokens.pop()
    if token == "not":
        return Not(_parse_term(tokens, depth + 1))
    if token != "(":
        return _parse_name(token)
    condition = _parse_list(tokens, Or, depth + 1)
    if tokens[-1:] != [")"]:
        raise FormatError("a closing parenthesis is missing")
    tokens.pop()
    return condition


def _parse_name(name: str) -> Has | ArchIs:
    if aspects.is_aspect(name):
        return Has(name)
    if full := architectures.canonical(name):
        return ArchIs(full)
    if re.fullmatch("0x[0-9a-f]{8}", name):
        return leaf(ARCHITECTURE, [int(name, 16)], None)
    if re.fullmatch("0x[0-9a-f]{16}", name):
        return leaf(WIDE_ARCHITECTURE, divmod(int(name, 16), 1 << 32), None)
    shared = architectures.VALUES.get(name.partition("/")[0])
    if shared is not None and leaf(ARCHITECTURE, [shared], None) == ArchIs(name):
        return ArchIs(name)
    known = [*aspects.KNOWN, *architectures.VALUES]
    raise FormatError(f"{name!r} is no aspect or architecture{suggestion(name, known)}")
