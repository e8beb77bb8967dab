"""Compressing the device code of a finished file, and the inverse."""

from collections.abc import Mapping

from ...formats.base.errors import UsageError
from ..model.changes import Changes
from ..model.file import FatBinary, File
from ..system.collector import collecting_rarely
from ..system.files import StrPath
from ..targets.releases import versions
from . import higher_level
from .apply import apply
from .outcome import Outcome

_LEVELS = range(1, 23)
_NO_GAIN = 0.98  # of the old size


@collecting_rarely
def compress(
    path: StrPath,
    output: StrPath | None = None,
    *,
    level: int | None = None,
    runtimes: Mapping[str, str] | None = None,
    in_place: bool = False,
    dry_run: bool = False,
    pin: bool = False,
) -> Outcome:
    """Compress a file's device code, in a form that its runtime reads.

    Args:
        path: a file, archive, wheel or folder.
        output: where to write the result. Give this, `in_place` or `dry_run`.
        level: the zstd level, 1 to 22. With it, compressed code is compressed again.
        runtimes: the oldest release of each that must read the result, as {"rocm": "6.4"}.
        in_place: replace the input.
        dry_run: work out the exact sizes, and write nothing.
        pin: move and shorten no container.

    Returns:
        The sizes of each file, and what was left as it is. If next to nothing was gained without
        a `level`, a note estimates what a high one would gain.

    Raises:
        UsageError: neither the file nor `runtimes` shows that its runtime can decompress.
        UnsupportedError: the change cannot be made safely. Nothing is written.
    """
    if level is not None and level not in _LEVELS:
        raise UsageError(f"the level must be from {_LEVELS[0]} to {_LEVELS[-1]}, not {level}")
    changes = Changes(compress=True, level=level, runtimes=versions(runtimes or {}), pin=pin)
    opened: list[File] = []

    def decide(fat: FatBinary) -> Changes:
        opened.append(fat.root)
        return changes

    outcome = apply(path, decide, output, in_place=in_place, dry_run=dry_run)
    if level is None and not pin and outcome.new_size >= _NO_GAIN * outcome.old_size:
        return outcome._replace(notes=(*outcome.notes, *higher_level.notes(opened[0])))
    return outcome


@collecting_rarely
def decompress(
    path: StrPath, output: StrPath | None = None, *, in_place: bool = False, dry_run: bool = False
) -> Outcome:
    """Store all of a file's device code plainly.

    Args:
        path: a file, archive, wheel or folder.
        output: where to write the result. Give this, `in_place` or `dry_run`.
        in_place: replace the input.
        dry_run: work out the exact sizes, and write nothing.

    Returns:
        The sizes of each file, and what was left as it is.

    Raises:
        UsageError: the file holds no images.
        UnsupportedError: the change cannot be made safely. Nothing is written.
    """
    changes = Changes(compress=False)
    return apply(path, lambda _: changes, output, in_place=in_place, dry_run=dry_run)
