"""The instructions of an AArch64 file, and what can be told of its functions and branches."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...base.memory import Mapping
from ..unwind import Frame
from .aarch64_instructions import FRAME_POINTER, STACK_POINTER, Effect, Flow, effect_of, opens_frame

PAGE, INSTRUCTION = 4096, 4
_MAX_FUNCTION = 1 << 20  # as far as a conditional branch reaches
_MAX_CALL_DEPTH = 16
_MAX_OUTLINED = 256 * INSTRUCTION
_MOV_X16, _BR_X16, _BR_X17 = 0xAA0003F0, 0xD61F0200, 0xD61F0220
_LOAD_X17, _ADD_X16, _OFFSET_BITS = 0xF9400211, 0x91000210, 0xFFF << 10  # both from x16
_AUTHENTICATE_X17 = 0xD503219F


class _Function(NamedTuple):
    users: dict[int, list[int]]  # by register, the instructions that may pass its address on
    reloads: dict[tuple[int, int], list[tuple[int, int]]]  # by slot: instruction, register


class Code:
    """The instructions of a file, by address."""

    def __init__(
        self,
        sections: Sequence[Mapping],
        frame_around: Callable[[int], Frame | None] = lambda _: None,
        targets: dict[int, int] | None = None,
        registrars: Callable[[], set[int]] = set,
    ) -> None:
        self.frame_around, self.registrars = frame_around, registrars
        self._targets = targets or {}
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

    def target(self, at: int, effect: Effect) -> int:
        """Return where a branch or call leads. That is `at` itself if it is not known."""
        return self._targets.get(at, at + effect.number)

    def extent(self, at: int, prologues_ahead: int) -> range:
        """Return the instructions of a function, or else from the last prologue to a later one."""
        if (frame := self.frame_around(at)) and len(frame.extent) <= 2 * _MAX_FUNCTION:
            return frame.extent[::INSTRUCTION]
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
                for slot, register in frame_slots(effect, effect.loaded):
                    found.reloads[slot].append((at, register))
        return self._functions[extent]

    def is_tail_call(self, at: int) -> bool:
        """Tell whether a jump through a register is that of the PLT, or GCC's call of a pointer."""
        before = at - INSTRUCTION
        if self.word(at) != _BR_X17:
            return self.word(at) == _BR_X16 and self.word(before) & 0xFFE0FFFF == _MOV_X16
        if self.word(before) == _AUTHENTICATE_X17:
            before -= INSTRUCTION
        load, add = (self.word(one) & ~_OFFSET_BITS for one in (before - INSTRUCTION, before))
        return (load, add) == (_LOAD_X17, _ADD_X16)

    def may_be_outlined(self, function: int) -> bool:
        """Tell whether a function may be a piece of its caller: straight code with no frame."""
        for at in range(function, function + _MAX_OUTLINED, INSTRUCTION):
            self.steps += 1
            flow = effect_of(word := self.word(at)).flow
            if flow in (Flow.BRANCH, Flow.END) or (
                opens_frame(word) and word & 31 == FRAME_POINTER
            ):
                return False
            if flow in (Flow.JUMP, Flow.SWITCH, Flow.RETURN):
                break
        return True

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
            flow, target = effect.flow, self.target(at, effect)
            if flow is Flow.RETURN or (flow is Flow.SWITCH and not self.is_tail_call(at)):
                return True
            if flow in (Flow.JUMP, Flow.BRANCH):
                pending.append(target)
            if flow is Flow.CALL:
                goes_on = target == at or self.keeps(target, register, depth + 1)
            else:
                goes_on = flow in (Flow.NEXT, Flow.BRANCH) and register not in effect.written
            if goes_on:
                pending.append(at + INSTRUCTION)
        return False


def frame_slots(effect: Effect, registers: Sequence[int]) -> Iterator[tuple[tuple[int, int], int]]:
    """Yield each slot of the stack frame that an instruction uses, with the register."""
    if effect.base in (FRAME_POINTER, STACK_POINTER):
        for distance, register in zip(effect.accessed, registers, strict=False):
            yield (effect.base, effect.number + distance), register
