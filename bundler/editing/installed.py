"""The RECORDs of installed Python distributions, which must follow the files that they list."""

import glob
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from ...formats.base.errors import FormatError
from ...formats.base.pieces import chunks_of, total_size
from ..model.image import Origin
from ..model.notes import Note
from ..system import publish
from ..system.files import read_file, real_prefix
from ..system.threads import in_order
from . import record

Rows = dict[str, list[str]]  # by name; an empty row removes the old one

_RECORD = os.path.join("*.dist-info", "RECORD")
# Seen from a prefix, whose `bin` and `lib` hold files that a RECORD reaches by `..`.
_SITES = os.path.join("lib*", "python*", "*-packages")


def new_rows(revision: publish.Revision, in_place: bool, notes: list[str]) -> dict[str, Rows]:
    """Return the rows that a revision outdates, for each RECORD by its real path.

    A copy has only the RECORDs that lie inside it. A change in place also concerns those above.
    """
    if not (revision.results or revision.deleted):
        return {}
    results = {publish.inode(result.path): result for result in revision.results}
    gone = publish.names_gone(revision)
    inside = "" if in_place else real_prefix(revision.path)
    rows: dict[str, Rows] = {}
    listed: list[tuple[str, str, publish.Inode]] = []
    for path in _records(revision.path, in_place):
        site = os.path.dirname(os.path.dirname(path))
        for name, *fields in _rows_in(path, notes):
            file = os.path.join(site, name)
            try:
                key = publish.inode(file)
            except (OSError, ValueError):  # it lists a file that is not there
                continue
            if gone and publish.own_name(file) in gone:
                if in_place or not os.path.isabs(name):
                    rows.setdefault(path, {})[name] = []
            elif key in results and any(fields) and (in_place or _is_copied(site, name, inside)):
                listed.append((path, name, key))
    keys = list(dict.fromkeys(key for *_, key in listed))
    digests = dict(zip(keys, in_order(_sha256, [results[key] for key in keys]), strict=True))
    for path, name, key in listed:
        size = total_size(results[key].pieces)
        rows.setdefault(path, {})[name] = record.row(name, digests[key], size)
    notes += _conda_notes(revision, in_place)
    return rows


def updated(path: str, rows: Rows) -> publish.Result:
    """Return the new content of the RECORD at `path`."""
    return publish.Result(path, [record.with_rows(read_file(path), rows)])


def _records(path: str, with_those_above: bool) -> list[str]:
    real = os.path.realpath(path)
    found = [
        name
        for name in (publish.regular_files(real) if os.path.isdir(real) else ())
        if name.endswith(f".dist-info{os.sep}RECORD")
    ]
    for folder in _folders_above(path) if with_those_above else ():
        for pattern in (_RECORD, os.path.join(_SITES, _RECORD)):
            found += glob.glob(os.path.join(glob.escape(folder), pattern))
    # One that is a link belongs to a cache or a store, and so to other environments too.
    return sorted({publish.own_name(name) for name in found if not os.path.islink(name)})


def _folders_above(path: str) -> set[str]:
    """Return the folders that hold `path`, both as it is spelled and as its links lead."""
    return {
        str(one) for own in (Path(path).absolute(), Path(path).resolve()) for one in own.parents
    }


def _rows_in(path: str, notes: list[str]) -> list[list[str]]:
    try:
        return record.rows_of(read_file(path))
    except (OSError, FormatError) as error:
        cause = "cannot be read, and so is not updated"
        detail = error.strerror if isinstance(error, OSError) else error
        notes.append(Note(f"{cause}: {detail}", f"a RECORD {cause}").at(Origin(path)))
        return []


def _is_copied(site: str, name: str, inside: str) -> bool:
    """Return whether, in a copy of the folder `inside`, a row still leads to a file of the copy."""
    file = os.path.join(site, name)
    is_absolute = os.path.isabs(name) or (os.path.islink(file) and os.path.isabs(os.readlink(file)))
    return not is_absolute and os.path.realpath(file).startswith(inside)


def _sha256(result: publish.Result) -> bytes:
    digest = hashlib.sha256()
    for piece in result.pieces:
        for chunk in chunks_of(piece):
            digest.update(chunk)
    return digest.digest()


def _conda_notes(revision: publish.Revision, in_place: bool) -> Iterator[Note]:
    """Name the conda packages that lose or change files. Their hashes are conda's own to keep."""
    real = Path(revision.path).resolve()
    for prefix in (real, *real.parents) if in_place else (real,):
        if not (packages := sorted(prefix.glob("conda-meta/*.json"))):
            continue
        paths = (*revision.deleted, *(result.path for result in revision.results))
        names = {os.path.relpath(os.path.realpath(path), prefix) for path in paths}
        cause = "conda-meta keeps the old hashes, so `conda doctor` will name the changed files"
        for package in packages:
            try:
                is_changed = not names.isdisjoint(json.loads(package.read_bytes())["files"])
            except (OSError, ValueError, LookupError, TypeError):  # it is no package's record
                continue
            if is_changed:
                yield Note(cause).at(Origin(str(package)))
