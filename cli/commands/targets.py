"""`offbin targets`."""

import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from ...bundler.reports.targets import Coverage, LibraryTargets, targets
from ...bundler.resolving.needs import Need
from ..options.common import Json, Paths, read_together
from ..render import terminal
from ..render.need_text import need_document

_LEGEND = {
    "native": "machine code for every kernel",
    "IR": "only PTX, SPIR-V or other IR, compiled at run time",
    "mixed": "machine code for some kernels, IR for the rest",
    "%": "the share of kernels with any code; the rest may be meant for other GPUs",
}


def command(paths: Paths, json: Json = False) -> int:
    """Show which GPUs each library has code for, and the oldest driver that it needs.

    Example: offbin targets .venv/lib/python3.12/site-packages
    """
    libraries, status = read_together(paths, targets)
    if json:
        terminal.print_json(libraries=list(map(_document, libraries)))
    elif not libraries:
        terminal.report("no device code")
    elif terminal.on_terminal():
        _print_tables(libraries, paths[0] if len(paths) == 1 else "")
    else:
        rows = (
            (library.file, one.target, _cell(one), _needs_text(one.needs))
            for library in libraries
            for one in library.targets
        )
        terminal.print_table((), rows)
    return status


def _document(library: LibraryTargets) -> dict[str, Any]:
    covered = [
        one._asdict() | {"code": _cell(one), "needs": list(map(need_document, one.needs))}
        for one in library.targets
    ]
    return library._asdict() | {"targets": covered}


def _cell(one: Coverage) -> str:
    covered = one.native + one.ir
    if not covered:
        return "-"
    if one.missing:
        return f"{100 * covered // (covered + one.missing) or '<1'}%"
    return "mixed" if one.native and one.ir else "native" if one.native else "IR"


def _needs_text(needs: Sequence[Need]) -> str:
    return ", ".join(map(str, needs)) or "-"


def _print_tables(libraries: Sequence[LibraryTargets], root: str) -> None:
    """Print a table for each vendor, since few libraries have code for more than one."""
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for library in libraries:
        for _, group in groupby(library.targets, lambda one: one.vendor):
            cells = list(group)
            row = [*map(_cell, cells), "; ".join(_oldest(cells)) or "-", _name(library, root)]
            tables.setdefault(tuple(one.target for one in cells), []).append(row)
    for titles, rows in tables.items():
        if len("  ".join(titles)) < shutil.get_terminal_size().columns:
            terminal.print_table((*titles, "NEEDS", "LIBRARY"), rows)
        else:
            terminal.print_lines(line for row in rows for line in _paragraph(titles, row))
        terminal.print_lines([""])
    shown = {cell for rows in tables.values() for row in rows for cell in row[:-2]}
    keys = [key for key in _LEGEND if any(cell.endswith(key) for cell in shown)]
    terminal.print_lines(f"{'N%' if key == '%' else key:7} {_LEGEND[key]}" for key in keys)


def _paragraph(titles: Sequence[str], row: Sequence[str]) -> Iterator[str]:
    """Yield a row of a table that is too wide: a line for the targets that have the same cell."""
    *cells, needs, name = row
    yield terminal.styled(terminal.safe(name), terminal.BOLD)
    for cell in dict.fromkeys(cell for cell in cells if cell != "-"):
        alike = " ".join(title for title, own in zip(titles, cells, strict=True) if own == cell)
        yield terminal.safe(f"  {cell:7} {alike}")
    yield f"  {'needs':7} {needs}"


def _oldest(cells: Sequence[Coverage]) -> Iterator[str]:
    """Yield the least that a library needs, and then what some targets need beyond that."""
    by_text: dict[str, list[str]] = {}
    in_order = sorted(cells, key=lambda one: [need[:2] for need in one.needs])
    for one in in_order:
        if one.needs:
            by_text.setdefault(_needs_text(one.needs), []).append(one.target)
    for place, (text, names) in enumerate(by_text.items()):
        where = names[0] if len(names) == 1 else f"{len(names)} targets"
        yield f"{text.split()[-1] if ',' not in text else text} for {where}" if place else text


def _name(library: LibraryTargets, root: str) -> str:
    """Return a library's name, less that of the one folder or package which was named."""
    name, folder = library.file, os.path.join(root, "")
    if root and name.startswith(folder):
        name = name.removeprefix(folder)
    elif root and name.startswith(f"{root}("):
        name = name.removeprefix(f"{root}(").replace(")", "", 1)
    return name + (f" ({library.files} files)" if library.files > 1 else "")
