"""What differs between the host machines."""

from typing import NamedTuple

from .structs import EM_AARCH64, EM_X86_64


class Fixup(NamedTuple):
    offset: int
    r_type: int
    addend: int


class Machine(NamedTuple):
    triple: str
    e_machine: int
    absolute: int  # the relocation of a pointer in an object
    relative: int  # and in a position-independent linked file
    tail_call: bytes  # code for `return function(&argument)`
    argument_fixups: tuple[Fixup, ...]
    function_fixup: Fixup
    # Without this note in every object, the linker turns branch protection off for the program.
    branch_protection: tuple[int, int]


MACHINES = {
    "x86_64": Machine(
        triple="x86_64-unknown-linux-gnu",
        e_machine=EM_X86_64,
        absolute=1,  # R_X86_64_64
        relative=8,  # R_X86_64_RELATIVE
        # endbr64; lea rdi, [rip + argument]; jmp function
        tail_call=bytes.fromhex("f30f1efa 488d3d00000000 e900000000"),
        argument_fixups=(Fixup(7, 2, -4),),  # R_X86_64_PC32
        function_fixup=Fixup(12, 4, -4),  # R_X86_64_PLT32
        branch_protection=(0xC0000002, 3),  # GNU_PROPERTY_X86_FEATURE_1_AND: IBT, SHSTK
    ),
    "aarch64": Machine(
        triple="aarch64-unknown-linux-gnu",
        e_machine=EM_AARCH64,
        absolute=257,  # R_AARCH64_ABS64
        relative=1027,  # R_AARCH64_RELATIVE
        # bti c; adrp x0, argument; add x0, x0, :lo12:argument; b function
        tail_call=bytes.fromhex("5f2403d5 00000090 00000091 00000014"),
        argument_fixups=(Fixup(4, 275, 0), Fixup(8, 277, 0)),  # ADR_PREL_PG_HI21, ADD_ABS_LO12_NC
        function_fixup=Fixup(12, 282, 0),  # R_AARCH64_JUMP26
        branch_protection=(0xC0000000, 3),  # GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI, PAC
    ),
}
