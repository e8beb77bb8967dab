"""Going on with a job when some members of a folder, package or archive turn out to be damaged.

Opening reads only tables, so most damage shows later, in the middle of a job.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ...formats.base.errors import FormatError, UnsupportedError, UsageError
from .file import Container, FatBinary, File, Packaging, State

_Result = TypeVar("_Result")
UNREADABLE = (FormatError, UnsupportedError)


def salvaging(
    fat: FatBinary,
    job: Callable[[FatBinary], _Result],
    trial: Callable[[FatBinary], object] | None = None,
) -> tuple[FatBinary, _Result]:
    """Do a job on all that can be read, and return that with the job's result.

    If the job fails, each member that fails `trial` alone goes to `unopened`, and the job is done
    again. `trial` is by default the job itself. A single file's error is raised.
    """
    try:
        return fat, job(fat)
    except UNREADABLE:
        if fat.root.packaging is Packaging.SINGLE:
            raise
    rest = without_damaged(fat, trial or job)
    return rest, job(rest)


def without_damaged(fat: FatBinary, trial: Callable[[FatBinary], object]) -> FatBinary:
    """Return `fat` with a mark in place of each single file that fails `trial`."""

    def tried(file: File) -> File:
        if file.packaging is not Packaging.SINGLE:
            return file._replace(members=tuple(map(tried, file.members)))
        try:
            with suppress(UsageError):  # such as a filter that only other members pass
                trial(FatBinary(file))
        except UNREADABLE as error:
            return damaged(file, error)
        return file

    return FatBinary(tried(fat.root))


def damaged(file: File, error: Exception) -> File:
    """Return the mark for a single file that could not be read."""
    reason = str(error).removeprefix(str(file.origin)).lstrip(": ")
    return File(file.origin, containers=(Container.broken(State.DAMAGED, file.origin, reason),))
