"""What llvm-offload-binary does: files into offload binaries, and their images out by key.

It works on entries as stored and not on `Image`s, since the keys may be any text.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...formats.base.errors import UnsupportedError, UsageError, within
from ...formats.base.pieces import Piece
from ...formats.base.region import Region
from ...formats.offload import offload_binary as codec
from ..system.files import STANDARD_STREAM
from .bundling import input_of, read

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # bare, and in its wrapper
_MAX_NESTING = 8
_EXTENSIONS = {kind: extension for extension, kind in codec.IMAGE_EXTENSIONS.items()}

KINDS = tuple(codec.OFFLOAD_KINDS)

Keys = Mapping[str, str]


class Found(NamedTuple):
    """An image of an offload binary, and where it was found."""

    holder: str  # the file, or the archive's member
    entry: codec.Entry


def pack(keys: Keys) -> list[Piece]:
    """Return one binary for each of the files that the key `file` names."""
    from ...formats.offload.dense_map import iteration_order

    strings = {key: keys[key] for key in iteration_order(list(keys)) if key not in ("file", "kind")}
    offload_kind = codec.OFFLOAD_KINDS.get(keys.get("kind", ""), 0)
    pieces = []
    for path in keys["file"].split(","):
        data = input_of(path)
        # Clang gives bitcode for link-time optimization the extension of an object.
        by_name = codec.IMAGE_EXTENSIONS.get(_split_name(path)[1], codec.IMG_NONE)
        image_kind = codec.IMG_BITCODE if data.head(4) in _BITCODE else by_name
        pieces += codec.build([data], image_kind, offload_kind, strings)
    return pieces


def _split_name(path: str) -> tuple[str, str]:
    stem, dot, extension = os.path.basename(path).rpartition(".")
    return (stem, extension) if dot else (extension, "")


def find(path: str) -> list[Found]:
    """Return the images in a file; none if it has another format."""
    data = read(path)
    with within(path):
        return list(_entries(data, "<stdin>" if path == STANDARD_STREAM else path, 0))


def _entries(data: Region, name: str, depth: int) -> Iterator[Found]:
    if data.head(2) == b"!<":
        from ...formats.hosts import archive
        from ..reading.members import of_archive

        if depth >= _MAX_NESTING:
            raise UnsupportedError(f"archives are nested more than {_MAX_NESTING} deep")
        if data.head(len(archive.MAGIC)) in (archive.MAGIC, archive.THIN_MAGIC):
            for member in of_archive(data, None if depth else name):
                with within(member.name):
                    yield from _entries(member.data, member.name, depth + 1)
        return
    for row in _rows(data):
        yield from (Found(name, entry) for binary in codec.parse(row) for entry in binary.entries)


def _rows(data: Region) -> list[Region]:
    if data.head(len(codec.MAGIC)) == codec.MAGIC:
        return [data]
    from ..containers.offload_binary.read import parts_of
    from ..reading.hosts import open_host

    host = open_host(data)
    return [row for _, row, _ in parts_of(host)] if host else []


def matches(found: Found, keys: Keys) -> bool:
    """Return whether an image has all the keys. `member` names the file that holds it."""
    entry, kind = found.entry, keys.get("kind")
    wanted = kind if kind in codec.OFFLOAD_KINDS else "none"
    if kind is not None and codec.KIND_NAMES.get(entry.offload_kind) != wanted:
        return False
    others = keys.keys() - {"file", "kind"}
    if keys.get("member") in (found.holder, os.path.basename(found.holder)):
        others.remove("member")
    return all(entry.strings.get(key, "") == keys[key] for key in others)


def default_name(path: str, entry: codec.Entry, number: int) -> str:
    """Return the name that an image is extracted to when no `file` is given."""
    target = f"{entry.strings.get('triple', '')}-{entry.strings.get('arch', '')}"
    if any(character in target for character in "/\\\0"):
        raise UsageError(f"the target {target!r} makes no file name; give file=").at(path)
    return f"{_split_name(path)[0]}-{target}.{number}.{_EXTENSIONS.get(entry.image_kind, '')}"


def as_archive(found: Sequence[Found]) -> list[Piece]:
    """Return an archive of the images. Each member has the name of the file that held it."""
    from ...formats.hosts import archive
    from ...formats.llvm import definitions

    members = []
    for holder, entry in found:
        with within(holder):
            members.append(archive.NewMember(holder, entry.image, definitions.defined(entry.image)))
    return archive.build(members)
