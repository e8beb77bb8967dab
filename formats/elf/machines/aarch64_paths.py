"""Following an address through AArch64 code, from the instruction that starts it to each use.

ADRP gives only a page of 4 KiB. The rest is in an ADD, a load or a store, which may be far away and
need not be the only one. A finished address may be an *anchor*, from which compilers reach the
other data of its section with no relocation. So both are followed along every branch, through
copies and the stack frame, until their register is written.

No branch shows the way to an exception handler or to a case of a jump table. Where one may be next,
every instruction of the function counts that uses the register.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...base.memory import Mapping
from .aarch64_instructions import FRAME_POINTER, STACK_POINTER, Effect, Flow, effect_of, opens_frame
from .editing import Mentions

PAGE, INSTRUCTION = 4096, 4
ANCHOR_REACH = range(-256, PAGE)  # GCC's, which is the widest
_KEPT_BY_CALLS = range(19, 30)
_MAX_SUMS = 4  # the page's rest, two for a distance from an anchor, and one for a field
_MAX_FUNCTION = 1 << 20  # as far as a conditional branch reaches
_MAX_STEPS = 3_000_000  # for one section. Addresses that are not followed by then count as lost.
_MAX_CALL_DEPTH = 16
_MOV_X16, _BR_X16 = 0xAA0003F0, 0xD61F0200


class Value(NamedTuple):
    """An address in a register, just before the instruction `at`."""

    at: int
    register: int
    address: int
    sums: int  # how many instructions have added to it; 0 for a page
    is_sure: bool = True  # the way here has no guess in it, such as that a call returns


class _Function(NamedTuple):
    users: dict[int, list[int]]  # by register, the instructions that may pass its address on
    reloads: dict[tuple[int, int], list[tuple[int, int]]]  # by slot: instruction, register


class Code:
    """The instructions of a file, by address."""

    def __init__(self, sections: Sequence[Mapping]) -> None:
        self._sections = sorted(sections, key=lambda section: section.address)
        self._starts = [section.address for section in self._sections]
        self._words: dict[int, Sequence[int]] = {}
        self._functions: dict[range, _Function] = {}
        self._prologues: dict[int, list[int]] = {}
        self._kept: dict[tuple[int, int], bool] = {}
        self.steps = 0  # a measure of the work done

    def word(self, address: int) -> int:
        """Return the four bytes at an address. Outside the code that is 0, which is a trap."""
        if (index := bisect_right(self._starts, address) - 1) < 0:
            return 0
        if index not in self._words:
            view = self._sections[index].data.view()
            self._words[index] = view[: len(view) - len(view) % INSTRUCTION].cast("I")
        words, number = self._words[index], (address - self._starts[index]) // INSTRUCTION
        return words[number] if number < len(words) else 0

    def extent(self, at: int, prologues_ahead: int) -> range:
        """Return the instructions from the last prologue up to a later one."""
        start, data = self._sections[bisect_right(self._starts, at) - 1]
        low, high = max(start, at - _MAX_FUNCTION), min(start + len(data), at + _MAX_FUNCTION)
        pages = range(at // PAGE, low // PAGE - 1, -1)
        before = (one for n in pages for one in reversed(self._prologues_in(n)) if one <= at)
        first = max(next(before, low), low)
        for page in range(at // PAGE, high // PAGE + 1):
            for one in self._prologues_in(page):
                prologues_ahead -= one > at
                if not prologues_ahead:
                    return range(first, min(one, high), INSTRUCTION)
        return range(first, high, INSTRUCTION)

    def _prologues_in(self, page: int) -> list[int]:
        self.steps += 1
        if page not in self._prologues:
            places = range(page * PAGE, (page + 1) * PAGE, INSTRUCTION)
            self._prologues[page] = [at for at in places if opens_frame(self.word(at))]
        return self._prologues[page]

    def function(self, extent: range) -> _Function:
        """Return an index of these instructions."""
        if extent not in self._functions:
            self.steps += len(extent)
            found = self._functions[extent] = _Function(defaultdict(list), defaultdict(list))
            for at in extent:
                effect = effect_of(self.word(at))
                for register in {effect.base, *effect.copied, *effect.stored}:
                    if register is not None:
                        found.users[register].append(at)
                for slot, register in _slots(effect, effect.loaded):
                    found.reloads[slot].append((at, register))
        return self._functions[extent]

    def is_tail_call(self, at: int) -> bool:
        """Tell whether a jump is GCC's call of a pointer, which it first copies to x16."""
        return self.word(at) == _BR_X16 and self.word(at - INSTRUCTION) & 0xFFE0FFFF == _MOV_X16

    def is_set_before(self, at: int, register: int) -> bool:
        """Tell whether the straight code that leads to an instruction writes a register."""
        for before in range(at - INSTRUCTION, at - PAGE, -INSTRUCTION):
            effect = effect_of(self.word(before))
            if effect.flow not in (Flow.NEXT, Flow.BRANCH) or register in effect.written:
                return register in effect.written
        return False

    def keeps(self, function: int, register: int, depth: int = 0) -> bool:
        """Tell whether a function may return with a register as it was. GCC relies on that."""
        if (function, register) not in self._kept:
            self._kept[function, register] = True  # for a function that calls itself
            if depth < _MAX_CALL_DEPTH:
                self._kept[function, register] = self._returns_with(function, register, depth)
        return self._kept[function, register]

    def _returns_with(self, function: int, register: int, depth: int) -> bool:
        pending, seen = [function], set[int]()
        while pending:
            if (at := pending.pop()) in seen:
                continue
            seen.add(at)
            self.steps += 1
            effect = effect_of(self.word(at))
            flow, target = effect.flow, at + effect.number
            if flow in (Flow.RETURN, Flow.SWITCH):
                return True
            if flow in (Flow.JUMP, Flow.BRANCH):
                pending.append(target)
            if flow is Flow.CALL:
                goes_on = target != at and self.keeps(target, register, depth + 1)
            else:
                goes_on = flow in (Flow.NEXT, Flow.BRANCH) and register not in effect.written
            if goes_on:
                pending.append(at + INSTRUCTION)
        return False


