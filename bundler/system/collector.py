"""Keeping Python's cycle collector out of the way of a long call.

A call on a large file makes millions of objects that live until it ends. By default the collector
looks through them again and again, which takes a third of the time and frees nothing.
"""

import gc
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_RARELY = 499_999  # new objects between collections; no number that a program would choose too


def collecting_rarely(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Return `function`, made to raise the collector's threshold while it runs.

    The collector stays on, so the garbage of other threads is still freed. Only the call that
    raised the threshold restores it, and not if the program has set its own meanwhile.
    """

    @wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        usual = gc.get_threshold()[0]
        if not 0 < usual < _RARELY:  # 0 turns collection off
            return function(*arguments, **keywords)
        try:
            gc.set_threshold(_RARELY)
            return function(*arguments, **keywords)
        finally:
            if gc.get_threshold()[0] == _RARELY:
                gc.set_threshold(usual)

    return call
