"""Changing several inputs in one call, with the results in one folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from ...formats.base.errors import OffbinError, UsageError
from ..model.notes import Note
from ..reading import scan
from ..system import publish
from ..system.files import lies_in
from ..system.output import refuse_to_replace
from ..system.staging import Staging, all_or_nothing, blaming
from .apply import Plan, check_request, write
from .outcome import EditedFile, Outcome

Edit = Callable[[str, str | None], Outcome]  # from an input's path and its output's


def edit_all(
    paths: Sequence[str], output: str | None, edit: Edit, *, in_place: bool, dry_run: bool
) -> list[Outcome]:
    """Call `edit` for each input, and return the outcomes.

    `output` is a folder, unless there is one input and it names that one's result. The results in a
    folder get their names all at once, or none does. In place, each input is replaced in its turn.
    """
    if len(paths) == 1 and (not output or os.path.isdir(paths[0]) or not is_folder(output)):
        return [edit(paths[0], output)]
    refuse_repeats(paths)
    if not output:
        for path in paths:
            check_request(path, output, in_place, dry_run)
        return _in_turn(paths, lambda path: _or_as_it_is(edit, path, None, dry_run), in_place)
    targets = [os.path.join(output, own_name(path)) for path in paths]
    outcomes = []

    def stage_all(staging: Staging) -> None:
        for path, target in zip(paths, targets, strict=True):
            with blaming(target):
                temporary = None if dry_run else staging.temporary_for(target)
                outcome = _or_as_it_is(edit, path, temporary, dry_run)
            outcomes.append(outcome._replace(output=outcome.output and target))
        refuse_without_code(outcomes)

    with making_room(list(zip(paths, targets, strict=True)), in_place, dry_run):
        all_or_nothing(stage_all)
    return outcomes


def is_folder(output: str) -> bool:
    """Return whether an output names a folder, which need not exist yet."""
    return output.endswith(os.sep) or os.path.isdir(output)


def own_name(path: str) -> str:
    """Return the last part of a path, also of `.` and of `lib/`."""
    return os.path.basename(os.path.abspath(path))


def refuse_repeats(paths: Sequence[str]) -> None:
    """Refuse an input that is missing, that is given twice, or that lies in another one."""
    seen: dict[publish.Inode, str] = {}
    for path in paths:
        if (key := publish.inode(path)) in seen:
            raise UsageError(f"is the same as {seen[key]}; name it once").at(path)
        seen[key] = path
    for folder in filter(os.path.isdir, paths):
        for path in paths:
            if path != folder and lies_in(path, folder):
                raise UsageError(f"lies in {folder}, which is an input too").at(path)


@contextmanager
def making_room(
    targets: Sequence[tuple[str, str]], in_place: bool, dry_run: bool
) -> Iterator[None]:
    """Make the folders for these inputs' outputs, and refuse outputs that clash.

    The new folders go again after a failure. A dry run makes none.
    """
    inputs = list(dict.fromkeys(path for path, _ in targets))
    folders = list(filter(os.path.isdir, inputs))
    sources: dict[str, str] = {}
    for path, target in targets:
        if other := sources.get(key := os.path.realpath(target)):
            raise UsageError(f"would be written for both {other} and {path}").at(target)
        sources[key] = path
        if any(lies_in(target, folder) for folder in folders):
            raise UsageError("the output would lie in an input; choose another name").at(target)
    made: list[str] = []
    try:
        for path, target in targets:
            if not dry_run:
                _make_folder(os.path.dirname(target), made)
            is_reachable = os.path.isdir(os.path.dirname(target) or os.curdir)
            check_request(path, target if is_reachable else None, in_place, dry_run)
        refuse_to_replace([target for path, target in targets if path not in folders], inputs)
        yield
        made.clear()
    finally:
        for folder in reversed(made):
            with suppress(OSError):
                os.rmdir(folder)


def plan_without_code(path: str) -> Plan | None:
    """Return the plan that leaves an input as it is, or None if it may hold device code.

    A release's wheels without any belong with the others all the same.
    """
    fat = scan.open(path)
    if fat.images or fat.unopened:
        return None
    size = os.path.getsize(path)
    files = () if os.path.isdir(path) else (EditedFile(path, size, size, 0, 0, False),)
    note = Note("holds no device code").at(fat.root.origin)
    return Plan(Outcome(path, None, files, (note,)), publish.Revision(path, []))


def refuse_without_code(outcomes: Sequence[Outcome]) -> None:
    """Raise if none of the inputs has had an image."""
    if not any(file.kept or file.removed for one in outcomes for file in one.files):
        raise UsageError("holds no images, nor does any other input").at(outcomes[0].path)


def _or_as_it_is(edit: Edit, path: str, output: str | None, dry_run: bool) -> Outcome:
    try:
        return edit(path, output)
    except UsageError:
        if not (plan := plan_without_code(path)):
            raise
    return plan.outcome if dry_run else write([(plan, output)])[0]


def _in_turn(paths: Sequence[str], edit: Callable[[str], Outcome], in_place: bool) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for path in paths:
        try:
            outcomes.append(edit(path))
        except (OffbinError, OSError) as error:
            done = [one.path for one in outcomes if any(file.changed for file in one.files)]
            if in_place and done:
                raise OffbinError(f"{error}; already replaced: {', '.join(done)}") from error
            raise
    refuse_without_code(outcomes)
    return outcomes


def _make_folder(folder: str, made: list[str]) -> None:
    if not folder or os.path.isdir(folder):
        return
    if os.path.lexists(folder):
        raise UsageError("is no folder, and so cannot take the results").at(folder)
    _make_folder(os.path.dirname(folder), made)
    os.mkdir(folder)
    made.append(folder)
