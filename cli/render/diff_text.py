"""A `Difference` for people: its summary, and its details."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from ...bundler.model.names import demangle, family, some
from ...bundler.reports.diff import Change, Difference
from ...bundler.reports.diff_resources import Regression
from ...bundler.reports.diff_summary import Summary, Tally, Totals
from .family_text import clipped
from .terminal import count, rounded_size

Namer = Callable[[Iterable[str]], Mapping[str, str]]  # gives what to print for mangled names
_NOTHING = Totals(0, 0, 0, 0)
_FIGURES = {"stack_bytes": "bytes of stack", "shared_bytes": "bytes of shared memory"}
_CHANGED, _MOVED, _BESIDE = "changed", "gained or lost an image", "only in a changed image"


def limited(lines: Sequence[str], limit: int | None) -> list[str]:
    """Return at most `limit` lines, of which the last then counts the rest."""
    if limit is None or len(lines) <= limit:
        return list(lines)
    return [*lines[: limit - 1], f"  ... and {len(lines) - limit + 1} more"]


def totals(result: Difference) -> list[str]:
    """Return the sizes of both sides, and the numbers of kernels that differ."""
    summary = result.summary
    old, new = summary.old, summary.new
    lines = []
    if summary.old_size is not None and summary.new_size is not None:
        lines.append(f"file         {_sizes(summary.old_size, summary.new_size)}")
    unpacked = f"; unpacked {_sizes(old.unpacked, new.unpacked)}"
    is_packed = (old.stored, new.stored) != (old.unpacked, new.unpacked)
    kinds = Counter(map(_kind, result.changed.values()))
    counts = {"added": len(result.added), "removed": len(result.removed)} | {
        kind: kinds[kind] for kind in (_CHANGED, _MOVED, _BESIDE)
    }
    differing = ", ".join(f"{number} {what}" for what, number in counts.items() if number)
    return [
        *lines,
        f"device code  {_sizes(old.stored, new.stored)}{unpacked if is_packed else ''}",
        f"images       {_numbers(old.images, new.images)}",
        f"kernels      {_numbers(old.kernels, new.kernels)}{': ' if differing else ''}{differing}",
    ]


def _kind(changes: Sequence[Change]) -> str:
    kinds = {change.what for change in changes}
    return _CHANGED if kinds - {"copies", "image"} else _MOVED if "copies" in kinds else _BESIDE


def _numbers(old: int, new: int) -> str:
    return str(old) if old == new else f"{old} -> {new}"


def _sizes(old: int, new: int) -> str:
    if old == new:
        return rounded_size(old)
    growth = f"{'+' if new > old else '-'}{rounded_size(abs(new - old))}"
    return f"{rounded_size(old)} -> {rounded_size(new)} ({growth})"


def libraries(summary: Summary, limit: int | None) -> list[str]:
    """Return the libraries that differ in their figures, unless each side is just one."""
    return _tallies("libraries", summary.libraries, limit) if len(summary.libraries) > 1 else []


def targets(summary: Summary, limit: int | None) -> list[str]:
    """Return the targets that differ in their figures."""
    return _tallies("targets", summary.targets, limit)


def _tallies(title: str, tallies: Sequence[Tally], limit: int | None) -> list[str]:
    def weight(one: Tally) -> tuple[bool, bool, bool, bool, int]:
        growth = (one.new or _NOTHING).stored - (one.old or _NOTHING).stored
        return bool(one.new), not one.lost, bool(one.old), not one.gained, -abs(growth)

    differing = sorted((t for t in tallies if t.old != t.new or t.gained or t.lost), key=weight)
    if not differing:
        return []
    gained, lost = sum(not one.old for one in tallies), sum(not one.new for one in tallies)
    head = f"{title}: {gained} gained, {lost} lost, {len(tallies) - gained - lost} in both"
    return [head, *limited(list(map(_tally, differing)), limit)]


def _tally(one: Tally) -> str:
    if not (one.old and one.new):
        own = one.old or one.new or _NOTHING
        figures = f"{rounded_size(own.stored)}, {count(own.kernels, 'kernel')}"
        return f"  {'lost  ' if one.old else 'gained'}  {one.name}: {figures}"
    noun = "kernel" if one.old.kernels == one.new.kernels == 1 else "kernels"
    kernels = f"{_numbers(one.old.kernels, one.new.kernels)} {noun}"
    text = f"          {one.name}: {_sizes(one.old.stored, one.new.stored)}, {kernels}"
    for word, names in (("lost", one.lost), ("gained", one.gained)):
        text += f"; {word} {some(names, 4)}" if names else ""
    return text


def regressions(found: Sequence[Regression], namer: Namer, limit: int | None) -> list[str]:
    """Return the regressions, the gravest first. With a `limit`, each family's gravest alone."""
    if not found:
        return []
    kernels: dict[str, set[str]] = {}
    for one in found:
        is_new_spill = one.resource == "spills" and not one.old
        what = "a new spill" if is_new_spill else f"more {one.resource}"
        kernels.setdefault(what.replace("shared", "shared memory"), set()).add(one.kernel)
    counts = ", ".join(f"{len(names)} with {what}" for what, names in kernels.items())
    head = (
        f"resource regressions in {count(len({one.kernel for one in found}), 'kernel')}: {counts}"
    )
    shown = found
    if limit is not None and len(found) > limit:
        firsts: dict[tuple[str, str], Regression] = {}
        for one in found:
            if len(firsts) < (limit - 1) // 2:
                firsts.setdefault((_family(one.kernel), one.resource), one)
        shown = list(firsts.values())
    names = namer(one.kernel for one in shown)
    lines, last = [head], None
    for one in shown:
        if one.kernel != last:
            lines.append(f"  {names[one.kernel]}")
        last = one.kernel
        figure = _FIGURES.get(one.figure, one.figure.replace("_", " "))
        doubt = ", which may be spills" * one.may_be_spills
        lines.append(f"    {one.target}: {one.old} -> {one.new or 'unbounded'} {figure}{doubt}")
    more = [f"  ... and {len(found) - len(shown)} more"] if len(found) > len(shown) else []
    return [*lines, *more]


