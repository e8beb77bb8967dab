"""AArch64, as "ELF for the Arm 64-bit Architecture" (aaelf64, ARM-software/abi-aa) defines it."""

from typing import TYPE_CHECKING

from ..structs import EM_AARCH64
from .machine import Machine

if TYPE_CHECKING:
    from .editing import EditRules

# R_AARCH64_*
_ABS64, _ADR_PREL_PG_HI21, _ADD_ABS_LO12_NC, _JUMP26, _RELATIVE = 257, 275, 277, 282, 1027
_ABS32, _LD_PREL_LO19, _ADR_PREL_LO21, _ADR_PREL_PG_HI21_NC, _GLOB_DAT = 258, 273, 274, 276, 1025
_GOT_LD_PREL19, _LD64_GOTOFF_LO15, _ADR_GOT_PAGE = 309, 310, 311
_LD64_GOT_LO12_NC, _LD64_GOTPAGE_LO15 = 312, 313
_LDST_ABS_LO12_NC = (278, 284, 285, 286, 299)  # for 8 to 128 bits
_MOVW_ABS, _MOVW_PREL, _MOVW_GOTOFF = range(263, 273), range(287, 294), range(300, 307)
_BRANCHES = (279, 280, _JUMP26, 283)  # TSTBR14, CONDBR19, JUMP26, CALL26
_TLS = range(1028, 1032)  # TLS_DTPMOD, TLS_DTPREL, TLS_TPREL, TLSDESC


def _edit_rules() -> "EditRules":
    from .aarch64_search import from_anchors, search
    from .editing import Anchors, EditRules

    from_got = {_GOT_LD_PREL19, _LD64_GOTOFF_LO15, _LD64_GOT_LO12_NC, _LD64_GOTPAGE_LO15}
    finishing = {_ADR_PREL_LO21, _ADD_ABS_LO12_NC, *from_got}
    pages = {_ADR_PREL_PG_HI21, _ADR_PREL_PG_HI21_NC, _ADR_GOT_PAGE}
    loads = {_LD_PREL_LO19, *_LDST_ABS_LO12_NC}
    return EditRules(
        page_size=1 << 16,
        absolute=_ABS64,
        relative=_RELATIVE,
        got_slot=_GLOB_DAT,
        immediate={_ABS32, *_MOVW_ABS, *_MOVW_GOTOFF},
        from_code=dict.fromkeys((*finishing, *pages, *loads, *_MOVW_PREL), 0),
        thread_local=_TLS,
        search=search,
        anchors=Anchors({_ABS64, *finishing, *_MOVW_ABS}, _BRANCHES, from_anchors),
        knows_loads=True,
    )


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
    edit_rules=_edit_rules,
)
