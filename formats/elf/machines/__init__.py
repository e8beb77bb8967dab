"""The host machines. All that differs between them is in one module for each.

x86_64    x86-64
aarch64   AArch64. Its search of code is in `aarch64_search`, which uses `aarch64_paths` to follow
          an address, `aarch64_code` to know its functions, and `aarch64_instructions` to decode
machine   what such a module must state; `editing` has the rest, for its files to be edited

To add a machine, write its module and name it in `machines`.
"""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from ...base.errors import UnsupportedError
from .machine import Machine

if TYPE_CHECKING:
    from .editing import EditRules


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


@cache
def edit_rules(e_machine: int) -> "EditRules":
    """Return the rules of the machine that an ELF header names, or raise `UnsupportedError`."""
    if machine := machine_numbered(e_machine):
        return machine.edit_rules()
    editable = " and ".join(one.title for one in machines())
    raise UnsupportedError(
        f"the host code is for machine {e_machine}, and only "
        f"{editable} files can be edited; build it again with the device code that you want"
    )
