"""What the commands that change a file print."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..process import ERROR
from . import terminal

if TYPE_CHECKING:
    from ...bundler.editing.outcome import EditedFile, Outcome
    from ...bundler.model.image import Origin
    from ...bundler.model.notes import Note

_IN_FULL = 3  # so many files, or notes, need no summing up
_CHARACTERS_IN_FULL = 600
_SAVINGS, _LEFT_CAUSES, _OTHER_CAUSES = 5, 4, 4  # the lines that each part of a summary may take
_ZEROS = (
    "no smaller, as the freed bytes become zeros; a linked file shrinks only by about 16 kB or "
    "more, and not with --pin or before a container that must stay"
)


def print_outcome(
    outcome: "Outcome", json: bool, shrinking: bool = False, verbose: bool = False
) -> int:
    """Print the sizes and the notes, and return the exit status.

    With `shrinking`, explain a file that did not. Without `verbose`, sum up what is long.
    """
    if json:
        terminal.print_json(**_document(outcome))
    else:
        _print([outcome], _size_lines(outcome, verbose), shrinking, verbose)
    return _report_unread([outcome])


def print_outcomes(
    outcomes: Sequence["Outcome"],
    json: bool,
    shrinking: bool = False,
    verbose: bool = False,
    labels: Sequence[str] = (),
) -> int:
    """Print a line for each of several results, then their notes; return the exit status.

    `labels` name the results of one input. Those of several inputs go by their paths.
    """
    if len(outcomes) == 1 and not labels:
        return print_outcome(outcomes[0], json, shrinking, verbose)
    if json:
        documents = [*map(_document, outcomes)]
        for document, label in zip(documents, labels, strict=False):
            document["name"] = label
        terminal.print_json(outcomes=documents)
        return _report_unread(outcomes)
    lines, common = [], []
    for outcome, label in zip(outcomes, labels or [one.path for one in outcomes], strict=True):
        lines.append(f"{label}: {_change(outcome.files)}")
        if verbose and (outcome.members or len(outcome.files) > 1):
            lines += (f"  {_line(part)}" for part in _parts(outcome))
        # A note that holds for only some of an input's results stands with each of those.
        siblings = [set(one.notes) for one in outcomes if one.path == outcome.path]
        shared = set.intersection(*siblings)
        own = [note for note in _notes([outcome]) if note not in shared]
        lines += (f"  {line}" for line in _note_lines(own, in_full=verbose))
        common.append(outcome._replace(notes=tuple(n for n in outcome.notes if n in shared)))
    if not labels:
        lines.append(f"total: {_change([file for one in outcomes for file in one.files])}")
    _print(common, lines, shrinking, verbose)
    return _report_unread(outcomes)


def _report_unread(outcomes: Sequence["Outcome"]) -> int:
    unread = dict.fromkeys(note for outcome in outcomes for note in outcome.unread)
    for note in unread:
        terminal.report(f"error: {note}")
    return ERROR if unread else 0


def _document(outcome: "Outcome") -> dict[str, Any]:
    return {
        "path": outcome.path,
        "output": outcome.output,
        "old_size": outcome.old_size,
        "new_size": outcome.new_size,
        "files": [file._asdict() for file in outcome.files],
        "members": [member._asdict() for member in outcome.members],
        "notes": outcome.notes,
        "causes": [
            {"cause": own[0].cause, "left": own[0].is_left, "size": _size(own), "notes": own}
            for own in _by_cause(_notes([outcome]))
        ],
        "uncovered": [one._asdict() for one in outcome.uncovered],
        "unread": outcome.unread,
        "removable_size": outcome.removable_size,
    }


def _print(
    outcomes: Sequence["Outcome"], sizes: Iterable[str], shrinking: bool, verbose: bool
) -> None:
    lines, notes = list(sizes), _notes(outcomes)
    is_summed_up = not (verbose or _are_few(notes))
    lines += _note_lines(notes, in_full=not is_summed_up)
    if shrinking and (paths := [one.path for one in outcomes if _kept_size(one, verbose)]):
        more = f" and {len(set(paths)) - 1} more" if len(set(paths)) > 1 else ""
        lines.append(f"note: {paths[0]}{more}: {_ZEROS}")
    if is_summed_up:
        lines.append(f"--verbose lists every file and all {len(notes)} notes")
    if all(outcome.output is None for outcome in outcomes):
        lines.append("dry run: nothing was written")
    terminal.print_lines(map(terminal.safe, lines))


def _kept_size(outcome: "Outcome", verbose: bool) -> bool:
    """Return whether an input changed, yet none of its files shrank; with `verbose`, not all."""
    kept = [file.new_size >= file.old_size for file in outcome.files if file.changed]
    return any(kept) and (verbose or all(kept))


def _note_lines(notes: Sequence["Note"], in_full: bool) -> Iterable[str]:
    return (f"note: {note}" for note in notes) if in_full else _grouped(notes)


def _are_few(notes: Sequence["Note"]) -> bool:
    """Return whether the notes read well in full: they are short, and none repeats a cause."""
    is_short = len(notes) <= _IN_FULL and sum(map(len, notes)) <= _CHARACTERS_IN_FULL
    return len(notes) == 1 or (is_short and len(_by_cause(notes)) == len(notes))


def _size_lines(outcome: "Outcome", verbose: bool) -> Iterator[str]:
    files, parts = outcome.files, _parts(outcome)
    if verbose or len(files) <= _IN_FULL:
        yield from map(_line, files)
    if verbose:
        yield from (f"  {_line(member)}" for member in outcome.members)
    if len(files) > 1:
        changed = sum(file.changed and not file.deleted for file in files)
        yield f"total: {_change(files)}, changed {changed} of {len(files)} files"
    if not verbose and (parts is not files or len(files) > _IN_FULL):
        yield from _largest(parts, outcome.path, unpacked=parts is not files)


def _parts(outcome: "Outcome") -> Sequence["EditedFile"]:
    """Return the members of a single wheel, and else the files."""
    return (len(outcome.files) == 1 and outcome.members) or outcome.files


def _largest(files: Sequence["EditedFile"], root: str, unpacked: bool) -> Iterator[str]:
    """Yield the files whose sizes changed most."""
    ranked = sorted(files, key=lambda file: -abs(file.old_size - file.new_size))
    shown = [file for file in ranked[:_SAVINGS] if file.old_size != file.new_size]
    if shown:
        grew = any(file.new_size > file.old_size for file in shown)
        yield f"largest {'changes' if grew else 'savings'}{', unpacked' if unpacked else ''}:"
    for file in shown:
        gone = file.deleted and not file.new_size
        what = "deleted" if gone else _sizes(file.old_size, file.new_size)
        name = file.path[len(root) + 1 : -1] if unpacked else os.path.relpath(file.path, root)
        yield _row(abs(file.old_size - file.new_size), f"{name}: {what}")


def _line(file: "EditedFile") -> str:
    if file.deleted and not file.new_size:
        return f"{file.path}: deleted ({terminal.rounded_size(file.old_size)})"
    return f"{file.path}: {_change([file])}"


def _change(files: Sequence["EditedFile"]) -> str:
    if not any(file.changed for file in files):
        return "unchanged"
    parts = [_sizes(sum(file.old_size for file in files), sum(file.new_size for file in files))]
    if removed := sum(file.removed for file in files):
        kept = sum(file.kept for file in files)
        parts.append(f"kept {kept} of {terminal.count(kept + removed, 'image')}")
    if deleted := sum(file.deleted for file in files):
        parts.append(f"deleted {terminal.count(deleted, 'file')}")
    return ", ".join(parts)


def _sizes(old: int, new: int) -> str:
    share = " (same size)" if new == old else f" ({new / old - 1:+.0%})" if old else ""
    return f"{terminal.rounded_size(old)} -> {terminal.rounded_size(new)}{share}"


def _notes(outcomes: Sequence["Outcome"]) -> list["Note"]:
    """Return each note once, without those that are reported as errors."""
    from ...bundler.model.notes import Note

    unread = {note for outcome in outcomes for note in outcome.unread}
    notes = dict.fromkeys(note for outcome in outcomes for note in outcome.notes)
    return [Note.of(note) for note in notes if note not in unread]


def _by_cause(notes: Sequence["Note"]) -> list[list["Note"]]:
    """Return the notes of each cause. The most bytes come first, in each list and among them."""
    groups: dict[tuple[bool, str], list[Note]] = {}
    for note in sorted(notes, key=lambda note: -note.size):
        groups.setdefault((note.is_left, note.cause), []).append(note)
    return sorted(groups.values(), key=lambda own: -_size(own))


def _size(notes: Sequence["Note"]) -> int:
    return sum(note.size for note in notes)


def _grouped(notes: Sequence["Note"]) -> Iterator[str]:
    """Yield a line for each of the weightiest causes."""
    groups = _by_cause(notes)
    left = [own for own in groups if own[0].is_left]
    if left:
        yield "left as it is:"
    for own in left[:_LEFT_CAUSES]:
        yield _row(_size(own), own[0].cause + _places(own))
    if rest := left[_LEFT_CAUSES:]:
        yield _row(sum(map(_size, rest)), f"for {terminal.count(len(rest), 'other cause')}")
    others = [own for own in groups if not own[0].is_left]
    for own in others[:_OTHER_CAUSES]:
        yield f"note: {own[0].cause}{_places(own)}"
    if rest := others[_OTHER_CAUSES:]:
        yield f"note: and {terminal.count(len(rest), 'other kind')} of note"


def _places(notes: Sequence["Note"]) -> str:
    """Return the name of the notes' first file, and how many more there are."""
    origins = list(dict.fromkeys(note.origin for note in notes if note.origin))
    if not origins:
        return ""
    more = f" and {len(origins) - 1} more" if len(origins) > 1 else ""
    return f" ({_short_name(origins[0])}{more})"


def _short_name(origin: "Origin") -> str:
    return os.path.basename(origin.members[-1] if origin.members else origin.file) or origin.file


def _row(size: int, text: str) -> str:
    return f"  {terminal.rounded_size(size):>8}  {text}"
