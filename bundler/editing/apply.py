"""Carrying out `Changes` on a file, an archive, a wheel or a folder."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...formats.errors import UsageError, within
from ...formats.pieces import Piece, total_size
from ..files import StrPath
from ..model import FatBinary
from . import publish, readback, tree
from .changes import Changes
from .plan import new_content
from .tree import Node


class EditedFile(NamedTuple):
    path: str
    old_size: int
    new_size: int
    kept: int  # images
    removed: int
    changed: bool


class Outcome(NamedTuple):
    path: str
    output: str | None  # None after a dry run
    files: tuple[EditedFile, ...]  # of a folder, only those with device code
    notes: tuple[str, ...]  # what was not moved, not changed or not read, and why

    @property
    def old_size(self) -> int:
        return sum(file.old_size for file in self.files)

    @property
    def new_size(self) -> int:
        return sum(file.new_size for file in self.files)


def apply(
    path: StrPath,
    decide: Callable[[FatBinary], Changes],
    output: StrPath | None = None,
    *,
    in_place: bool = False,
    dry_run: bool = False,
    allow_empty: bool = False,
) -> Outcome:
    """`decide` is called once, with all that `offbin.open` finds at `path`."""
    path, output = os.fspath(path), None if output is None else os.fspath(output)
    _check_request(path, output, in_place, dry_run)
    nodes = tree.read(path)
    fat = tree.fat_binary(nodes, path)
    if not fat.images:
        unread = next((f"{c.origin}: {c.unopened}" for c in fat.unopened), None)
        raise UsageError(unread or f"{path}: holds no images")
    changes = decide(fat)
    notes = [f"{one.origin}: left as it is: {one.unopened}" for one in fat.unopened]
    nodes = _own_files(path, nodes, changes, notes)
    for node in () if allow_empty else nodes:
        _refuse_to_empty(node, changes)
    files, results = [], []
    for node in nodes:
        with within(node.origin):
            pieces = new_content(node, changes, notes)
        if node.images():
            files.append(_summary(node, changes, pieces))
        if pieces is not None:
            results.append(_result(node, changes, pieces))
    if dry_run:
        output = None
    elif output is None:
        publish.in_place(output := path, results)
    elif os.path.isdir(path):
        publish.as_folder(path, results, output)
    else:
        publish.as_file(path, results[0] if results else None, output)
    return Outcome(path, output, tuple(files), tuple(notes))


def _check_request(path: str, output: str | None, in_place: bool, dry_run: bool) -> None:
    if output is not None and in_place:
        raise UsageError("give either -o or --in-place, not both")
    if not (output or in_place or dry_run):
        raise UsageError("name the output with -o, or give --in-place or --dry-run")
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise UsageError(f"{path}: is no regular file or folder")
    if output is not None:
        publish.check_output(path, output)


def _own_files(path: str, nodes: list[Node], changes: Changes, notes: list[str]) -> list[Node]:
    """Each file of a folder once, whatever its names; and none that a link leads out to."""
    if not os.path.isdir(path):
        return nodes
    own: dict[publish.Inode, Node] = {}
    for node in nodes:
        if os.path.islink(node.origin.file):
            notes.append(f"{node.origin}: left as it is: the link leads out of the folder")
            continue
        first = own.setdefault(key := publish.inode(node.origin.file), node)
        if not any(image.index in changes.images for image in first.images()):
            own[key] = node
    return list(own.values())


def _refuse_to_empty(node: Node, changes: Changes) -> None:
    """An archive is one library, while a wheel holds several."""
    for member in node.members if node.kind == "wheel" else ():
        _refuse_to_empty(member, changes)
    images = node.images()
    if images and not any(map(changes.result, images)):
        targets = ", ".join(dict.fromkeys(image.target for image in images))
        raise UsageError(
            f"{node.origin}: would lose all its device code, which is for {targets}; "
            "give --allow-empty if that is meant"
        )


def _summary(node: Node, changes: Changes, pieces: Sequence[Piece] | None) -> EditedFile:
    results = list(map(changes.result, node.images()))
    size, removed = len(node.data), results.count(None)
    new_size = size if pieces is None else total_size(pieces)
    return EditedFile(
        node.origin.file, size, new_size, len(results) - removed, removed, pieces is not None
    )


def _result(node: Node, changes: Changes, pieces: Sequence[Piece]) -> publish.Result:
    def check(written: str) -> None:
        kept = list(filter(None, map(changes.result, node.images())))
        with within(node.origin):
            readback.check(written, kept, len(tree.fat_binary([node], written).unopened))

    return publish.Result(node.origin.file, pieces, check)
