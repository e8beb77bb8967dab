"""The files that a build read and the places where it looked, to tell if it would come out alike.

Files count by content. Folders count by which of the names that the build looked for they hold,
so a header that newly shadows another is a change, and an unrelated file is none. Either is read
again only if its status differs, which leaves one system call each.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable

from ..system.files import read_file

# A test for a header leaves no trace in the dependency file when it finds nothing.
_PROBE = rb'__has_(?:include|include_next|embed)\s*\(\s*[<"]([^>"\n\0]+)[>"]'
# A build cannot be recorded if it reads the clock, or tests for a header that a macro names.
_UNTRACEABLE = (
    rb"__(?:(?<!define __)has_(?:include|include_next|embed)\s*\(\s*\w|(?:DATE|TIME|TIMESTAMP)__)"
)
# On a coarse clock, a file this young can change again and keep its times.
_SETTLED_NS = 2 * 10**9

_Tree = dict[str, "_Tree"]


def record(
    headers: Collection[str],
    search_path: Iterable[str],
    others: Iterable[str],
    scratch: str,
    started_ns: int,
) -> bytes | None:
    """Return one line for `unchanged`, or None if an input changed meanwhile or is untraceable.

    `others` are files that count though nothing included them, and may be absent. What lies in
    `scratch` is the caller's to account for.
    """
    try:
        contents = {path: read_file(path) for path in headers}
    except OSError:
        return None
    if any(re.search(_UNTRACEABLE, text) for text in contents.values()):
        return None
    # A quoted name is first looked for beside the file that includes it.
    roots = {_plain(root) for root in [*search_path, *map(os.path.dirname, headers)]}
    wanted = {name for path in headers for name in _spellings(_plain(path), roots)}
    wanted.update(os.fsdecode(m) for text in contents.values() for m in re.findall(_PROBE, text))
    names = {part for name in wanted for part in name.split("/")}
    tree = _tree(wanted)
    searched = {f for root in roots if not root.startswith(scratch) for f in _visit(root, tree)}
    paths = [path for path in headers if not path.startswith(scratch)]
    paths += [*others, *filter(os.path.isabs, wanted)]

    settled = started_ns - _SETTLED_NS
    files = [(path, _stamp(path, settled), _content(path)) for path in paths]
    folders = [(path, _stamp(path, settled), _listing(path, names)) for path in sorted(searched)]
    paths += [os.path.join(path, name) for path, _, held in folders for name in held]
    if any(_changed_since(path, started_ns) for path in paths):
        return None
    return json.dumps([files, folders, sorted(names)]).encode()


def unchanged(recorded: bytes) -> bool:
    """Return whether all the files and folders in a line from `record` are as they were."""
    files, folders, listed = json.loads(recorded)
    names = set(listed)
    return all(
        (stamp and _stamp(path) == stamp) or _content(path) == digest
        for path, stamp, digest in files
    ) and all(
        (stamp and _stamp(path) == stamp) or _listing(path, names) == held
        for path, stamp, held in folders
    )


def _plain(path: str) -> str:
    """Return the path as `normpath` would, except that `..` stays, as it may follow a link."""
    parts = [part for part in path.split("/") if part not in ("", ".")]
    return "/".join(["" if path.startswith("/") else ".", *parts]) or "/"


def _spellings(path: str, roots: Collection[str]) -> Iterable[str]:
    """Return the names by which an #include may have reached the file."""
    cuts = (at for at, character in enumerate(path) if character == "/")
    return (path[at + 1 :] for at in cuts if (path[:at] or "/") in roots)


def _tree(names: Iterable[str]) -> _Tree:
    """Return the folders that the names pass through, as nested dictionaries."""
    tree: _Tree = {}
    for name in names:
        node = tree
        for part in filter(None, name.split("/")[:-1]):
            node = node.setdefault(part, {})
    return tree


def _visit(folder: str, tree: _Tree) -> Iterable[str]:
    """Yield `folder`, and the folders of `tree` that exist in it.

    A missing folder needs no entry: when it appears, the listing of its parent changes.
    """
    yield folder
    for name, below in tree.items():
        if os.path.isdir(path := f"{folder}/{name}"):
            yield from _visit(path, below)


def _stamp(path: str, before_ns: int | None = None) -> list[int] | None:
    """Return a file's status, or None if it is missing or has changed after `before_ns`."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    if before_ns and status.st_ctime_ns > before_ns:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _changed_since(path: str, time_ns: int) -> bool:
    return os.path.isfile(path) and _stamp(path, time_ns) is None


def _content(path: str) -> str | None:
    try:
        return hashlib.sha256(read_file(path)).hexdigest()
    except OSError:
        return None


def _listing(folder: str, names: set[str]) -> list[str]:
    try:
        return sorted(names.intersection(os.listdir(folder)))
    except OSError:
        return []
