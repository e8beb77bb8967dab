"""The plan for all launches whose arguments have the same types.

It holds a short step for each argument, and what has passed the checks already.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ...formats.base.errors import OffbinError, UsageError, within
from .arguments import Parameter, Signature
from .buffers import replace_read_only
from .loaded import Adaptor, Form, Launch, Loaded
from .ranges import Size3

MAX_REMEMBERED = 1024
# What libraries raise for an array that they cannot hand out, such as a sparse or a deleted one.
EXPORT_ERRORS = (AttributeError, BufferError, LookupError, RuntimeError, TypeError, ValueError)


class Plan:
    """Checks and launches arguments that have the types of `like`.

    `on_host` numbers those that lie in host memory, although their type is a device array's.
    """

    def __init__(
        self,
        signature: Signature,
        loaded: Loaded,
        like: Sequence[Any],
        on_host: frozenset[int] = frozenset(),
    ) -> None:
        self._signature, self._loaded, self._on_host = signature, loaded, on_host
        self._numbers = signature.numbers(len(like))
        self._blank: list[Any] = [signature.constants] * len(signature.parameters)
        self._adaptors: dict[int, Adaptor] = {}
        self._arrays: list[tuple[int, int, Callable[[Any, Any], Any], set[Hashable]]] = []
        self._others: list[tuple[int, int, Callable[[Any], Any]]] = []
        # Whether the types alone settle the forms, which is so without a host buffer.
        self._is_settled = signature.constants is None
        for position, number in self._numbers.items():
            with within(f"argument {number}"):
                self._add_step(position, number, like[number])
        self._settled: Launch | None = None
        self._launches: dict[tuple[int | type, ...], Launch] = {}
        self._variants: dict[int, Plan] = {}

    def _add_step(self, position: int, number: int, like: Any) -> None:
        parameter: Parameter = self._signature.parameters[position]
        may_be_on_device = parameter.takes_pointer and number not in self._on_host
        if adaptor := self._loaded.adaptor(like) if may_be_on_device else None:
            self._adaptors[position] = adaptor
            self._arrays.append((number, position, adaptor.read, set()))
        elif convert := parameter.converter(like):
            self._others.append((number, position, convert))
        else:
            self._others.append((number, position, parameter.take))
            self._is_settled = False

    def launch(self, given: Sequence[Any], total: Size3, local: Size3 | None, stream: Any) -> None:
        """Check the arguments, and launch the kernel."""
        bound = self._blank.copy()
        try:
            for number, position, read, passed in self._arrays:
                bound[position], traits = read(given[number], stream)
                if traits not in passed and not self._check(position, traits, passed):
                    break
            else:
                for number, position, convert in self._others:
                    bound[position] = convert(given[number])
                number = -1  # no array turned out to be on the host
        except OffbinError as error:
            raise error.at(f"argument {number}") from None
        except EXPORT_ERRORS as error:
            cause = str(error).partition("\n")[0]
            raise UsageError(f"argument {number}: its memory cannot be had: {cause}") from None
        if number >= 0:
            self._with_on_host(number, given).launch(given, total, local, stream)
        elif self._settled:
            self._settled(bound, total, local, stream)
        else:
            self._launch_any(bound, total, local, stream, len(given))

    def _check(self, position: int, traits: Hashable, passed: set[Hashable]) -> bool:
        """Check a device array and remember its traits, or return False if it is on the host."""
        layout = self._adaptors[position].layout(traits)
        if layout is None:
            return False
        self._signature.parameters[position].check_device_array(layout)
        if len(passed) >= MAX_REMEMBERED:
            passed.clear()
        passed.add(traits)
        return True

    def _with_on_host(self, number: int, like: Sequence[Any]) -> "Plan":
        if number not in self._variants:
            on_host = self._on_host | {number}
            self._variants[number] = Plan(self._signature, self._loaded, like, on_host)
        return self._variants[number]

    def _launch_any(
        self, bound: list[Any], total: Size3, local: Size3 | None, stream: Any, count: int
    ) -> None:
        """Launch by the forms that the values have, and refuse a write to a read-only buffer."""
        stand_ins = replace_read_only(bound)
        key = tuple([len(value) if type(value) is bytes else type(value) for value in bound])
        if (launch := self._launches.get(key)) is None:
            forms: list[Form] = [self._adaptors.get(i) or type(one) for i, one in enumerate(bound)]
            launch = self._launches[key] = self._loaded.launcher(forms)
            if self._is_settled:
                self._settled = launch
        launch(bound, total, local, stream)
        for position, before, memory in stand_ins:
            if memory != before:
                number = self._numbers.get(position, count)
                raise UsageError(f"argument {number}: is read-only, but the kernel writes to it")