def _slots(effect: Effect, registers: Sequence[int]) -> Iterator[tuple[tuple[int, int], int]]:
    """Yield each slot of the stack frame that an instruction uses, with the register."""
    if effect.base in (FRAME_POINTER, STACK_POINTER):
        for distance, register in zip(effect.accessed, registers, strict=False):
            yield (effect.base, effect.number + distance), register


class Follower:
    """A collector of the addresses in `wanted` that code forms from the values that it is given."""

    def __init__(self, code: Code, wanted: range) -> None:
        self.found = Mentions({}, {}, {}, {})
        self.loads: set[tuple[int, int]] = set()  # of a 64-bit register: instruction, address
        self._code, self._wanted = code, wanted
        # An anchor belongs to the section that it serves, but may lie just past its end.
        self.anchors = range(wanted.start, wanted.stop - ANCHOR_REACH.start)
        self._last_step = code.steps + _MAX_STEPS
        self._pending: list[Value] = []
        self._guessed: set[tuple[range, int, int, int]] = set()
        self._is_used = self._is_lost = False

    def follow(self, start: Value) -> None:
        """Note each use of a value. If its trail is lost, all counts that it could lead to."""
        self._pending, seen = [start], set[Value]()
        self._guessed.clear()
        self._is_used, self._is_lost = start.sums > 0 or start.register == STACK_POINTER, False
        while self._pending and self._code.steps < self._last_step:
            self._code.steps += 1
            if (value := self._pending.pop()) not in seen and value.register != STACK_POINTER:
                seen.add(value)
                effect = effect_of(self._code.word(value.at))
                self._use(value, effect)
                self._go_on(value, effect)
        if self._pending or self._is_lost or not self._is_used:
            self.lose(start.address, start.at - INSTRUCTION)

    def lose(self, address: int, instruction: int) -> None:
        """Note all that lies in reach of a page or of an anchor."""
        first = max(address + ANCHOR_REACH.start * bool(address % PAGE), self._wanted.start)
        places = range(first + -first % 4, min(address + PAGE, self._wanted.stop), 4)
        self.found.taken.update(dict.fromkeys(places, instruction))

    def _use(self, value: Value, effect: Effect) -> None:
        at, register, address, sums, is_sure = value
        after = at + INSTRUCTION
        if effect.base == register:
            self._is_used = True
            address += effect.number
            for place in (address + distance for distance in effect.accessed):
                if place in self._wanted:
                    self.found.read[place] = at
            if effect.loaded:
                self.loads.add((at, address))
            if not effect.accessed and address in self.anchors:
                self.found.taken[address] = at
                if sums < _MAX_SUMS:
                    (to,) = effect.written
                    self._pending.append(Value(after, to, address, sums + 1, is_sure))
        if register in effect.copied:
            self._pending += (value._replace(at=after, register=to) for to in effect.written)
            self._is_lost |= is_sure and not sums and not effect.written
        if register in effect.stored:
            reloads = [
                value._replace(at=reload + INSTRUCTION, register=to, is_sure=False)
                for slot, saved in _slots(effect, effect.stored)
                if saved == register
                for reload, to in self._code.function(self._code.extent(at, 1)).reloads[slot]
            ]
            self._pending += reloads
            self._is_lost |= is_sure and not sums and not reloads

    def _go_on(self, value: Value, effect: Effect) -> None:
        at, register, flow = value.at, value.register, effect.flow
        if flow in (Flow.JUMP, Flow.BRANCH):
            self._pending.append(value._replace(at=at + effect.number))
        if flow in (Flow.NEXT, Flow.BRANCH) and register not in effect.written:
            self._pending.append(value._replace(at=at + INSTRUCTION))
        elif flow is Flow.SWITCH and not self._code.is_tail_call(at):
            self._guess(value, self._code.extent(at, 2))  # it may precede its function's prologue
        elif flow in (Flow.CALL, Flow.CALL_POINTER):
            target = at + effect.number  # in an object, the call itself until it is relocated
            if register in _KEPT_BY_CALLS:
                self._guess(value, self._code.extent(at, 1))
            elif target == at:
                return
            elif not value.sums:  # the rest of the address may have been outlined
                self._pending.append(value._replace(at=target, is_sure=False))
            if register in _KEPT_BY_CALLS or self._code.keeps(target, register):
                self._pending.append(value._replace(at=at + INSTRUCTION, is_sure=False))

    def _guess(self, value: Value, extent: range) -> None:
        if (guess := (extent, value.register, value.address, value.sums)) not in self._guessed:
            self._guessed.add(guess)
            for at in self._code.function(extent).users[value.register]:
                self._code.steps += 1
                # Every way to an instruction that finishes a page brings the same page.
                if value.sums or not self._code.is_set_before(at, value.register):
                    self._use(value._replace(at=at, is_sure=False), effect_of(self._code.word(at)))
