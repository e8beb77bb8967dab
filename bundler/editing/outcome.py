"""What an edit reports: the sizes of each file, and what the user should know."""

from typing import NamedTuple


class EditedFile(NamedTuple):
    """What became of one file.

    Attributes:
        path: the input's path.
        old_size: its size in bytes before.
        new_size: its size afterwards.
        kept: the number of images that it still has.
        removed: the number that it lost.
        changed: whether any byte differs.
        deleted: the number of whole files that went: 1 for the file itself, or a wheel's members.
    """

    path: str
    old_size: int
    new_size: int
    kept: int
    removed: int
    changed: bool
    deleted: int = 0


class Uncovered(NamedTuple):
    """The kernels or variables of one file that have no code for one device.

    Attributes:
        file: the file's name.
        device: the device's name.
        names: the mangled names.
    """

    file: str
    device: str
    names: tuple[str, ...]


class Outcome(NamedTuple):
    """The result of `prune`, `compress`, `decompress` or `edit`.

    Attributes:
        path: the input.
        output: where the result was written; None after a dry run.
        files: what became of the file; of a folder, those files that have device code or went.
        notes: what was not moved, not changed or not read, and why.
        uncovered: from `prune`, what has no code for one of the devices.
        unread: those of the notes that are about code which could not be read.
        members: what became of each changed member of a wheel. Its sizes are those when unpacked.
        removable_size: from `prune`, the bytes that `remove_files` would have saved.
    """

    path: str
    output: str | None
    files: tuple[EditedFile, ...]
    notes: tuple[str, ...]
    uncovered: tuple[Uncovered, ...] = ()
    unread: tuple[str, ...] = ()
    members: tuple[EditedFile, ...] = ()
    removable_size: int = 0

    @property
    def old_size(self) -> int:
        """The bytes of all `files` before."""
        return sum(one.old_size for one in self.files)

    @property
    def new_size(self) -> int:
        """The bytes of all `files` afterwards."""
        return sum(one.new_size for one in self.files)
