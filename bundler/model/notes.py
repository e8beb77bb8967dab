"""What an edit tells its user: sentences that also carry their cause, for a summary to group."""

from collections.abc import Iterable
from typing import Self

from .image import Image, Origin

_LEFT = "left as it is: "


class Note(str):
    """A sentence, with the facts behind it.

    Attributes:
        cause: the same words for all notes of one kind, without names or numbers that vary.
        size: the bytes at stake, as stored in the innermost file; 0 if there are none.
        origin: the file that it is about, or None.
        is_left: whether it tells of code that was left as it is.
    """

    cause: str
    size: int
    origin: Origin | None
    is_left: bool

    def __new__(
        cls,
        text: str,
        cause: str = "",
        size: int = 0,
        origin: Origin | None = None,
        is_left: bool = False,
    ) -> Self:
        note = super().__new__(cls, text)
        note.cause, note.size, note.origin, note.is_left = cause or text, size, origin, is_left
        return note

    @staticmethod
    def of(text: str) -> "Note":
        """Return a note as it is, and plain text as a note that is its own cause."""
        return text if isinstance(text, Note) else Note(text)

    @staticmethod
    def left(why: str, size: int, cause: str = "") -> "Note":
        """Return the note that `size` bytes stay. Give `cause` if `why` has names or numbers."""
        return Note(_LEFT + why, cause or why, size, is_left=True)

    def at(self, origin: Origin) -> "Note":
        """Return the note with its file's name in front."""
        return Note(f"{origin}: {self}", self.cause, self.size, origin, self.is_left)


def stored_size(images: Iterable[Image]) -> int:
    """Return the bytes that the images take in their files."""
    return sum(image.payload.stored_size for image in images)
