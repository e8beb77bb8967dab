"""The exceptions. Each prints as one line: the places, outermost first, then the cause."""

from types import TracebackType
from typing import Self


class OffbinError(Exception):
    """The base class of offbin's own errors.

    The message is one line that gives the place, from the outermost file inwards, and then the
    cause. A failure of the operating system, such as a missing file, is raised as `OSError`
    instead.
    """

    _outermost: str | None = None

    def at(self, place: object) -> Self:
        """Put a place in front of the message, unless it is the one that was put there last.

        Args:
            place: a file, a section or anything else that prints as a place.

        Returns:
            This error, so that `raise error.at(place)` works.
        """
        if str(place) != self._outermost:
            self._outermost = str(place)
            self.args = (f"{place}: {self}",)
        return self


class FormatError(OffbinError):
    """The input is damaged or malformed."""


class UnsupportedError(OffbinError):
    """The input may be sound, but exceeds a limit or uses something that offbin cannot handle."""


class UsageError(OffbinError):
    """The request is incomplete, ambiguous or impossible."""


class OffbinWarning(UserWarning):
    """The category of offbin's warnings: the job was done, but perhaps not as you intended."""


class within:  # noqa: N801 - reads as a statement, like contextlib.suppress
    """A context manager that puts `place` in front of any `OffbinError` from its block.

    `place` is only formatted on failure.
    """

    __slots__ = ("place",)

    def __init__(self, place: object) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if isinstance(error, OffbinError):
            error.at(self.place)


def suggestion(word: str, known: "list[str]") -> str:
    """Return "; did you mean X?" for the known name closest to `word`, or "" if none is close."""
    from difflib import get_close_matches

    close = get_close_matches(word, known, n=1)
    return f"; did you mean {close[0]}?" if close else ""
