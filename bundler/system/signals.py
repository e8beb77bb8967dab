"""Signals that would end the process while it has files to finish or to remove."""

import signal
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, Self

ENDING = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
    if hasattr(signal, name)
]


class _Ended(BaseException):
    """The exception that unwinds the stack, after which the signal takes its default action."""


class SignalGuard:
    """A context that lets its block clean up, or finish a step, before a signal ends the process.

    Until `hold` is called, a signal interrupts the block. From then on it waits for the block's
    end. Either way it has the effect that the program had chosen for it. Python lets only the
    main thread handle signals, so in another thread the guard does nothing.
    """

    def __init__(self) -> None:
        self._before: dict[int, Any] = {}
        self._waiting: list[int] = []
        self._is_holding = False

    def __enter__(self) -> Self:
        native = _handled_natively()
        with suppress(ValueError):  # not the main thread
            for number in ENDING:
                handler = signal.getsignal(number)
                if callable(handler) or (handler == signal.SIG_DFL and not native(number)):
                    self._before[number] = signal.signal(number, self._receive)
        return self

    def hold(self) -> None:
        """Make signals wait until the block ends."""
        self._is_holding = True

    @property
    def is_pending(self) -> bool:
        """Whether a signal has waited for the block to end."""
        return bool(self._waiting)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self._is_holding:
            self._waiting.append(number)
            return
        self._is_holding = True  # a second signal must not interrupt the cleaning
        handler = self._before.get(number)
        if not callable(handler):
            self._waiting.append(number)
            raise _Ended
        handler(number, frame)
        self._is_holding = False

    def __exit__(self, *_: object) -> None:
        for number, handler in reversed(self._before.items()):  # SIGINT, which raises, goes last
            signal.signal(number, handler)
        for number in sorted(set(self._waiting), key=lambda n: callable(self._before.get(n))):
            if callable(handler := self._before.get(number)):
                handler(number, None)
            else:
                signal.raise_signal(number)


def _handled_natively() -> Callable[[int], bool]:
    """Return a test for whether C code has installed a handler for a signal.

    Python reports such a handler as the default, and could not put it back.
    """
    mask = 0
    with suppress(OSError), open("/proc/self/status", "rb", buffering=0) as status:
        mask = int(status.readall().partition(b"SigCgt:")[2].partition(b"\n")[0] or b"0", 16)
    return lambda number: bool(mask >> (number - 1) & 1)
