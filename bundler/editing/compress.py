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
    """Compress the device code of a finished file, in a form that its runtime can read.

    Args:
        path: the file, archive, wheel or folder to change.
        output: where to write the result. One of `output`, `in_place` and `dry_run` is required.
        level: the zstd compression level, 1 to 22. If you give one, code that is already compressed
            is compressed again.
        runtimes: the oldest runtime that must load the result, such as `{"rocm": "6.4"}`. It is
            needed if the file does not show which compression its runtime reads.
        in_place: replace the input with the result.
        dry_run: work out the exact sizes, but write nothing.
        pin: keep the address and size of every container. The bytes that are freed become zeros, so
            the file keeps its size but packs better.

    Returns:
        The old and new sizes, and notes on what was left unchanged. If you gave no `level` and
        little was saved, a note estimates what a high level would save.

    Raises:
        UsageError: the file holds no images, or neither it nor `runtimes` shows that its runtime
            reads compressed code.
        UnsupportedError: the change cannot be made safely. Nothing is written.
        OSError: the input cannot be read, or the output cannot be written.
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
    """Store all the device code of a finished file uncompressed.

    Args:
        path: the file, archive, wheel or folder to change.
        output: where to write the result. One of `output`, `in_place` and `dry_run` is required.
        in_place: replace the input with the result.
        dry_run: work out the exact sizes, but write nothing.

    Returns:
        The old and new sizes, and notes on what was left unchanged.

    Raises:
        UsageError: the file holds no images.
        UnsupportedError: the change cannot be made safely. Nothing is written.
        OSError: the input cannot be read, or the output cannot be written.
    """
    changes = Changes(compress=False)
    return apply(path, lambda _: changes, output, in_place=in_place, dry_run=dry_run)
