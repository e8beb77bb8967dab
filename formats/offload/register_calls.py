"""The calls by which host code registers CUDA and HIP kernels, found without symbols.

Both `__cudaRegisterFunction` and `__hipRegisterFunction` take a kernel's name as their third and
fourth arguments, and -1 as their fifth. So each instruction that sets a fifth argument to -1 is a
lead, and the plain moves around it are followed up to the call. Any other instruction ends the
attempt: a call can be missed, but none is made up.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from ..base.memory import Mapping

Registers = dict[int, int | None]  # the address that each holds, by its number
Targets = dict[int, int]  # in an object, symbol plus addend of each relocation, by its address
_REACH = 128  # how far the moves for one call lie from its lead, in bytes


class Convention(NamedTuple):
    """How one platform passes the arguments.

    Attributes:
        leads: the instructions that set the fifth argument to -1.
        names: the registers of the third and fourth arguments.
        follow: returns the registers at the call, given the code around a lead, the lead's place
            in that, the code's address, and its `Targets`.
    """

    leads: tuple[bytes, ...]
    names: tuple[int, int]
    follow: Callable[[bytes, int, int, Targets], Registers]


def name_arguments(
    code: Mapping, convention: Convention, read_targets: Callable[[], Targets] = dict
) -> Iterator[tuple[int, int]]:
    """Yield the addresses that each such call passes as its third and fourth arguments."""
    address, data = code
    targets = cache(read_targets)  # most sections of an object have no lead
    for lead in convention.leads:
        for at in data.places(lead):
            start = max(at - _REACH, 0)
            around = data.slice(start, min(at + _REACH, len(data)) - start, "code").read()
            registers = convention.follow(around, at - start, address + start, targets())
            third, fourth = map(registers.get, convention.names)
            if third and fourth:
                yield third, fourth
    data.release()


# x86-64, by Intel's manual, volume 2. An operand in memory is on the stack or relative to RIP.
_STACK = rb"[\x04\x0c\x14\x1c\x24\x2c\x34\x3c]\x24|[\x44\x4c\x54\x5c\x64\x6c\x74\x7c]\x24."
_RELATIVE = rb"[\x05\x0d\x15\x1d\x25\x2d\x35\x3d].{4}"
_FRAME = rb"[\x45\x4d\x55\x5d\x65\x6d\x75\x7d]."
_X86_FORMS = {
    "address": rb"[\x48\x4c]\x8d" + _RELATIVE,
    "number": rb"\x41?[\xb8-\xbf].{4}",
    "copy": rb"[\x41\x44\x45\x48\x49\x4c\x4d]?[\x89\x8b][\xc0-\xff]",
    "load": rb"[\x48\x4c]\x8b(?:%b|%b|%b|[\x00-\x03\x38-\x3b])" % (_RELATIVE, _STACK, _FRAME),
    "clear": rb"\x45?[\x31\x33][\xc0\xc9\xd2\xdb\xe4\xed\xf6\xff]",
    # Pushes, stores, changes to RSP, work on vector registers, and `or r8d, -1`.
    "other": (
        rb"\x6a.|\x41?[\x50-\x57]|\x48\x83[\xc4\xec].|\x41\x83\xc8\xff"
        rb"|\x48?\xc7(?:%(stack)b).{4}|[\x44\x48\x4c]?\x89(?:%(stack)b|%(far)b|%(frame)b)"
        rb"|(?:\x66?\x0f|\xc5[\xf8\xf9\xfc])(?:[\x57\xef]\xc0|[\x11\x29](?:%(stack)b))|\xc5\xf8\x77"
    )
    % {b"stack": _STACK, b"far": _RELATIVE, b"frame": _FRAME},
}
_X86_CALL, _X86_CALL_SIZE = b"\xe8", 5
_X86_MOVES = b"(?s)(?:%b)*+" % b"|".join(_X86_FORMS.values())
_X86_BEFORE = re.compile(_X86_MOVES + rb"\Z")
_X86_AFTER = re.compile(_X86_MOVES + rb"(?=\x67?\xe8|\x41?\xff[\x15\xd0-\xd7])")
_X86_MOVE = re.compile(
    b"(?s)" + b"|".join(b"(?P<%b>%b)" % (name.encode(), form) for name, form in _X86_FORMS.items())
)


def _follow_x86(
    names: tuple[int, int], code: bytes, lead: int, address: int, targets: Targets
) -> Registers:
    if not (after := _X86_AFTER.match(code, lead)):
        return {}
    # Most often the moves start right after the last call, which spares a search byte by byte.
    for first in (code.rfind(_X86_CALL, 0, max(lead - 4, 0)) + _X86_CALL_SIZE, 0):
        before = _X86_BEFORE.search(code, first, lead)
        moves = _X86_MOVE.finditer(code, before.start() if before else lead, after.end())
        registers = _moved(moves, address, targets)
        if all(map(registers.get, names)):
            break
    return registers


def _moved(moves: Iterator[re.Match[bytes]], address: int, targets: Targets) -> Registers:
    registers: Registers = {}
    for move in moves:
        if (form := move.lastgroup) == "other":
            continue
        raw, end = move[0], address + move.end()
        target = targets.get(end - 4)
        if form == "number":
            number = raw[-5] & 7 | (len(raw) - 5) << 3
            registers[number] = target or int.from_bytes(raw[-4:], "little")
        elif form == "clear":
            registers[raw[-1] & 7 | (len(raw) - 2) << 3] = None
        else:
            prefix, opcode, operands = raw.rjust(3, b"\0")[:3]
            reg, other = operands >> 3 & 7 | (prefix & 4) << 1, operands & 7 | (prefix & 1) << 3
            if form == "address":
                distance = int.from_bytes(raw[-4:], "little", signed=True)
                registers[reg] = end + distance if target is None else target + 4
            elif form == "load":
                registers[reg] = None
            else:
                to, source = (other, reg) if opcode == 0x89 else (reg, other)
                registers[to] = registers.get(source)
    return registers


def _follow_aarch64(code: bytes, lead: int, address: int, targets: Targets) -> Registers:
    """Follow ADRP, ADR, ADD and MOV, by Arm's manual. Any other instruction spoils its target."""
    registers: Registers = {}
    if (address + lead) % 4:
        return registers
    for at in range(lead % 4, len(code) - 3, 4):
        word = int.from_bytes(code[at : at + 4], "little")
        to, source = word & 31, word >> 5 & 31
        if word >> 26 & 7 == 0b101 and word != _AARCH64_NOP:  # a branch of any kind
            if at > lead:
                return registers if word >> 26 == 0b100101 else {}  # BL
            registers = {}
        elif target := targets.get(address + at):  # only the ADD after an ADRP completes it
            registers[to] = target if word >> 22 == _AARCH64_ADD else None
        elif word >> 24 & 31 == 0b10000:  # ADR, or with the top bit ADRP
            distance = (word >> 3 & 0x1FFFFC | word >> 29 & 3) - (word >> 2 & 0x200000)
            shift = 12 * (word >> 31)
            registers[to] = ((address + at >> shift) + distance) << shift
        elif word >> 22 == _AARCH64_ADD:
            base = registers.get(source)
            registers[to] = None if base is None else base + (word >> 10 & 0xFFF)
        elif word & 0xFFE0FFE0 == 0xAA0003E0:  # MOV
            registers[to] = registers.get(word >> 16 & 31)
        else:
            registers[to] = None
            if word & 0x3A400000 == 0x28400000:  # LDP has two targets
                registers[word >> 10 & 31] = None
    return {}


_AARCH64_NOP = 0xD503201F
_AARCH64_ADD = 0b1001000100  # of a number
_RCX, _RDX, _R8, _R9 = 1, 2, 8, 9


def _x86(leads: tuple[bytes, ...], names: tuple[int, int]) -> Convention:
    return Convention(leads, names, partial(_follow_x86, names))


# `mov r8d, -1` and `or r8d, -1`; `mov dword [rsp+32], -1`; `mov w4, #-1`.
SYSTEM_V = _x86((b"\x41\xb8\xff\xff\xff\xff", b"\x41\x83\xc8\xff"), (_RDX, _RCX))
WINDOWS = _x86((b"\xc7\x44\x24\x20\xff\xff\xff\xff",), (_R8, _R9))
AARCH64 = Convention((b"\x04\x00\x80\x12",), (2, 3), _follow_aarch64)
