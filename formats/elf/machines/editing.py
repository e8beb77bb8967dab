"""What the rewriter must know of a machine. Only an edit imports this module."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...base import memory
from ..unwind import Frame


class Mentions(NamedTuple):
    """Addresses of data, each with the address of one instruction that names it."""

    taken: dict[int, int]  # by its distance from the code, in a form that seldom arises by chance
    formed: dict[int, int]  # by a number: a distance from the GOT, or a fixed address
    read: dict[int, int]  # by a load
    numbers: dict[int, int]  # in a fixed-address file, by any bytes that equal the address
    # The other way round: the instructions that plainly take an address and that `taken` may lack.
    takers: dict[int, int]


class Search(NamedTuple):
    """The result of a search of linked code.

    Where an address takes several instructions, to finish them all would take too long. The search
    then tells which pages they may lead to, and finishes those for a range on demand.
    """

    found: Mentions
    unfollowed: Sequence[range] = ()
    follow: Callable[[range], Mentions] | None = None


class ObjectCode(NamedTuple):
    """The code of an object, and what its relocations name, by the address of the instruction."""

    sections: Sequence[memory.Mapping]
    named: dict[int, int]  # the addresses of data that they finish
    targets: dict[int, int]  # of branches and calls; 0 for one in another file


class Anchors(NamedTuple):
    """How to find the data that an object's code reaches from one relocated address."""

    types: Collection[int]  # of the relocations that finish an address
    branches: Collection[int]  # the types of those that give a branch or a call its target
    follow: Callable[[ObjectCode, range], Mentions]  # takes the range to find


class LinkedCode(NamedTuple):
    """The code of a linked file, and what a search of it needs to know."""

    sections: Sequence[memory.Mapping]
    # Yields the address and the bytes of each part of the code. They overlap by the size given.
    windows: Callable[[int], Iterator[tuple[int, bytes]]]
    data: range  # the addresses of the file's data
    got_bases: set[int]  # the addresses from which code may count as the GOT's base
    is_fixed: bool  # whether the file is loaded at the addresses that it states
    frame_around: Callable[[int], Frame | None]  # the function that has an address, if it is known
    registrars: Callable[[], set[int]]  # the functions of a built-in runtime that take a record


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
    search: Callable[[LinkedCode], Search]
    anchors: Anchors | None = None  # None where compilers relocate each address
    knows_loads: bool = False  # instructions have known bounds, so no load is found by chance
