"""The scalars of a composite type, told from its padding.

Clang spells out unusual padding as members of bytes, which look like data in the type. They differ
only in a constant of that type, which leaves them undefined.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .types import Shape

_BYTE = Shape("i8", 1, 1)
_UNIONS = ("%union.", '%"union.')


class Piece(NamedTuple):
    """A scalar, a member that is padding, or, without a shape, the unused end of an aggregate."""

    offset: int
    size: int
    shape: Shape | None
    is_padding: bool = False
    is_untyped: bool = False  # a byte of a union that lies between the members of its IR type


def pieces(
    shape: Shape, is_undefined: Callable[[int, int], bool], base: int = 0, in_union: bool = False
) -> Iterator[Piece]:
    """Yield the pieces of a type, depth first.

    `is_undefined` says whether a constant of the type defines no byte from one offset to another.
    A union has no padding: what one of its members leaves unused, another may use.
    """
    if shape.members is None:
        yield Piece(base, shape.size, shape)
        return
    in_union = in_union or shape.type.startswith(_UNIONS)
    # A structure that is undefined throughout is no value, so its bytes may be anything.
    may_be_padded = shape.is_struct and not in_union and not is_undefined(base, base + shape.size)
    unused = base
    for offset, member in shape.members:
        start, end = base + offset, base + offset + member.size
        if in_union:
            yield from _bytes(unused, start)
        if may_be_padded and offset and _is_bytes(member) and is_undefined(start, end):
            yield Piece(start, member.size, member, is_padding=True)
            unused = start
        else:
            yield from pieces(member, is_undefined, start, in_union)
            unused = end
    if in_union:
        yield from _bytes(unused, base + shape.size)
    elif unused < base + shape.size:
        yield Piece(unused, base + shape.size - unused, None, is_padding=True)


def _bytes(start: int, end: int) -> Iterator[Piece]:
    return (Piece(offset, 1, _BYTE, is_untyped=True) for offset in range(start, end))


def _is_bytes(shape: Shape) -> bool:
    return shape.type == "i8" or (shape.type[0] == "[" and shape.type.endswith(" x i8]"))
