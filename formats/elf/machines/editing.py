"""What the rewriter must know of a machine. Only an edit imports this module."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ...base import memory
from ...base.errors import UnsupportedError
from . import machine_numbered, machines


class Mentions(NamedTuple):
    """Addresses of data, each with the address of one instruction that names it."""

    taken: dict[int, int]  # by its distance from the code, in a form that seldom arises by chance
    formed: dict[int, int]  # by a number: a distance from the GOT, or a fixed address
    read: dict[int, int]  # by a load
    numbers: dict[int, int]  # in a fixed-address file, by any bytes that equal the address


class LinkedCode(NamedTuple):
    """The code of a linked file, and what a search of it needs to know."""

    sections: Sequence[memory.Mapping]
    # Yields the address and the bytes of each part of the code. They overlap by the size given.
    windows: Callable[[int], Iterator[tuple[int, bytes]]]
    data: range  # the addresses of the file's data
    got_bases: set[int]  # the addresses from which code may count as the GOT's base
    is_fixed: bool  # whether the file is loaded at the addresses that it states


class EditRules(NamedTuple):
    """One machine's page size, its types of relocation by meaning, and its search of code.

    A relocation of any other type that leads into a changed section makes the edit fail.
    """

    page_size: int  # the largest that a system may use
    absolute: int  # a pointer: a symbol plus an addend
    relative: int  # a pointer: the load address plus an addend
    got_slot: int  # a pointer to a symbol, with no addend
    immediate: Collection[int]  # an address, or a distance from the GOT, as a number
    # A distance from the code, with what must be added to the addend to give the place meant.
    from_code: Mapping[int, int]
    thread_local: Collection[int]  # the addend is no address
    search: Callable[[LinkedCode], Mentions]


@cache
def edit_rules(e_machine: int) -> EditRules:
    """Return the rules of the machine that an ELF header names, or raise `UnsupportedError`."""
    machine = machine_numbered(e_machine)
    if machine and machine.edit_rules:
        return machine.edit_rules()
    editable = " and ".join(one.title for one in machines() if one.edit_rules)
    raise UnsupportedError(
        f"the host code is for {machine.name if machine else f'machine {e_machine}'}, and only "
        f"{editable} files can be edited; build it again with the device code that you want"
    )
