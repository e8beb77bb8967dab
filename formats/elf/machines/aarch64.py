"""AArch64, as "ELF for the Arm 64-bit Architecture" (aaelf64, ARM-software/abi-aa) defines it."""

from ..structs import EM_AARCH64
from .machine import Machine

# R_AARCH64_*
_ABS64, _ADR_PREL_PG_HI21, _ADD_ABS_LO12_NC, _JUMP26, _RELATIVE = 257, 275, 277, 282, 1027

MACHINE = Machine(
    name="aarch64",
    title="AArch64",
    aliases=("arm64",),
    triple="aarch64-unknown-linux-gnu",
    e_machine=EM_AARCH64,
    absolute=_ABS64,
    relative=_RELATIVE,
    # bti c; adrp x0, argument; add x0, x0, :lo12:argument; b function
    tail_call=bytes.fromhex("5f2403d5 00000090 00000091 00000014"),
    argument_fixups=((4, _ADR_PREL_PG_HI21, 0), (8, _ADD_ABS_LO12_NC, 0)),
    function_fixup=(12, _JUMP26, 0),
    branch_protection=(0xC0000000, 3),  # GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI, PAC
    # Editing needs a search for the addresses that pairs of instructions form, as adrp and add do.
    edit_rules=None,
)
