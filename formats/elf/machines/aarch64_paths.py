"""Following an address through AArch64 code, from the instruction that starts it to each use.

ADRP gives only a page of 4 KiB. The rest is in an ADD, a load or a store, which may be far away and
need not be the only one. A finished address may be an *anchor*, from which compilers reach the
other data of its section with no relocation. So both are followed along every branch, through
copies and the stack frame, until their register is written.

No branch shows the way to a case of a jump table, nor to an exception handler that no unwind table
names. Where one may be next, every instruction of the function counts that uses the register.
"""

from typing import NamedTuple

from .aarch64_code import INSTRUCTION, PAGE, Code, frame_slots
from .aarch64_instructions import STACK_POINTER, Effect, Flow, effect_of
from .editing import Mentions

ANCHOR_REACH = range(-256, PAGE)  # GCC's, which is the widest
_KEPT_BY_CALLS = range(19, 30)
_MAX_SUMS = 4  # the page's rest, two for a distance from an anchor, and one for a field
_MAX_STEPS = 3_000_000  # for one section. Addresses that are not followed by then count as lost.


class Value(NamedTuple):
    """An address in a register, just before the instruction `at`."""

    at: int
    register: int
    address: int
    sums: int  # how many instructions have added to it; 0 for a page
    is_sure: bool = True  # the way here has no guess in it, such as that a call returns


class Follower:
    """A collector of the addresses in `wanted` that code forms from the values that it is given."""

    def __init__(self, code: Code, wanted: range) -> None:
        self.found = Mentions({}, {}, {}, {}, {})
        self.loads: set[tuple[int, int]] = set()  # of a 64-bit register: instruction, address
        self._code, self._wanted = code, wanted
        # An anchor belongs to the section that it serves, but may lie just past its end. GCC
        # puts the first at the start, and needs no other for a page of data.
        overhang = -ANCHOR_REACH.start if len(wanted) > PAGE else 0
        self.anchors = range(wanted.start, wanted.stop + overhang)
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
                self.found.taken[address], self.found.takers[at] = at, address
                if sums < _MAX_SUMS:
                    (to,) = effect.written
                    self._pending.append(Value(after, to, address, sums + 1, is_sure))
        if register in effect.copied:
            self._pending += (value._replace(at=after, register=to) for to in effect.written)
            self._is_lost |= is_sure and not sums and not effect.written
        if register in effect.stored:
            reloads = [
                value._replace(at=reload + INSTRUCTION, register=to, is_sure=False)
                for slot, saved in frame_slots(effect, effect.stored)
                if saved == register
                for reload, to in self._code.function(self._code.extent(at, 1)).reloads[slot]
            ]
            self._pending += reloads
            self._is_lost |= is_sure and not sums and not reloads

    def _go_on(self, value: Value, effect: Effect) -> None:
        at, register, address, sums, is_sure = value
        code, flow = self._code, effect.flow
        if flow in (Flow.JUMP, Flow.BRANCH):
            target = code.target(at, effect)
            self._is_lost |= target == at
            if not self._is_handed_over(value, target):
                self._pending.append(Value(target, register, address, sums, is_sure))
        if flow in (Flow.NEXT, Flow.BRANCH) and register not in effect.written:
            self._pending.append(Value(at + INSTRUCTION, register, address, sums, is_sure))
        elif flow is Flow.SWITCH and not code.is_tail_call(at):
            self._guess(value, code.extent(at, 2))  # it may precede its function's prologue
        elif flow in (Flow.CALL, Flow.CALL_POINTER):
            self._call(value, effect)
        if effect.accessed and register in _KEPT_BY_CALLS:  # as with -fnon-call-exceptions
            self._throw(value)

    def _call(self, value: Value, effect: Effect) -> None:
        at, register, address, sums, _ = value
        code, is_kept = self._code, register in _KEPT_BY_CALLS
        frame = code.frame_around(at)
        if is_kept and frame:
            self._throw(value)
        elif is_kept:
            self._guess(value, code.extent(at, 1))
        if effect.flow is Flow.CALL:
            target = code.target(at, effect)
            if code.may_be_outlined(target) and not self._is_handed_over(value, target):
                self._pending.append(Value(target, register, address, sums, False))
            is_kept = is_kept or code.keeps(target, register)
        # A call that ends its function does not return.
        if is_kept and (not frame or at + INSTRUCTION in frame.extent):
            self._pending.append(Value(at + INSTRUCTION, register, address, sums, False))

    def _throw(self, value: Value) -> None:
        if (frame := self._code.frame_around(value.at)) and (handler := frame.handler(value.at)):
            self._pending.append(value._replace(at=handler, is_sure=False))

    def _is_handed_over(self, value: Value, target: int) -> bool:
        """Tell whether a value is the record for a runtime, whose reading of it does not count."""
        return value.register == 0 and value.sums > 0 and target in self._code.registrars()

    def _guess(self, value: Value, extent: range) -> None:
        if (guess := (extent, value.register, value.address, value.sums)) not in self._guessed:
            self._guessed.add(guess)
            for at in self._code.function(extent).users[value.register]:
                self._code.steps += 1
                # Every way to an instruction that finishes a page brings the same page.
                if value.sums or not self._code.is_set_before(at, value.register):
                    self._use(value._replace(at=at, is_sure=False), effect_of(self._code.word(at)))
