"""RELR, the packed form of relative relocations (the gABI's `SHT_RELR`)."""

from collections.abc import Iterable, Iterator
from itertools import compress, count

from ...base.errors import FormatError
from ...base.memory import WORD

_RELR_BITS = 63


def decode_relr(entries: Iterable[int]) -> Iterator[int]:
    """Yield the addresses of the slots that a table relocates.

    An even entry is a slot; an odd one is a bitmap of the 63 words that come next.
    """
    position = 0
    for entry in entries:
        if entry & 1:
            bits = map("1".__eq__, bin(entry)[-2:1:-1])
            yield from compress(count(position, WORD), bits)
            position += _RELR_BITS * WORD
        else:
            yield entry
            position = entry + WORD
        if position >> 63:
            raise FormatError("a RELR relocation lies outside the file")


def encode_relr(slots: Iterable[int]) -> list[int]:
    """Return the entries of a table for these slots, which must be in order."""
    entries: list[int] = []
    start = end = 0  # of the words that the last entry covers
    for slot in slots:
        if slot % WORD != end % WORD or not entries or not start <= slot < end + _RELR_BITS * WORD:
            entries.append(slot)
            start = end = slot + WORD
            continue
        if slot >= end:
            entries.append(1)
            start, end = end, end + _RELR_BITS * WORD
        entries[-1] |= 2 << (slot - start) // WORD
    return entries
