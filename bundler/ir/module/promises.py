"""What the optimizer infers from a function's body, and then relies on in its callers."""

import re
from typing import NamedTuple

from .calls import Operand
from .entities import Function
from .index import Module
from .tokens import STRING

_ACCESSES = {"none": "", "read": "r", "write": "w", "readwrite": "rw"}
_POINTER_ACCESSES = {"readnone": "", "readonly": "r", "writeonly": "w"}
_MEMORY = re.compile(r" memory\(([^()]*)\)")
_RESULT_FACTS = re.compile(r" range\([^()]*\)| nonnull")
_CONSTANT_RESULT = re.compile(r"^  ret (?!void)[^%\n]*$|^  ret [{\[%]", re.MULTILINE)


class Pointer(NamedTuple):
    """What a function may do through one parameter. `access` has the letters r and w."""

    access: str
    facts: frozenset[str]


def flags(module: Module, function: Function) -> list[str]:
    """Return the function's attributes that are single words, such as `noinline`."""
    return _group(module, function).split()


def _group(module: Module, function: Function) -> str:
    return re.sub(STRING, "", module.groups.get(function.marks.get("#", ""), ""))


def is_optimized(function: Function) -> bool:
    """Return whether the optimizer has seen a function. Only it writes `local_unnamed_addr`."""
    return " local_unnamed_addr" in function.head


def _memory(module: Module, function: Function) -> tuple[str, str]:
    """Return how a function may access its arguments' memory, and all other memory."""
    stated = _MEMORY.search(_group(module, function))
    items = (item.rpartition(": ") for item in (stated[1] if stated else "readwrite").split(", "))
    places = {place: _ACCESSES[access] for place, _, access in items}
    other = places.get("", "")
    return places.get("argmem", other), other


def _pointer(parameter: str, access: str) -> Pointer:
    words = Operand.parse(parameter).attributes
    own = next((_POINTER_ACCESSES[word] for word in words if word in _POINTER_ACCESSES), "rw")
    facts = (word for word in words if word.startswith(("captures(", "initializes(", "returned")))
    return Pointer("".join(letter for letter in own if letter in access), frozenset(facts))


def returns_constant(function: Function) -> bool:
    """Return whether a result may be known to callers. An aggregate may be known in part."""
    return bool(_CONSTANT_RESULT.search(function.text))


def broken(old: tuple[Module, Function], new: tuple[Module, Function]) -> str | None:
    """Return what the attributes promise of `old` but not of `new`, as words that follow "it"."""
    (arguments, other), (new_arguments, new_other) = _memory(*old), _memory(*new)
    results = [set(_RESULT_FACTS.findall(f.head.partition(f.key)[0])) for _, f in (old, new)]
    if results[0] - results[1]:
        return "returns only some values"
    for index, (ours, theirs) in enumerate(zip(old[1].parameters, new[1].parameters, strict=True)):
        before, after = _pointer(ours, arguments), _pointer(theirs, new_arguments)
        if ours.startswith("ptr") and (more := set(after.access) - set(before.access)):
            return f"does not {_verb(more)} through argument {index}"
        if lost := sorted(before.facts - after.facts):
            kinds = {"c": "does not keep", "i": "always overwrites", "r": "returns"}
            return f"{kinds[lost[0][0]]} argument {index}"
    if more := set(new_other) - set(other):
        return f"does not {_verb(more)} other memory"
    lost = sorted({"nosync", "noreturn"} & {*flags(*old)} - {*flags(*new)})
    return (
        {"nosync": "does not synchronize", "noreturn": "never returns"}[lost[0]] if lost else None
    )


def _verb(letters: set[str]) -> str:
    return "write" if "w" in letters else "read"


def allow_inlining_of_opaque(module: Module) -> None:
    """Take `noinline` from the functions that have `nobuiltin`, except those left unoptimized."""
    for key, text in module.groups.items():
        if " nobuiltin " in text and " optnone " not in text:
            module.groups[key] = text.replace(" noinline ", " ", 1)
