"""The addresses that AArch64 code names.

Every instruction is four aligned bytes, so one pass over their top bytes finds all that start an
address: ADRP, ADR, a load of a literal and, in a fixed-address file, MOVZ and MOVK. Following one
takes far longer, and is done only for the pages that an edit asks about.

A load from the GOT needs no search, since the slot is a pointer like any other. Linkers relax
sequences into others of these forms, and a veneer for erratum 843419 is reached by a plain branch.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from .aarch64_code import INSTRUCTION, PAGE, Code
from .aarch64_instructions import adr_distance, signed
from .aarch64_paths import Follower, Value
from .editing import LinkedCode, Mentions, ObjectCode, Search

# Top bytes.
_ADRP = re.compile(rb"[\x90\xb0\xd0\xf0]")
_ADR = re.compile(rb"[\x10\x30\x50\x70]")
_LITERAL = re.compile(rb"[\x18\x58\x98\x1c\x5c\x9c]")
_MOVE_WIDE = re.compile(rb"[\x52\x72\xd2\xf2]")
_LOAD_POINTER, _LOAD_QUAD = 0x58, 0x9C
_LOAD_INTEGER = (0x18, _LOAD_POINTER, 0x98)
_SCATTER = 64 * INSTRUCTION  # how far apart a scheduler may put the parts of a number


def search(linked: LinkedCode) -> Search:
    """Find every instruction that starts an address."""
    starts = _Starts(linked)
    for address, window in linked.windows(0):
        starts.scan(address, window)
    if linked.is_fixed:
        starts.add_literal_pools()
    pages = {page + n for page in (*starts.pages, *starts.finished) for n in (0, 1)}
    unfollowed = [range(page * PAGE, (page + 1) * PAGE) for page in sorted(pages)]
    return Search(starts.found, unfollowed, starts.follow)


def from_anchors(unlinked: ObjectCode, wanted: range) -> Mentions:
    """Return what an object's code reaches from the addresses that its relocations name."""
    code = Code(unlinked.sections, targets=unlinked.targets)
    follower = Follower(code, wanted)
    for at, address in unlinked.named.items():
        word = code.word(at)
        if not word:  # a literal, whose users are not known
            follower.lose(address, at)
        else:
            follower.follow(Value(at + INSTRUCTION, word & 31, address, 1))
    return follower.found