@cache
def _family(name: str) -> str:
    return family(demangle(name))


def families(result: Difference, limit: int) -> list[str]:
    """Return the families of which most kernels were added, removed or changed."""
    changed = [name for name, changes in result.changed.items() if _kind(changes) == _CHANGED]
    columns = [Counter(map(_family, names)) for names in (result.added, result.removed, changed)]
    lines = [
        "".join(f"{column[name] or '-':>9}" for column in columns) + f"  {clipped(name)}"
        for name, _ in sum(columns, Counter[str]()).most_common()
    ]
    return ["    added  removed  changed  family", *limited(lines, limit)] if lines else []


def detail_count(result: Difference) -> int:
    """Return how many lines `details` gives, without making them."""
    changes = sum(1 + len(found) for found in result.changed.values())
    return len(result.added) + len(result.removed) + changes


def details(result: Difference, namer: Namer) -> Iterator[str]:
    """Yield each kernel that was removed, added or changed, the last with its changes."""
    names = namer([*result.removed, *result.added, *result.changed])
    yield from (f"- {names[name]}" for name in result.removed)
    yield from (f"+ {names[name]}" for name in result.added)
    for name, changes in result.changed.items():
        yield f"~ {names[name]}"
        yield from (f"    {change.target}: {_text(change)}" for change in changes)


def _text(change: Change) -> str:
    _, what, old, new = change
    if what == "copies":
        return "added" if not old else "removed" if not new else f"{old} copies -> {new}"
    if what == "code":
        return f"code changed, {old} -> {new} bytes"
    if what == "image":
        return f"its image changed, {old} -> {new} bytes, perhaps only for other kernels"
    return f"{what}: {_value(old)} -> {_value(new)}"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} {_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return ", ".join(map(_value, value)) or "none"
    return "absent" if value is None else str(value) or '""'
