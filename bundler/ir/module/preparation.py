"""Edits that SPIR code needs before it meets another processor's maths library and memory."""

import re

from . import tokens
from .builtins import base_name
from .calls import Operand, calls_to, definition
from .entities import Function
from .generate import NEW
from .index import Module
from .tokens import NAME

KERNEL = "@offbin.kernel"

_C_NAME = re.compile(r"(?!_Z|__spirv_)[A-Za-z_]\w*")
_REMAINDER = re.compile(
    rf"^  (%{NAME}) = frem (?:(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) )*(.*)", re.M
)
_ADDRESS_CASTS = ("GenericCastToPtr_To", "GenericCastToPtrExplicit_To")
_GENERIC = "ptr addrspace(4)"


def hide_definitions(module: Module, kernel: str) -> None:
    """Give the kernel the name KERNEL, and move the other definitions out of C's name space.

    A module may define a name of the maths library: DPC++'s `erff` calls the built-in `erf`, which
    we define by a call of the library's `erff`. Under one name, the two would call each other.
    """
    names = {kernel: KERNEL}
    for entity in list(module.globals.values()):
        if entity.is_definition and _C_NAME.fullmatch(entity.name):
            names.setdefault(entity.key, tokens.key_of(f"offbin.own.{entity.name}"))
        if entity.key in names:
            module.put(entity.with_linkage("internal"))
    module.rename(names)


def call_for_remainders(module: Module) -> None:
    """Turn each `frem` into a call of `fmod`. NVPTX's own is wrong for large quotients."""
    declared: dict[str, str] = {}
    for user in list(module.functions()):
        lines = {}
        for match in _REMAINDER.finditer(user.text):
            first, second = tokens.items(match[2])[:2]
            kind = tokens.words(first)[0]
            key = declared.setdefault(kind, f"@llvm.fpbuiltin.frem.{len(declared)}")
            lines[match.start()] = [f"{match[1]} = call {kind} {key}({first}, {kind} {second})"]
        if lines:
            module.put(user.with_body_lines(lines))
    for kind, key in declared.items():
        module.put(Function.parse(f"declare {kind} {key}({kind}, {kind})", NEW))


def decide_address_casts(module: Module) -> None:
    """Answer each `address_space_cast` whose function shows where the pointer came from.

    The cast gives null for a pointer into another space. An address does not tell its space on
    the host, so the other casts stay, and are refused by name.
    """
    casts = {f.key for f in module.functions() if base_name(f.name).startswith(_ADDRESS_CASTS)}
    for user in list(module.functions()) if casts else ():
        if user.references.isdisjoint(casts):
            continue
        lines = {}
        for call in calls_to(user, casts):
            pointer = call.arguments[0]
            if call.result and (origin := _specific_type(user, pointer)):
                source = pointer if origin == call.return_type else None
                cast = f"addrspacecast {source} to {origin}"
                null = f"bitcast {call.return_type} null to {call.return_type}"
                lines[call.line] = [f"{call.result} = {cast if source else null}"]
        module.put(user.with_body_lines(lines))


def _specific_type(user: Function, pointer: Operand) -> str | None:
    """Return the type that a generic pointer had before it was made generic, if that shows."""
    seen = set()
    while pointer.type == _GENERIC and pointer.value not in seen:
        seen.add(pointer.value)
        opcode, operands = definition(user, pointer.value)
        if opcode in ("addrspacecast", "bitcast"):
            pointer = Operand.parse(operands[0].rpartition(" to ")[0])
        elif opcode == "getelementptr":
            pointer = Operand.parse(operands[1])
    return None if pointer.type == _GENERIC else pointer.type
