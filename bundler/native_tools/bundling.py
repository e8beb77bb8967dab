"""Bundling files, and listing and unbundling one, by the rules of clang-offload-bundler."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...formats.base.errors import UsageError, within
from ...formats.base.pieces import Piece
from ...formats.base.region import Region
from ...formats.offload import bundle, bundle_id
from ...formats.offload.bundle_id import EntryId
from ..containers.bundle import bundles
from ..containers.object_bundle import sections as objects
from ..model.payload import Payload
from ..system.files import STANDARD_STREAM, WholeFile, map_file

COMMENTS = {"i": "//", "ii": "//", "cui": "//", "hipi": "//", "d": "#", "s": "#", "ll": ";"}
ARCHIVE_TYPES = ("a", "ao", "aoo")
TYPES = (*COMMENTS, "bc", "gch", "ast", "o", *ARCHIVE_TYPES)


class Part(NamedTuple):
    """One entry of a bundle."""

    id: EntryId
    content: Region | Payload
    is_host_object: bool = False  # then `content` still has the other entries in it

    def pieces(self) -> list[Piece]:
        """Return what unbundling writes for it."""
        if self.is_host_object and isinstance(self.content, Region):
            return objects.host_part(self.content)
        return [self.content]


class Wanted(NamedTuple):
    """The targets that were asked for, and how strictly."""

    ids: Sequence[EntryId]
    allow_missing: bool = False
    hip_is_openmp: bool = False

    def matching(self, parts: Iterable[Part], request: EntryId) -> list[Part]:
        """Return the parts that serve one request."""
        return [part for part in parts if bundle_id.serves(part.id, request, self.hip_is_openmp)]


def read(path: str) -> Region:
    """Return the bytes of a file, or of standard input for `-`."""
    return Region(sys.stdin.buffer.read()) if path == STANDARD_STREAM else map_file(path)


def bundled(
    kind: str, inputs: Sequence[tuple[EntryId, str]], alignment: int, list_symbols: bool
) -> tuple[list[Piece], bool]:
    """Return the bundle of these files, and whether it is an object, which is never compressed."""
    parts = [(entry, input_of(path)) for entry, path in inputs]
    for (entry, content), (_, path) in zip(parts, inputs, strict=True):
        if kind != "o" or not entry.is_host:
            continue
        with within(path):
            if objects.is_object(host := _mapped(content)):
                devices = [part for part in parts if list_symbols and not part[0].is_host]
                symbols = b"".join(objects.symbol_list(i, _mapped(code)) for i, code in devices)
                return objects.build(host, parts, symbols), True
    entries = [(entry.text, content) for entry, content in parts]
    if kind in COMMENTS:
        return bundle.build_text(entries, COMMENTS[kind]), False
    return bundle.build(entries, alignment), False


def input_of(path: str) -> Region | WholeFile:
    """Return an input to be copied: a regular file stays on disk, and any other is read."""
    return WholeFile(path) if path != STANDARD_STREAM and os.path.isfile(path) else read(path)


def _mapped(content: Region | WholeFile) -> Region:
    return content if isinstance(content, Region) else map_file(content.path)


def parts_of(data: Region, kind: str, name: str) -> list[Part]:
    """Return the entries of a file; none if it is no bundle of this type."""
    with within(name):
        if kind == "o" and objects.is_object(data):
            return [
                Part(entry, data, True) if entry.is_host else Part(entry, content)
                for text, content in objects.entries(data)
                for entry in [bundle_id.parse(text)]
            ]
        if kind not in COMMENTS and not data.head(len(bundle.MAGIC)).startswith(bundles.MAGICS):
            return []
        return [
            Part(bundle_id.parse(entry.id), payload if one.header else _mapped(payload.stored))
            for one in bundles.read(data, COMMENTS.get(kind))
            for entry in one.entries
            for payload in [one.payload(entry, name)]
        ]


def unbundled(
    data: Region, kind: str, name: str, wanted: Wanted, warn: Callable[[str], None]
) -> list[tuple[int, list[Piece]]]:
    """Return each request's number and content, in the order of the file."""
    parts = parts_of(data, kind, name)
    chosen: dict[int, Part] = {}
    for number, request in enumerate(wanted.ids):
        if found := wanted.matching(parts, request):
            chosen[number] = part = next((p for p in found if p.id == request), found[0])
            if (count := sum(p.id == part.id for p in found)) > 1 and not request.is_host:
                warn(f"{name} holds {count} entries for {request.text}; only the first is written")
    missing = {number: one for number, one in enumerate(wanted.ids) if number not in chosen}
    if missing and not wanted.allow_missing:
        raise not_found(missing.values())
    with within(name):
        outputs = [
            (n, chosen[n].pieces()) for n in sorted(chosen, key=lambda n: parts.index(chosen[n]))
        ]
    # A file that has nothing asked for is taken to be the host's.
    return outputs + [
        (n, [data] if one.is_host and not chosen else []) for n, one in missing.items()
    ]


def not_found(ids: Iterable[EntryId]) -> UsageError:
    """Return the native tool's error for these missing targets."""
    *others, last = sorted(one.text for one in ids)
    joint = ", and " if len(others) > 1 else " and "
    before = ", ".join(others) + joint if others else ""
    return UsageError(f"Can't find bundles for {before}{last}")
