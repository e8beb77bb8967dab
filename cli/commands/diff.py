"""`offbin diff`."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from ...bundler.model.filters import select
from ...bundler.model.names import demangle, shortened
from ...bundler.reading import scan
from ...bundler.reports.diff import Difference, Pair, diff
from ...bundler.reports.diff_resources import WATCHED
from ...bundler.reports.diff_sides import NO_KERNEL
from ...formats.base.errors import OffbinError, UsageError
from ..options.common import Json, KernelFilter, Mangled, TargetFilter
from ..process import ERROR
from ..render import diff_text, terminal

_TWO_SCREENS, _SMALL = 79, 50  # the lines of the whole output, and of details that come unasked
_ROWS, _REGRESSION_ROWS, _UNREAD_ROWS = 10, 13, 4
_COLOURS = {"+": terminal.GREEN, "-": terminal.RED}


def command(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The earlier file, package or folder.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The later file, package or folder.")],
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="List every library, regression and kernel.")
    ] = False,
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit with 1 only if a kernel now needs more registers, shared memory or stack, "
            "or spills more.",
        ),
    ] = False,
    resource: Annotated[
        list[str] | None,
        typer.Option(
            metavar="|".join(WATCHED),
            help="Count only the growth of this resource as a regression. Repeatable.",
        ),
    ] = None,
    mangled: Mangled = False,
    json: Json = False,
) -> int:
    """Compare the kernels, properties and sizes of two files.

    With --kernel, the changes to that kernel's code are shown too. The exit status is 0 only if
    everything was compared and is the same.

    Example: offbin diff libfoo.so.1 libfoo.so.2 --target sm_90
    """
    watched = [name for names in resource or WATCHED for name in names.split(",")]
    if unknown := [name for name in watched if name not in WATCHED]:
        raise UsageError(f"there is no resource {unknown[0]}; choose from {', '.join(WATCHED)}")
    result = _compared(old, new, target, kernel)
    result = result._replace(regressions=[r for r in result.regressions if r.counts_as(watched)])

    def whole(names: Iterable[str]) -> dict[str, str]:
        return {name: name if mangled else demangle(name) for name in names}

    if json:
        _print_json(result, with_code=bool(kernel))
    elif result.same:
        terminal.print_lines(["same device code and properties"])
    elif kernel:
        _print_kernels(result, whole)
    else:
        _print_blocks(_summary(result, whole if mangled or verbose else shortened, verbose))
    if not fail_on_regression:
        return 0 if result.same else 1
    # What was not compared may hide a regression.
    return 1 if result.regressions else ERROR if result.not_compared else 0


def _compared(old: str, new: str, target: list[str] | None, kernel: list[str] | None) -> Difference:
    fats = [scan.open(path) for path in (old, new)]
    chosen = [select(fat.images, target=target) for fat in fats]
    nothing = UsageError(f"nothing in {old} or {new} passes the filters")
    if target and not any(chosen):
        raise nothing
    result = diff(fats[0], fats[1], *chosen)
    if not kernel:
        return result
    if not (wanted := result.named([*chosen[0], *chosen[1]], kernel)):
        raise nothing
    return result.about(wanted)


def _summary(result: Difference, namer: diff_text.Namer, verbose: bool) -> list[list[str]]:
    rows = None if verbose else _ROWS
    blocks = [
        diff_text.totals(result),
        diff_text.libraries(result.summary, rows),
        diff_text.targets(result.summary, rows),
        diff_text.regressions(result.regressions, namer, None if verbose else _REGRESSION_ROWS),
        diff_text.limited(_not_compared(result), None if verbose else _UNREAD_ROWS),
    ]
    room = _TWO_SCREENS - sum(len(block) + 1 for block in blocks if block)
    if verbose or diff_text.detail_count(result) <= min(room, _SMALL):
        return [*blocks, list(diff_text.details(result, namer))]
    hint = "--verbose lists everything, and --kernel K shows how a kernel's code changed."
    return [*blocks, diff_text.families(result, _ROWS), [hint]]


def _not_compared(result: Difference) -> list[str]:
    return [f"? not compared: {text}" for text in result.not_compared]


def _print_blocks(blocks: Iterable[list[str]]) -> None:
    lines = [line for block in blocks if block for line in ("", *block)]
    terminal.print_lines(map(terminal.safe, lines[1:]))


def _print_kernels(result: Difference, namer: diff_text.Namer) -> None:
    regressions = diff_text.regressions(result.regressions, namer, None)
    _print_blocks([list(diff_text.details(result, namer)), regressions, _not_compared(result)])
    names = shortened(result.pairs)
    for name, pairs in sorted(result.pairs.items()):
        for pair in pairs:
            lines, reason = _code(name, pair)
            where = f"{names[name]}: {pair.target}"
            if lines:
                numbers = (("---", pair.old.index), ("+++", pair.new.index))
                lines = [*(f"{mark} {where}, image {index}" for mark, index in numbers), *lines]
            else:
                lines = [f"? {where}: {reason}" if reason else f"= {where}: the same instructions"]
            terminal.print_lines(["", *map(_coloured, map(terminal.safe, lines))])


def _coloured(line: str) -> str:
    return terminal.styled(line, _COLOURS[line[0]]) if line[0] in _COLOURS else line


def _code(kernel: str, pair: Pair) -> tuple[list[str] | None, str | None]:
    """Return the diff of a kernel's code, or else why there is none."""
    from ...bundler.reports.diff_code import code_diff

    if kernel == NO_KERNEL:
        return None, "there is no kernel to show"
    try:
        return code_diff(pair.old, pair.new, kernel), None
    except OffbinError as error:
        return None, f"cannot show the code: {error}"


def _print_json(result: Difference, with_code: bool) -> None:
    changed = []
    for name, changes in result.changed.items():
        entry: dict[str, Any] = {"name": name, "changes": [one._asdict() for one in changes]}
        if with_code:
            entry["code"] = [_code_json(name, pair) for pair in result.pairs.get(name, ())]
        changed.append(entry)
    terminal.print_json(
        same=result.same,
        added=result.added,
        removed=result.removed,
        changed=changed,
        not_compared=result.not_compared,
        summary=_plain(result.summary),
        regressions=_plain(result.regressions),
    )


def _code_json(kernel: str, pair: Pair) -> dict[str, Any]:
    lines, reason = _code(kernel, pair)
    images = {"old_image": pair.old.index, "new_image": pair.new.index}
    return {"target": pair.target, **images, "diff": lines, "error": reason}


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {key: _plain(item) for key, item in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
