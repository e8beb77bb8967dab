"""What the commands that change a file share: where the result goes, and how it is reported."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from . import terminal
from .options import Json

if TYPE_CHECKING:
    from ..bundler.editing.apply import EditedFile, Outcome

__all__ = ["AllowEmpty", "DryRun", "InPlace", "Input", "Json", "Output", "Pin", "Runtimes"]

Input = Annotated[str, typer.Argument(metavar="PATH", help="A file, archive, wheel or folder.")]
Output = Annotated[
    str | None, typer.Option("-o", "--output", metavar="PATH", help="Where to write the result.")
]
InPlace = Annotated[bool, typer.Option("--in-place", help="Replace the input.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Give the exact size, and write nothing.")]
AllowEmpty = Annotated[
    bool, typer.Option("--allow-empty", help="Let a file lose all its device code.")
]
Pin = Annotated[bool, typer.Option("--pin", help="Move no container: safer, and saves less.")]
Runtimes = Annotated[
    list[str] | None,
    typer.Option(
        "--runtime",
        metavar="NAME=VERSION",
        help="The oldest runtime that must read the result, such as rocm=6.4. Repeatable.",
    ),
]


def named_runtimes(lists: Iterable[str] | None) -> dict[str, str]:
    pairs = (item.strip().partition("=") for text in lists or () for item in text.split(","))
    return {name: version for name, _, version in pairs}


def print_outcome(outcome: "Outcome", json: bool) -> None:
    if json:
        terminal.print_json(
            path=outcome.path,
            output=outcome.output,
            old_size=outcome.old_size,
            new_size=outcome.new_size,
            files=[file._asdict() for file in outcome.files],
            notes=outcome.notes,
        )
        return
    lines = [*map(_line, outcome.files)]
    if len(lines) > 1:
        lines.append(f"total: {_sizes(outcome.old_size, outcome.new_size)}")
    lines += [f"note: {note}" for note in outcome.notes]
    if outcome.output is None:
        lines.append("dry run: nothing was written")
    terminal.print_lines(map(terminal.safe, lines))


def _line(file: "EditedFile") -> str:
    if not file.changed:
        return f"{file.path}: unchanged"
    images = terminal.count(file.kept + file.removed, "image")
    kept = f", kept {file.kept} of {images}" if file.removed else ""
    return f"{file.path}: {_sizes(file.old_size, file.new_size)}{kept}"


def _sizes(old: int, new: int) -> str:
    return f"{terminal.rounded_size(old)} -> {terminal.rounded_size(new)} ({new / old - 1:+.0%})"
