"""x86-64, as the System V AMD64 psABI defines it.

Linked code is searched for the bytes of the instructions that name an address, and is not decoded.
So no instruction of these forms is missed, but a hit may be a part of another instruction.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..structs import EM_X86_64, XWORD
from .machine import Machine

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .editing import EditRules, LinkedCode, Mentions, Search

# R_X86_64_*
_64, _PC32, _PLT32, _GLOB_DAT, _RELATIVE, _GOTPCREL, _32, _32S = 1, 2, 4, 6, 8, 9, 10, 11
_DTPMOD64, _DTPOFF64, _TPOFF64, _GOTOFF64, _GOT64, _TLSDESC = 16, 17, 18, 25, 27, 36
_GOTPCRELX, _REX_GOTPCRELX = 41, 42

_OPERAND = 4  # the size of a distance. It ends its instruction, and counts from the next one.
# A ModRM byte that says "relative to the next instruction", and the distance. The opcode before it
# is that of lea, or of a load: mov, movzx, movsx, movups, movaps, movq or movdqu.
_RIP_RELATIVE = b"\x8d\x8a\x8b\xb6\xb7\x63\x10\x28\x7e\x6f", bytes(range(0x05, 0x40, 8))
_LEA, _WIDE_PREFIXES = 0x8D, (0x48, 0x4C)
_VECTOR_LOADS = (0x10, 0x28, 0x6F)
_MOVABS = b"\x48\x49", bytes(range(0xB8, 0xC0))  # one of two prefixes, and the opcode
_FARTHEST = 1 << 40  # the distances that count
_MOV_IMMEDIATE = rb"[\xb8-\xbf](?=(....))"
# movzx or movsx of a byte at a fixed address plus a register, with or without an index byte.
_INDEXED_BYTE = rb"\x0f[\xb6\xbe](?:[\x84\x8c\x94\x9c\xa4\xac\xb4\xbc].|[\x80-\xbf])(?=(....))"
# mov of a number into a register, to the stack or to a variable; and of a pointer out of an array.
_STORED_IMMEDIATE = rb"\xc7(?:[\xc0-\xc7]|\x04\x24|\x44\x24.|\x45.|\x05....)(?=(....))"
_INDEXED_POINTER = (
    rb"\x8b(?<=[\x48-\x4f]\x8b)(?:[\x04\x0c\x14\x1c\x24\x2c\x34\x3c].|[\x80-\xbf])(?=(....))"
)
_LONGEST = 10  # the size of movabs
_NEAR = 128  # code of the large model takes its own address, and adds the distance to the GOT


def _edit_rules() -> EditRules:
    from .editing import EditRules

    return EditRules(
        page_size=4096,
        absolute=_64,
        relative=_RELATIVE,
        got_slot=_GLOB_DAT,
        immediate={_32, _32S, _GOTOFF64, _GOT64},
        from_code=dict.fromkeys((_PC32, _PLT32, _GOTPCREL, _GOTPCRELX, _REX_GOTPCRELX), _OPERAND),
        thread_local={_DTPMOD64, _DTPOFF64, _TPOFF64, _TLSDESC},
        search=_search,
    )


MACHINE = Machine(
    name="x86_64",
    title="x86-64",
    aliases=("amd64",),
    triple="x86_64-unknown-linux-gnu",
    e_machine=EM_X86_64,
    absolute=_64,
    relative=_RELATIVE,
    # endbr64; lea rdi, [rip + argument]; jmp function
    tail_call=bytes.fromhex("f30f1efa 488d3d00000000 e900000000"),
    argument_fixups=((7, _PC32, -_OPERAND),),
    function_fixup=(12, _PLT32, -_OPERAND),
    branch_protection=(0xC0000002, 3),  # GNU_PROPERTY_X86_FEATURE_1_AND: IBT, SHSTK
    edit_rules=_edit_rules,
)


def _search(code: LinkedCode) -> Search:
    from .editing import Mentions, Search

    found = Mentions({}, {}, {}, {}, {})
    for address, window in code.windows(_LONGEST):
        _note_relative(address, window, code.data, found)
        if code.is_fixed:
            _note_fixed(address, window, code.data, found)
    if code.is_fixed or _finds_the_got(code, found.taken):
        origins = code.got_bases | {0} if code.is_fixed else code.got_bases
        for address, window in code.windows(_LONGEST):
            for at in _after_pairs(window, *_MOVABS, operand=XWORD.size):
                distance = int.from_bytes(window[at : at + XWORD.size], "little", signed=True)
                if -_FARTHEST <= distance < _FARTHEST:
                    found.formed.update((base + distance, address + at - 1) for base in origins)
    return Search(found)


def _after_pairs(window: bytes, firsts: bytes, seconds: bytes, operand: int) -> Iterator[int]:
    """Yield the place after each byte of `firsts` and one of `seconds`, where `operand` bytes fit.

    The sets are disjoint. With one letter for each, the search is for a fixed string, which is
    faster than one for sets of bytes.
    """
    letters = bytes.maketrans(
        firsts + seconds + b"\1\2", b"\2" * len(firsts) + b"\1" * len(seconds) + b"\0\0"
    )
    pairs = re.compile(b"\2\1").finditer(window.translate(letters), 0, len(window) - operand)
    return map(re.Match.end, pairs)


def _finds_the_got(code: LinkedCode, taken: dict[int, int]) -> bool:
    """Tell whether the code takes the GOT's address, as it must before it can count from there."""
    if not code.got_bases.isdisjoint(taken):
        return True
    for address, data in code.sections:
        for target, instruction in taken.items():
            if 0 <= instruction - target < _NEAR and 0 <= (offset := target - address) < len(data):
                start = max(offset - _NEAR, 0)
                near = data.slice(start, min(3 * _NEAR, len(data) - start), "code").read()
                if any(XWORD.pack((base - target) % (1 << 64)) in near for base in code.got_bases):
                    return True
    return False


def _note_relative(address: int, window: bytes, data: range, found: Mentions) -> None:
    for at in _after_pairs(window, *_RIP_RELATIVE, operand=_OPERAND):
        distance = int.from_bytes(window[at : at + _OPERAND], "little", signed=True)
        target = address + at + _OPERAND + distance
        if window[at - 2] == _LEA and window[at - 3] in _WIDE_PREFIXES:
            if found.taken.setdefault(target, instruction := address + at - 2) != instruction:
                found.takers[instruction] = target
        elif target in data:
            found.read[target] = address + at - 2
            if window[at - 2] in _VECTOR_LOADS:  # it covers two pointers
                found.read[target + 8] = address + at - 2


def _note_fixed(address: int, window: bytes, data: range, found: Mentions) -> None:
    for pattern in (_MOV_IMMEDIATE, _STORED_IMMEDIATE, _INDEXED_BYTE, _INDEXED_POINTER):
        for match in re.finditer(pattern, window, re.DOTALL):
            if (value := int.from_bytes(match[1], "little")) in data:
                found.formed[value] = instruction = address + match.start()
                found.takers[instruction] = value
    for first in range(_OPERAND):
        view = memoryview(window)[first:]
        values = view[: len(view) - len(view) % _OPERAND].cast("I")
        start = address + first
        places = range(start, start + len(view), _OPERAND)
        found.numbers.update(pair for pair in zip(values, places, strict=False) if pair[0] in data)
