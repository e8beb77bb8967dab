"""What an edit reports: the sizes of each file, and what the user should know."""

from typing import NamedTuple


class EditedFile(NamedTuple):
    """What an edit did to one file.

    Attributes:
        path: the path of the input file.
        old_size: its size before the edit, in bytes.
        new_size: its size after the edit, in bytes.
        kept: the number of images that it still has.
        removed: the number of images that were removed.
        changed: whether the result differs from the input.
        deleted: the number of whole files that were deleted: 1 if this file was, or the number of
            deleted members if it is a wheel.
    """

    path: str
    old_size: int
    new_size: int
    kept: int
    removed: int
    changed: bool
    deleted: int = 0


class Uncovered(NamedTuple):
    """The kernels or variables of one file for which `prune()` found no code for a device.

    Attributes:
        file: the file's name.
        device: the device's name.
        names: the mangled names of the kernels or variables.
    """

    file: str
    device: str
    names: tuple[str, ...]


class Outcome(NamedTuple):
    """The result of `prune()`, `compress()`, `decompress()` or `edit()`.

    Attributes:
        path: the path of the input.
        output: where the result was written; None after a dry run.
        files: what happened to the input. For a folder, there is an entry for each file that has
            device code or was deleted.
        notes: sentences that say what was left unchanged or could not be read, and why.
        uncovered: the kernels that have no code for one of the devices. Only pruning fills this.
        unread: those of the `notes` that are about code which could not be read.
        members: what happened to each changed member of a wheel, with its sizes when unpacked.
        removable_size: the further bytes that pruning would have saved with `remove_files=True`.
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
        """The total size of `files` before the edit, in bytes."""
        return sum(one.old_size for one in self.files)

    @property
    def new_size(self) -> int:
        """The total size of `files` after the edit, in bytes."""
        return sum(one.new_size for one in self.files)
