"""What a planner asks of the rewriter. Addresses are those of `memory_of` the unchanged file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...base.pieces import Piece


class Place(NamedTuple):
    """An offset in the new content of the section with this index."""

    section: int
    offset: int


class Move(NamedTuple):
    """Where a range of a section's old content went, for the symbols that name it."""

    old_offset: int
    old_size: int
    new_offset: int
    new_size: int


class Content(NamedTuple):
    """The new content of a section."""

    pieces: Sequence[Piece]
    alignment: int
    moves: Sequence[Move] = ()
    pinned: bool = False  # the section must keep its address


@dataclass
class Edit:
    """All the changes to one file."""

    sections: dict[int, Content] = field(default_factory=dict)
    # By the address of the slot. A number is an address that does not move, or 0 for null.
    pointers: dict[int, Place | int] = field(default_factory=dict)
    # What a section of an object gains at its end, while its old bytes and relocations stay.
    tails: dict[int, Sequence[Piece]] = field(default_factory=dict)
    # The slots in such a tail, or in the new content of a fixed-address file.
    new_pointers: dict[Place, Place | int] = field(default_factory=dict)
    patches: dict[int, bytes] = field(default_factory=dict)  # plain data, by address
    notes: list[str] = field(default_factory=list)  # for the user: what could not be moved, and why
    # For the planners: the containers that must keep their place and bytes, by `Region.start`.
    held: set[int] = field(default_factory=set)


class Reference(NamedTuple):
    """A use of an offset in a section. Only a `pointer` can be repointed.

    The other kinds are `code` or `immediate`, which take the address; `load`, which reads from it;
    `symbol`, which is exported, so that others may hold the address; and `number` and `distance`,
    which are bytes of code or of a table that may only happen to lead there.
    """

    kind: str
    address: int  # of a symbol, the file offset of its row
    offset: int
