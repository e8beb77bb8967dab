"""The one way in which outputs get their names: all of them, once all are written, or none."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from .files import TEMPORARY_PREFIX
from .signals import SignalGuard


class _Move(NamedTuple):
    new: str | None  # None to remove the file
    final: str
    aside: str  # where the old file waits until all moves are made
    shown: str  # the name that the user gave


class Staging:
    """Temporary files and folders, and the names that they are to take."""

    def __init__(self, held: ExitStack) -> None:
        self._held = held
        self._temporaries: list[str] = []
        self._moves: list[_Move] = []

    def temporary_in(self, folder: str) -> str:
        """Return an unused path in `folder`. What is left under it is removed at the end."""
        path = os.path.join(folder, f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}.tmp")
        self._temporaries.append(path)
        return path

    def temporary_for(self, path: str) -> str:
        """Return where to write the file or folder that becomes `path`, or its link's target."""
        final = os.path.realpath(path)
        temporary = self.temporary_in(os.path.dirname(final))
        self._temporaries.append(f"{temporary}.old")
        self._moves.append(_Move(temporary, final, f"{temporary}.old", path))
        return temporary

    def move(self, new: str | None, final: str, aside: str) -> None:
        """Have `new` become `final`, or with None, have `final` removed.

        `new` and `aside`, an unused path for the old file, lie in a temporary folder.
        """
        self._moves.append(_Move(new, final, aside, final))

    def lock(self, folder: str) -> None:
        """Keep other writers out of `folder` until the end, so that two sets of files never mix."""
        with suppress(ImportError, OSError):  # Windows and some network file systems have no locks
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            self._held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)

    def _commit(self) -> None:
        begun: list[tuple[_Move, bool]] = []
        try:
            for move in self._moves:
                with blaming(move.shown):
                    if move.new is None:
                        os.replace(move.final, move.aside)
                        begun.append((move, True))
                        continue
                    # Nothing can fail after the last move, so its old file need not be kept.
                    if move is not self._moves[-1]:
                        begun.append((move, _set_aside(move)))
                    os.replace(move.new, move.final)
        except BaseException:
            self._undo(begun)
            raise

    def _undo(self, begun: list[tuple[_Move, bool]]) -> None:
        stuck = []
        for move, had_old in reversed(begun):
            try:
                if had_old:
                    os.replace(move.aside, move.final)
                elif move.new and not os.path.lexists(move.new):
                    os.unlink(move.final)
            except OSError as error:
                if had_old:
                    stuck.append((move, error))
        if stuck:
            kept = tuple(move.aside for move, _ in stuck)
            self._temporaries = [
                path for path in self._temporaries if not any(k.startswith(path) for k in kept)
            ]
            move, cause = stuck[0]
            where = f"{len(stuck)} old files could not be put back, such as {move.aside}"
            raise OSError(cause.errno, f"{cause.strerror}; {where}", move.shown)

    def _clean(self) -> None:
        for path in self._temporaries:
            with suppress(OSError):
                _remove(path)


def all_or_nothing(write: Callable[[Staging], object]) -> None:
    """Call `write`, and then give all that it has staged its names.

    After an error, or SIGINT, SIGTERM, SIGHUP or SIGQUIT, the files are all old or all new, and
    no temporary one is left. This takes a function, as a signal can slip between the end of a
    `with` block and its cleaning.
    """
    with SignalGuard() as signals, ExitStack() as held:
        staging = Staging(held)
        try:
            write(staging)
            signals.hold()
            staging._commit()
        finally:
            signals.hold()
            staging._clean()


def _set_aside(move: _Move) -> bool:
    """Keep the old file under its spare name, and return whether there is one.

    A hard link is tried first, as it leaves no moment in which the file's own name is missing.
    """
    try:
        os.link(move.final, move.aside, follow_symlinks=False)
    except FileNotFoundError:
        return False
    except (OSError, NotImplementedError):  # no hard links here, or none to another user's file
        if os.path.isdir(move.final) and not os.path.islink(move.final):
            return False  # the move itself will fail
        os.replace(move.final, move.aside)
    return True


def _remove(path: str) -> None:
    """Remove a file or a folder, even a read-only one, which `shutil.rmtree` cannot empty."""
    if os.path.islink(path) or not os.path.isdir(path):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for entry in list(os.scandir(path)):
        (_remove if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    os.rmdir(path)


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Report a failed write under the name that the user gave, not under a temporary one."""
    try:
        yield
    except OSError as error:
        if error.filename is None or TEMPORARY_PREFIX in str(error.filename):
            raise OSError(error.errno, error.strerror, path) from None
        raise
