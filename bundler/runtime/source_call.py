"""A launch's arguments as the source has them, turned into the list that the code takes."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, Protocol

from ...formats.base.errors import OffbinError, UsageError, suggestion
from ...formats.code.scalars import FLOAT, INTEGER, STRUCT, Slot
from ..model.names import short_name
from ..model.values import view_of
from .accessors import PARTS
from .captures import Capture, Parameters, captures_of, is_rounded, possible_accessor
from .pipeline import Bound
from .ranges import Extent, range_bytes

# For each argument of a list, its position in the code; None if the compiler removed it.
Positions = list[int | None]
_IGNORED = Capture(0, "", "")
_NUMBERED = re.compile(r"\bargument (\d+)\b")


class Lists(Protocol):
    """The argument lists that a launch takes as they are, in which an accessor is four."""

    source: Positions  # all, with the one that the compiler appends for specialization constants
    usual: Positions  # those that the programmer wrote
    forms: dict[int, Positions]  # each that may be given, by its length


class SourceCall:
    """The lists in which an accessor is one array or arguments have names.

    Attributes:
        parameters: those of the code, which print as the source's signature.
        plain: the numbers of positional arguments that need nothing from here.
    """

    def __init__(self, kernel: str, bound: Bound, lists: Lists) -> None:
        usual, spelled = lists.usual, lists.forms
        self._kernel, self._bound, self._usual, self._spelled = kernel, bound, usual, spelled
        self._all = [one for one in captures_of(bound, lists.source) if one.place < len(usual)]
        has_accessors = any(capture.accessor for capture in self._all)
        # Without an accessor, such a wrapper takes the whole lambda as one structure.
        self._user_range = self._all.pop(0) if has_accessors and is_rounded(kernel) else None
        self._kept = [capture for capture in self._all if capture.type]
        self._forms: dict[int, list[Capture]] = {}
        if has_accessors:
            self._forms = {len(form): form for form in (*_source_forms(self._all), self._kept)}
        self._orders: dict[tuple[Any, ...], list[Capture]] = {}
        self.parameters = Parameters(bound.parameters, f"({', '.join(map(str, self._kept))})")
        self.plain = frozenset(spelled.keys() - self._forms.keys())

    def call(
        self,
        launch: Callable[..., None],
        items: Extent,
        given: Sequence[Any],
        named: Mapping[str, Any],
        **options: Any,
    ) -> None:
        """Call `launch(items, *arguments, **options)` with the list that the code takes."""
        try:
            form = self._by_name(len(given), named) if named else self._by_count(given)
            arguments = self._expanded(form, (*given, *named.values()), items)
        except OffbinError as error:
            error.at(short_name(self._kernel))
            raise
        try:
            launch(items, *arguments, **options)
        except OffbinError as error:  # it counts in the list that the caller never saw
            labels = {str(one.place): _label(one, n) for n, one in enumerate(form) if one.type}
            error.args = (_NUMBERED.sub(lambda m: labels.get(m[1], m[0]), str(error)),)
            raise

    def _expanded(self, form: list[Capture], values: Sequence[Any], items: Extent) -> list[Any]:
        arguments: list[Any] = [None] * len(self._usual)
        if self._user_range and self._user_range.type:
            arguments[0] = range_bytes(items, self._user_range.range_size)
        for number, (capture, value) in enumerate(zip(form, values, strict=True)):
            try:
                if capture.accessor:
                    capture.accessor.fill(arguments, capture.place, value)
                elif capture.range_size and not isinstance(value, bytes):
                    arguments[capture.place] = range_bytes(value, capture.range_size)
                elif capture.type:
                    arguments[capture.place] = value
            except UsageError as error:
                raise error.at(_label(capture, number)) from None
        return arguments

    def _by_count(self, given: Sequence[Any]) -> list[Capture]:
        form, spelled = self._forms.get(len(given)), self._spelled.get(len(given))
        if form is None:
            raise UsageError(self._wrong_count(len(given)))
        is_same = spelled == [self._usual[one.place] for one in form]
        if spelled is None or is_same or not self._suits(spelled, given):
            return form
        # Bytes where the shorter form has an accessor are a range's.
        pairs = zip(form, given, strict=True)
        has_arrays = not any(one.accessor and isinstance(value, bytes) for one, value in pairs)
        if has_arrays and self._suits([self._usual[one.place] for one in form], given):
            raise UsageError(
                f"these {len(given)} arguments fit both the source's list and the compiler's; "
                f"give only {self.parameters}"
            )
        places = {position: place for place, position in enumerate(self._usual)}
        # The buffer of specialization constants has no place, as the launch supplies it.
        return [
            Capture(places[one], "", "kept") if one is not None and one in places else _IGNORED
            for one in spelled
        ]

    def _suits(self, positions: Positions, given: Sequence[Any]) -> bool:
        """Return whether the values are of the right sort, where two lists have one length."""
        slots = self._bound.parameters
        pairs = zip(positions, given, strict=True)
        return all(_is_sort_of(slots[one], value) for one, value in pairs if one is not None)

    def _wrong_count(self, count: int) -> str:
        usual, cause = self._usual, f"arguments, but {count} were given"
        if self._forms:
            return f"takes {len(self._kept)} {cause}: {self.parameters}"
        if is_rounded(self._kernel):
            return (
                f"takes {len(usual)} {cause}; it is parallel_for's wrapper for rounded ranges, "
                "so launch the kernel that it wraps"
            )
        maybe = (possible_accessor(self._bound, usual, place) for place in range(len(usual)))
        if any(one and one.parts for one in maybe):
            cause += "; the code marks no accessor, so give each as *offbin.accessor(array)"
        return f"takes {len(usual)} {cause}"

    def _by_name(self, count: int, named: Mapping[str, Any]) -> list[Capture]:
        key = (count, *named)
        if key not in self._orders:
            form = self._kept[:count]
            for name in named:
                if (capture := self._named(name)) in form:
                    raise UsageError(f"argument {capture.keyword}: is given twice")
                form.append(capture)
            if missing := [_label(one, n) for n, one in enumerate(self._kept) if one not in form]:
                raise UsageError(f"lacks {', '.join(missing)}; it takes {self.parameters}")
            self._orders[key] = form
        return self._orders[key]

    def _named(self, name: str) -> Capture:
        named = [capture for capture in self._all if capture.name]
        found = [one for one in named if one.keyword == name] or [
            one for one in named if name in (one.name, f"_arg_{one.name}")
        ]
        if kept := [capture for capture in found if capture.type]:
            return kept[0]
        if found:
            raise UsageError(f"argument {name}: the compiler removed it as unused; leave it out")
        if self._kept and not named:
            raise UsageError(
                f"has no argument {name}, as its code records no names; "
                "compile it with -fno-discard-value-names"
            )
        hint = suggestion(name, [one.keyword for one in named if one.type])
        if not hint and any(not (one.type or one.name) for one in self._all):
            hint = "; leave it out if the compiler removed it as unused"
        raise UsageError(f"has no argument {name} among {self.parameters}{hint}")


def _is_sort_of(slot: Slot, value: Any) -> bool:
    """Return whether a value is a structure's bytes, a number or an array, as the slot needs."""
    view = view_of(value)
    if slot.kind == STRUCT:
        return view is not None and view.nbytes == slot.size
    is_number = isinstance(value, int | float) or (view is not None and not view.ndim)
    if slot.kind in (INTEGER, FLOAT):
        return is_number
    return not is_number


def _label(capture: Capture, number: int) -> str:
    return f"argument {capture.keyword or number}"


def _source_forms(captures: list[Capture]) -> list[list[Capture]]:
    """Return the lists that have removed arguments too.

    Four removed arguments in a row may have been one accessor. The count tells how many were,
    but only if there is one such row.
    """
    rows = (list(row) for is_kept, row in groupby(captures, lambda c: bool(c.type)) if not is_kept)
    long = [row for row in rows if len(row) > PARTS]
    if len(long) != 1:
        return [captures]
    counts = range(len(long[0]) // (1 + PARTS) + 1)
    return [[one for one in captures if one not in long[0][: PARTS * n]] for n in counts]
