"""Unbundling the members of an archive: into archives, or for Intel's driver, into files."""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...formats.base.errors import FormatError, UsageError, within
from ...formats.base.pieces import Piece, chunks_of
from ...formats.base.region import Region, encode_name
from ...formats.hosts import archive
from ...formats.llvm import definitions
from ...formats.offload import bundle_id
from ...formats.offload.bundle_id import EntryId
from ..model.payload import Payload
from ..reading.members import of_archive
from . import bundling
from .bundling import Part, Wanted

_RELEASE_EVERY = 8 << 20


class Member(NamedTuple):
    """A member of an archive, with its bundle's entries."""

    name: str
    parts: list[Part]


def members(data: Region, path: str, excluded: Collection[str] = ()) -> list[Member]:
    """Return an archive's members, less those that have an entry of an `excluded` ID."""
    if len(data) < len(archive.MAGIC):
        raise FormatError("file too small to be an archive")
    with within(path):
        if data.head(len(archive.MAGIC)) not in (archive.MAGIC, archive.THIN_MAGIC):
            raise FormatError("is no archive")
        found = []
        for name, content, *_ in of_archive(data, path):
            found.append(Member(name, bundling.parts_of(content, "o", name)))
            _release_now_and_then(content)
    if excluded:
        return [one for one in found if not any(part.id.text in excluded for part in one.parts)]
    return found


def _release_now_and_then(content: Region) -> None:
    """Give back the archive's mapped pages every few megabytes."""
    if content.start % _RELEASE_EVERY + len(content) >= _RELEASE_EVERY:
        content.release()


def check(found: Sequence[Member], path: str) -> None:
    """Raise a `UsageError` for the first member whose targets conflict."""
    for name, parts in found:
        if pair := bundle_id.conflict(part.id for part in parts):
            raise UsageError(
                f"conflicting TargetIDs [{pair[0].text}, {pair[1].text}] found in "
                f"{os.path.basename(name)} of {path}"
            )


def as_archives(found: Sequence[Member], path: str, wanted: Wanted) -> list[list[Piece]]:
    """Return for each request an archive of every entry that serves it."""
    outputs = []
    for request in wanted.ids:
        with within(path):
            new = [
                _new_member(name, part)
                for name, parts in found
                for part in wanted.matching(parts, request)
            ]
        if not (new or wanted.allow_missing):
            raise UsageError(
                f"no compatible code object found for the target '{request.text}' in "
                f"heterogeneous archive library: {path}"
            )
        outputs.append(archive.build(new))
    return outputs


def _new_member(name: str, part: Part) -> archive.NewMember:
    stem, suffix = os.path.splitext(os.path.basename(name))
    # The native tool goes by these letters, not by the triple or the code.
    if "gfx" in part.id.target_id:
        suffix = ".bc"
    elif "sm_" in part.id.target_id:
        suffix = ".cubin"
    with within(name):
        content = part.content
        if part.is_host_object or isinstance(content, Payload):  # the index needs it in one range
            from ..system.spool import spooled

            content = spooled(chunk for piece in part.pieces() for chunk in chunks_of(piece))
        symbols = definitions.defined(content)
    _release_now_and_then(content)
    # The native tool says the stem twice, and build scripts have come to rely on its names.
    new_name = f"{stem}-{part.id.text}{stem}{suffix}".replace(":", "_")
    return archive.NewMember(new_name, content, symbols)


def _by_request(found: Sequence[Member], wanted: Wanted) -> list[list[Part]]:
    parts = [part for member in found for part in member.parts]
    chosen = [wanted.matching(parts, request) for request in wanted.ids]
    missing: list[EntryId] = [one for one, some in zip(wanted.ids, chosen, strict=True) if not some]
    if missing and not wanted.allow_missing:
        raise bundling.not_found(missing)
    return chosen


def as_objects(found: Sequence[Member], wanted: Wanted) -> list[list[Piece]]:
    """Return for each request the one entry that serves it."""
    chosen = _by_request(found, wanted)
    if any(len(parts) > 1 for parts in chosen):
        raise UsageError(
            "'ao' file type is requested, but the archive contains multiple device objects; "
            "use 'aoo' instead"
        )
    return [parts[0].pieces() if parts else [] for parts in chosen]


def as_lists(found: Sequence[Member], path: str, wanted: Wanted, folder: str) -> list[list[Piece]]:
    """Write each entry to a new file in `folder`, and return each request's list of paths."""
    import tempfile

    from ..system.output import write_file

    stem = os.path.splitext(os.path.basename(path))[0]
    lists: list[list[Piece]] = []
    for parts in _by_request(found, wanted):
        lists.append([])
        for part in parts:
            descriptor, name = tempfile.mkstemp(".o", f"{stem}-", folder or None)
            os.close(descriptor)
            write_file(name, part.pieces())
            lists[-1].append(encode_name(name) + b"\n")
    return lists
