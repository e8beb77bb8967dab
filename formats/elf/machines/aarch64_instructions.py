"""What an A64 instruction does with the general registers, by Arm's manual (DDI 0487, part C4).

Only what matters to the path of an address is decoded. A register counts as written only where
that is certain, since an address that is followed too far does no harm.
"""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

FRAME_POINTER, STACK_POINTER = 29, 31


class Flow(Enum):
    """Where control goes after an instruction."""

    NEXT = auto()
    JUMP = auto()
    BRANCH = auto()  # to its target, or to the next instruction
    CALL = auto()
    CALL_POINTER = auto()
    SWITCH = auto()  # to an address in a register, as for a jump table
    RETURN = auto()
    END = auto()  # a trap


class Effect(NamedTuple):
    """What one instruction does."""

    flow: Flow = Flow.NEXT
    written: tuple[int, ...] = ()
    number: int = 0  # what is added to `base`, or the distance of a branch
    base: int | None = None  # of a sum, which goes to `written`, or of an access to memory
    accessed: tuple[int, ...] = ()  # the distance of each access from `base` plus `number`
    loaded: tuple[int, ...] = ()  # the 64-bit registers that these accesses fill
    stored: tuple[int, ...] = ()  # the 64-bit registers that they save
    copied: tuple[int, ...] = ()  # these may go to `written`, or if that is empty to a vector


def signed(word: int, lowest: int, bits: int) -> int:
    """Return a field of an instruction as a signed number."""
    value = word >> lowest & (1 << bits) - 1
    return value - (value >> bits - 1 << bits)


def adr_distance(word: int) -> int:
    """Return the distance in an ADR, which is in bytes, or in an ADRP, which is in pages."""
    return signed(word, 5, 19) << 2 | word >> 29 & 3


def opens_frame(word: int) -> bool:
    """Tell whether an instruction saves the return address as only a function's prologue does."""
    return (
        word & 0xFF407FFF == 0xA9007BFD  # stp x29, x30, [sp, ...]
        or word & 0xFFC003FF == 0xA98003FE  # stp x30, any, [sp, ...]!
        or word & 0xFFE00FFF == 0xF8000FFE  # str x30, [sp, ...]!
    )


@lru_cache(maxsize=1 << 16)
def effect_of(word: int) -> Effect:
    """Decode an instruction."""
    to, first, second = word & 31, word >> 5 & 31, word >> 16 & 31
    if word >> 26 & 7 == 0b101:
        return _control(word)
    if word & 0x0A000000 == 0x08000000:
        return _access(word)
    if word & 0xBF800000 == 0x91000000:  # ADD or SUB of a number
        number = (word >> 10 & 0xFFF) << 12 * (word >> 22 & 1)
        return Effect(written=(to,), number=-number if word >> 30 & 1 else number, base=first)
    if word & 0xFFE0FFE0 == 0xAA0003E0:  # MOV
        return Effect(written=(to,), copied=(second,))
    if word & 0xBFE00800 == 0x9A800000:  # CSEL and its kin
        return Effect(written=(to,), copied=(first, second))
    if word & 0xFFF7FC00 == 0x9EA70000 or word & 0xFFFFFC00 == 0x9E670000:  # FMOV to a vector
        return Effect(copied=(first,))
    if word & 0xFF800000 == 0xF2800000:  # MOVK completes an address
        return Effect()
    sets_flags_only = word & 0x3FA00000 == 0x3A000000 and word & 0x40FC00  # CCMP, RMIF, SETF
    writes = (
        word >> 26 & 7 == 0b100  # arithmetic with a number
        or (word >> 25 & 7 == 0b101 and not sets_flags_only)  # arithmetic of registers
        or (word & 0x5F20FC00 == 0x1E200000 and second & 7 not in (2, 3, 7))  # from a float
        or word & 0xBFE0EC00 == 0x0E002C00  # UMOV, SMOV
    )
    if writes:
        return Effect(written=(to,))
    return Effect(Flow.NEXT if word >> 16 else Flow.END)  # UDF


def _control(word: int) -> Effect:
    if word & 0x7C000000 == 0x14000000:
        return Effect(Flow.CALL if word >> 31 else Flow.JUMP, number=4 * signed(word, 0, 26))
    if word >> 24 == 0x54 or word & 0x7E000000 == 0x34000000:  # B.cond, CBZ, CBNZ
        return Effect(Flow.BRANCH, number=4 * signed(word, 5, 19))
    if word & 0x7E000000 == 0x36000000:  # TBZ, TBNZ
        return Effect(Flow.BRANCH, number=4 * signed(word, 5, 14))
    if word & 0x7E000000 == 0x74000000:  # compare and branch, of Armv9.6
        return Effect(Flow.BRANCH, number=4 * signed(word, 5, 9))
    if word & 0xFE000000 == 0xD6000000:
        if operation := word >> 21 & 7:
            return Effect(Flow.CALL_POINTER if operation == 1 else Flow.RETURN)
        return Effect(Flow.SWITCH)
    if word >> 21 == 0x6A1:  # BRK
        return Effect(Flow.END)
    return Effect(written=(word & 31,) if word >> 20 == 0xD53 else ())  # MRS


def _access(word: int) -> Effect:
    to, base = word & 31, word >> 5 & 31
    size, is_vector, operation = word >> 30, word >> 26 & 1, word >> 22 & 3
    registers: tuple[int, ...] = (to,)
    accessed: tuple[int, ...] = (0,)
    if word & 0x3B000000 == 0x18000000:  # a literal; the search starts from these
        return Effect(written=() if is_vector or size == 3 else registers)
    if word & 0x38000000 == 0x28000000:  # a pair
        width = 4 << (size if is_vector else size >> 1)
        registers, accessed = (to, word >> 10 & 31), (0, width)
        number = 0 if word >> 23 & 3 == 1 else width * signed(word, 15, 7)
        is_load, is_wide, moves_base = bool(operation & 1), size == 2, word >> 23 & 1
    elif word & 0x38000000 == 0x38000000:
        width = 16 if is_vector and operation & 2 else 1 << size
        is_load = bool(operation) and (size, operation) != (3, 2)  # not PRFM
        is_wide, moves_base = size == 3 and operation < 2, 0
        if word >> 24 & 1:
            number = width * (word >> 10 & 0xFFF)
        elif word >> 21 & 1:  # with an index, or atomic
            is_load = is_load and word >> 10 & 3 == 2
            return Effect(Flow.NEXT, registers if is_load and not is_vector else (), 0, base, (0,))
        else:
            number, moves_base = 0 if word >> 10 & 3 == 1 else signed(word, 12, 9), word >> 10 & 1
    else:  # exclusive, ordered, or of several vectors
        return Effect(base=base, accessed=accessed)
    if is_vector:  # one access may cover several pointers
        return Effect(number=number, base=base, accessed=tuple(range(0, width * len(accessed), 8)))
    wide = registers if is_wide and not (moves_base and base == STACK_POINTER) else ()
    if is_load:
        return Effect(Flow.NEXT, registers, number, base, accessed, loaded=wide)
    return Effect(Flow.NEXT, (), number, base, accessed, stored=wide)