class _Starts:
    """The instructions that start an address, by the number of the page that they lead to."""

    def __init__(self, linked: LinkedCode) -> None:
        self._linked = linked
        self._code = Code(linked.sections, linked.frame_around, registrars=linked.registrars)
        self.found = Mentions({}, {}, {}, {}, {})
        self.pages: dict[int, array[int]] = defaultdict(partial(array, "q"))  # of each ADRP
        self.finished: dict[int, list[Value]] = defaultdict(list)

    def scan(self, address: int, window: bytes) -> None:
        """Add the instructions in a part of the code."""
        tops, pages = window[3::INSTRUCTION], self.pages
        words = memoryview(window)[: len(tops) * INSTRUCTION].cast("I")

        def matching(pattern: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
            numbers = map(re.Match.start, pattern.finditer(tops))
            return ((address + n * INSTRUCTION, words[n]) for n in numbers)

        for at, word in matching(_ADRP):
            pages[at // PAGE + adr_distance(word)].append(at)
        for at, word in matching(_ADR):
            if (target := at + adr_distance(word)) % PAGE or at % PAGE < PAGE - 2 * INSTRUCTION:
                self._add(at, target)
            else:  # GNU ld's cure for the erratum, in place of an ADRP
                self.found.formed[target] = at
                pages[target // PAGE].append(at)
        for at, word in matching(_LITERAL):
            self.found.read[target := at + INSTRUCTION * signed(word, 5, 19)] = at
            if word >> 24 in _LOAD_INTEGER:
                self._add_distance(at, target)
            if word >> 24 == _LOAD_QUAD:
                self.found.read[target + 8] = at
            elif word >> 24 == _LOAD_POINTER and self._linked.is_fixed:
                self._add(at, self._literal(target))
        if self._linked.is_fixed:
            data = self._linked.data
            for at, word in matching(_MOVE_WIDE):
                if word >> 21 & 7 == 0b101 and data.start >> 16 <= _half(word) <= data.stop >> 16:
                    self._add_number(at, word)
            places = range(address, address + len(window), INSTRUCTION)
            pairs = zip(words, places, strict=False)
            self.found.numbers.update(pair for pair in pairs if pair[0] in data)

    def _add(self, at: int, address: int) -> None:
        """Add an instruction that puts a finished address in its register."""
        self.found.taken[address], self.found.takers[at] = at, address
        if self._linked.data.start <= address < self._linked.data.stop + PAGE:
            value = Value(at + INSTRUCTION, self._code.word(at) & 31, address, 1)
            self.finished[address // PAGE].append(value)

    def _literal(self, address: int) -> int:
        return self._code.word(address) | self._code.word(address + 4) << 32

    def _add_distance(self, at: int, literal: int) -> None:
        """Add where a literal leads as a distance from an address that is taken near its load."""
        distance = signed(self._code.word(literal), 0, 32)
        for near in range(at - _SCATTER, at + _SCATTER, INSTRUCTION):
            if (word := self._code.word(near)) & 0x9F000000 == 0x10000000:  # ADR
                self.found.formed[near + adr_distance(word) + distance] = at

    def _add_number(self, at: int, word: int) -> None:
        """Add what a MOVZ or MOVK of bits 16 to 31 may form with those near it."""
        parts: list[list[int]] = [[], [], [], []]  # the instructions for each 16 bits
        for near in range(at - _SCATTER, at + _SCATTER, INSTRUCTION):
            if (other := self._code.word(near)) & 0x5F80001F == word & 0x5F80001F:
                parts[other >> 21 & 3].append(near)
        lows = [_half(self._code.word(near)) for near in parts[0]] or [0]
        self.found.formed.update((_half(word) << 16 | low, at) for low in lows)
        # Only a relocation gives cause to set bits 32 to 47 to zero.
        if any(not _half(self._code.word(near)) for near in parts[2]):
            # The lowest part is a MOVZ that comes first, or else a MOVK that comes last.
            before = [near for near in parts[0] if near < at and not self._is_movk(near)]
            after = [near for near in parts[0] if near > at and self._is_movk(near)]
            for near in (*before[-1:], *after[:1]):
                self._add(max(at, near), _half(word) << 16 | _half(self._code.word(near)))

    def _is_movk(self, at: int) -> bool:
        return bool(self._code.word(at) >> 29 & 1)

    def add_literal_pools(self) -> None:
        """Add the addresses that GCC's large model keeps among the code, and loads after ADRP."""
        pools = {at // PAGE for at in self.found.numbers.values()}
        for page in pools.intersection(self.pages):
            follower = Follower(self._code, range(page * PAGE, (page + 1) * PAGE))
            self._follow_page(follower, page)
            for at, slot in follower.loads:
                self._add(at, self._literal(slot))

    def follow(self, wanted: range) -> Mentions:
        """Return the addresses in `wanted` that the code forms in several instructions."""
        follower = Follower(self._code, wanted)
        for page in range(wanted.start // PAGE, follower.anchors.stop // PAGE + 1):
            self._follow_page(follower, page)
            for value in self.finished.get(page, ()):
                if value.address in follower.anchors:
                    follower.follow(value)
        return follower.found

    def _follow_page(self, follower: Follower, page: int) -> None:
        for at in self.pages.get(page, ()):
            follower.follow(Value(at + INSTRUCTION, self._code.word(at) & 31, page * PAGE, 0))


def _half(word: int) -> int:
    """Return the 16 bits in a MOVZ or MOVK."""
    return word >> 5 & 0xFFFF
