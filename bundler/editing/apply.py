"""Carrying out `Changes` on a file, an archive, a wheel or a folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...formats.base.errors import UsageError, within
from ...formats.base.pieces import Piece, total_size
from ..containers.kpack.join import apart
from ..containers.rows import FILE_TABLE, format_of
from ..model.changes import Changes
from ..model.file import FatBinary, File, Packaging
from ..model.notes import Note, stored_size
from ..reading import scan
from ..system import publish
from ..system.files import StrPath, real_prefix
from . import deleting, emptying, fixed, installed, later_gpus, read_only, readback
from .libraries import prepared
from .outcome import EditedFile, Outcome
from .plan import new_content


class Plan(NamedTuple):
    """One way to change an input, worked out in full and not yet written."""

    outcome: Outcome  # as of a dry run
    revision: publish.Revision


def apply(
    path: StrPath,
    decide: Callable[[FatBinary], Changes],
    output: StrPath | None = None,
    *,
    in_place: bool = False,
    dry_run: bool = False,
    allow_empty: bool = False,
    spare_emptied: bool = False,
) -> Outcome:
    """Open `path`, ask `decide` once for the changes, and write the result."""
    path, output = os.fspath(path), None if output is None else os.fspath(output)
    check_request(path, output, in_place, dry_run)
    fat = open_input(path)
    plan = planned(fat, decide(fat), allow_empty=allow_empty, spare_emptied=spare_emptied)
    return plan.outcome if dry_run else write([(plan, output)])[0]


def check_request(path: str, output: str | None, in_place: bool, dry_run: bool) -> None:
    """Refuse a request that names no single place for its result, before the work begins."""
    if output is not None and in_place:
        raise UsageError("give either -o or --in-place, not both")
    if not (output or in_place or dry_run):
        raise UsageError("name the output with -o, or give --in-place or --dry-run")
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise UsageError("is no regular file or folder").at(path)
    if output is not None:
        publish.check_output(path, output)


def open_input(path: str) -> FatBinary:
    """Open a path, and refuse it if it has nothing that an edit could change."""
    fat = scan.open(path)
    if any(format_of(container) is FILE_TABLE for container in fat.containers):
        raise UsageError("is a file table; change its rows or its files, and wrap it again").at(
            path
        )
    if not fat.images:
        first = next((f"{c.origin}: {c.unopened}" for c in fat.unopened), None)
        raise UsageError(first or f"{path}: holds no images")
    read_only.check(fat.root)
    return fat


def planned(
    fat: FatBinary, changes: Changes, *, allow_empty: bool = False, spare_emptied: bool = False
) -> Plan:
    """Work out the new bytes. `fat` stays as it is, and can be planned again with other changes.

    With `spare_emptied`, a file that would lose all its code stays whole if another keeps some,
    and so does a container that cannot be changed safely.
    """
    whole = apart(fat.root)
    root = deleting.remainder(whole, changes)
    unread = tuple(f"{c.origin}: left as it is: {c.unopened}" for c in FatBinary(root).unopened)
    notes = list(unread)
    if not (allow_empty or root.images()):
        raise emptying.refusal(whole, whole.images())
    changes = read_only.sparing(root, changes, spare_emptied, notes)
    files = [one for one in _own_files(root, changes, notes) if not read_only.reason(one)]
    libraries = [library for file in files for library in file.libraries()]
    notes += fixed.notes(libraries)
    libraries = [library for library in libraries if fixed.changeable(library)]
    changes = emptying.without_lone_witnesses(libraries, changes, allow_empty)
    if not allow_empty:
        changes = emptying.sparing(libraries, changes, spare_emptied, notes)
    changes, made = prepared(libraries, changes, spare_emptied, notes)
    if spare_emptied:
        notes += (note for library in libraries for note in later_gpus.notes(library, changes))
    notes += (note for library in libraries for note in emptying.lost_kinds(library, changes))
    before = {file.origin: file for file in (whole, *whole.members)}
    summaries, results = [], []
    members: list[tuple[File, list[Piece]]] = []
    for file in files:
        with within(file.origin):
            pieces = new_content(file, changes, notes, members, made)
        if before[file.origin].images() or pieces is not None:
            summaries.append(_summary(before[file.origin], file, changes, pieces))
        if pieces is not None:
            results.append(_result(file, changes, pieces))
    gone = deleting.of_folder(whole, changes, notes)
    for origin in gone:
        images = len(before[origin].images()) if origin in before else 0
        summaries.append(
            EditedFile(origin.file, os.lstat(origin.file).st_size, 0, 0, images, True, 1)
        )
    path = whole.origin.file
    inner = tuple(_summary(member, member, changes, new) for member, new in members)
    return Plan(
        Outcome(path, None, tuple(summaries), tuple(notes), unread=unread, members=inner),
        publish.Revision(path, results, [origin.file for origin in gone]),
    )


def write(plans: Iterable[tuple[Plan, str | None]]) -> list[Outcome]:
    """Write each plan to its output, or with None in place, and give them their names: all or none.

    The plans are taken one at a time, so a generator need not hold them all. The RECORDs of
    installed distributions change with their files.
    """
    outcomes = []

    def revisions(lock: Callable[[str], None]) -> Iterator[tuple[publish.Revision, str | None]]:
        records: dict[str, installed.Rows] = {}
        for (outcome, revision), output in plans:
            notes = list(outcome.notes)
            rows = installed.new_rows(revision, output is None, notes)
            if output is None:
                for path, own in rows.items():
                    records.setdefault(path, {}).update(own)
            else:
                updated = (installed.updated(path, own) for path, own in rows.items())
                revision = revision._replace(results=[*revision.results, *updated])
            outcomes.append(outcome._replace(output=output or outcome.path, notes=tuple(notes)))
            yield revision, output
        # Another process may be changing other files of the same distribution.
        for path, own in sorted(records.items()):
            lock(os.path.dirname(path))
            yield publish.Revision(path, [installed.updated(path, own)]), None

    publish.together(revisions)
    return outcomes


def _own_files(root: File, changes: Changes, notes: list[str]) -> list[File]:
    """Return each file of a folder once, whatever its names, and none outside the folder."""
    if root.packaging is not Packaging.FOLDER:
        return [root]
    own: dict[publish.Inode, File] = {}
    inside = real_prefix(root.origin.file)
    for file in (member for member in root.members if member.data is not None):
        if not os.path.realpath(file.origin.file).startswith(inside):
            notes.append(Note.left(deleting.LEADS_OUT, stored_size(file.images())).at(file.origin))
            continue
        first = own.setdefault(key := publish.inode(file.origin.file), file)
        if not any(image.index in changes.images for image in first.images()):
            own[key] = file
    return list(own.values())


def _summary(old: File, file: File, changes: Changes, pieces: Sequence[Piece] | None) -> EditedFile:
    """Sum up one file. `old` is the same file with the members that are deleted."""
    kept, size = sum(changes.result(image) is not None for image in file.images()), len(old.content)
    return EditedFile(
        str(file.origin),
        old_size=size,
        new_size=size if pieces is None else total_size(pieces),
        kept=kept,
        removed=len(old.images()) - kept,
        changed=pieces is not None,
        deleted=len(deleting.of_wheel(file, changes)),
    )


def _result(file: File, changes: Changes, pieces: Sequence[Piece]) -> publish.Result:
    def check(written: str) -> None:
        kept = list(filter(None, map(changes.result, readback.own_images(FatBinary(file)))))
        with within(file.origin):
            readback.check(written, kept, len(FatBinary(file).unopened))

    return publish.Result(file.origin.file, pieces, check)
