"""The host machines. All that differs between them is in one module for each.

x86_64    x86-64: reading, writing and editing
aarch64   AArch64: reading and writing
editing   what a machine's module must state for its files to be edited

To add a machine, write its module and name it in `machines`.
"""

from collections.abc import Callable, Iterator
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
    edit_rules: Callable[[], "EditRules"] | None  # None if its files cannot be edited


def machines() -> Iterator[Machine]:
    """Yield each machine, the commonest first. A module is imported only when it is reached."""
    from . import x86_64

    yield x86_64.MACHINE
    from . import aarch64

    yield aarch64.MACHINE


def machine_named(name: str) -> Machine | None:
    """Return the machine with this name or alias, such as `x86_64` or `AMD64`, or None."""
    return next((one for one in machines() if name.lower() in (one.name, *one.aliases)), None)


def machine_numbered(e_machine: int) -> Machine | None:
    """Return the machine that an ELF header names, or None."""
    return next((one for one in machines() if one.e_machine == e_machine), None)
