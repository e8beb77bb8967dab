"""What the commands that change a file print."""

from typing import TYPE_CHECKING

from ..process import ERROR
from . import terminal

if TYPE_CHECKING:
    from ...bundler.editing.apply import EditedFile, Outcome


def print_outcome(outcome: "Outcome", json: bool, shrinking: bool = False) -> int:
    """Print each file's sizes and the notes, and return the exit status.

    With `shrinking`, explain a file that did not.
    """
    for unread in outcome.unread:
        terminal.report(f"error: {unread}")
    status = ERROR if outcome.unread else 0
    if json:
        terminal.print_json(
            path=outcome.path,
            output=outcome.output,
            old_size=outcome.old_size,
            new_size=outcome.new_size,
            files=[file._asdict() for file in outcome.files],
            notes=outcome.notes,
            uncovered=[one._asdict() for one in outcome.uncovered],
            unread=outcome.unread,
        )
        return status
    lines = [*map(_line, outcome.files)]
    if len(lines) > 1:
        lines.append(f"total: {_sizes(outcome.old_size, outcome.new_size)}")
    lines += [f"note: {note}" for note in outcome.notes if note not in outcome.unread]
    if shrinking and any(f.changed and f.new_size >= f.old_size for f in outcome.files):
        lines.append("note: freed bytes become zeros where they are pinned or fill few pages")
    if outcome.output is None:
        lines.append("dry run: nothing was written")
    terminal.print_lines(map(terminal.safe, lines))
    return status


def _line(file: "EditedFile") -> str:
    if not file.changed:
        return f"{file.path}: unchanged"
    images = terminal.count(file.kept + file.removed, "image")
    kept = f", kept {file.kept} of {images}" if file.removed else ""
    return f"{file.path}: {_sizes(file.old_size, file.new_size)}{kept}"


def _sizes(old: int, new: int) -> str:
    return f"{terminal.rounded_size(old)} -> {terminal.rounded_size(new)} ({new / old - 1:+.0%})"
