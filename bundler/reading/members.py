"""The members of archives, wheels and folders."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from ...formats.base.errors import FormatError, UnsupportedError, within
from ...formats.base.limits import Allowance
from ...formats.base.region import CHUNK, Region
from ...formats.code.kinds import HEAD_SIZE
from ...formats.hosts import archive
from ..system.files import map_file
from ..system.spool import spooled

MAX_MEMBER_SIZE = 16 << 30
_IN_MEMORY = 256 << 20  # of all the small members together
_SMALL = 1 << 16  # not worth a file descriptor
_BINARIES = (".so", ".a", ".o", ".dll", ".pyd")


class Member(NamedTuple):
    """A file within an archive or a wheel."""

    name: str
    data: Region
    path: str = ""  # where it is a file of its own


def of_archive(data: Region, path: str | None) -> Iterator[Member]:
    """Yield an archive's members. A thin one names them by their paths from its own folder."""
    for name, content in archive.parse(data):
        if content is not None:
            yield Member(name, content)
            continue
        member = os.path.join(os.path.dirname(path or ""), name)
        if path is None or not os.path.isfile(member):
            raise FormatError(f"the thin archive's member {name} is missing")
        yield Member(name, map_file(member), member)


def of_zip(data: Region, wanted: Callable[[bytes], bool], allowance: Allowance) -> Iterator[Member]:
    """Yield the members that are `wanted` by their first bytes, unpacked to temporary files."""
    import zipfile
    import zlib

    from ...formats.hosts.zip import check_directory

    damage = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)
    try:
        with zipfile.ZipFile(data.stream()) as wheel:
            check_directory(data, wheel.infolist(), wheel.comment)
            for entry in wheel.infolist():
                with within(entry.filename), wheel.open(entry) as member:
                    head = member.read(HEAD_SIZE)
                    if len(head) < min(entry.file_size, HEAD_SIZE):
                        raise FormatError("is shorter than the zip file states: damaged")
                    # A library that does not start like one is read for its checksum.
                    is_wanted = bool(head) and wanted(head)
                    if not (is_wanted or entry.filename.endswith(_BINARIES)):
                        continue
                    if entry.file_size > MAX_MEMBER_SIZE:
                        raise UnsupportedError(f"is larger than {MAX_MEMBER_SIZE >> 30} GiB")
                    allowance.spend(entry.file_size)
                    chunks = chain([head], iter(partial(member.read, CHUNK), b""))
                    content = spooled(chunks, CHUNK if allowance.spent <= _IN_MEMORY else _SMALL)
                if is_wanted:
                    yield Member(entry.filename, content)
    except damage as error:
        raise FormatError(f"damaged zip file: {error}") from None


def of_folder(folder: str) -> Iterator[str]:
    """Yield a folder's regular files, in order. Only a link that leads out is followed."""

    def fail(error: OSError) -> None:
        raise error

    inside = os.path.join(os.path.realpath(folder), "")
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders.sort()
        for path in (os.path.join(parent, name) for name in sorted(names)):
            if os.path.islink(path):
                real = os.path.realpath(path)
                if real.startswith(inside) or real in seen:
                    continue
                seen.add(real)
            if os.path.isfile(path):
                yield path
