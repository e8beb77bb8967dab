"""What a machine's module must state for its files to be read and written."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .editing import EditRules

# A relocation in `Machine.tail_call`: its offset, its type and its addend.
Fixup = tuple[int, int, int]


class Machine(NamedTuple):
    """What it takes to read and to write the ELF files of one machine."""

    name: str  # as in its triple
    title: str  # as in messages
    aliases: tuple[str, ...]
    triple: str
    e_machine: int
    absolute: int  # the relocation of a pointer in an object
    relative: int  # the relocation of a pointer in a position-independent linked file
    tail_call: bytes  # code for `return function(&argument)`
    argument_fixups: tuple[Fixup, ...]
    function_fixup: Fixup
    # A GNU property and its bits. Unless every object has it, the linker turns branch protection
    # off for the whole program.
    branch_protection: tuple[int, int]
    edit_rules: Callable[[], "EditRules"]
