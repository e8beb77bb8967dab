"""The members of wheels and other zip files, unpacked on several cores."""

import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from zipfile import ZipInfo

from ...formats.base.errors import OffbinError, within
from ...formats.base.region import Region
from ...formats.hosts import zip as codec
from ..model.file import File, Package, Packaging
from ..system.spool import SMALL
from ..system.threads import batched, in_order
from .members import damaged, image_folders
from .meter import meter
from .unpacking import ENTRY_COST, Unpacker

_THREADS = 4  # each may be several members ahead, which wait on the temporary disk
_CONDA_MEMBER = r"metadata\.json|(pkg|info)-[^/]*\.tar\.zst"
_Outcome = Region | OffbinError | None


def members(data: Region, unpacker: Unpacker) -> tuple[Packaging, Iterable[File]]:
    """Return whether it is a .conda package or any other zip file, and its files."""
    entries = codec.directory(data)
    tar = _conda_payload(entries)
    if tar is None:
        return Packaging.WHEEL, _files(data, entries, unpacker)
    from . import installing, packages

    unpacker.package = Package.CONDA
    payload = packages.Payload(codec.stored(data, tar), chunks=lambda: codec.content(data, tar))
    return Packaging.PACKAGE, installing.files(payload, unpacker)


def _conda_payload(entries: Sequence[ZipInfo]) -> ZipInfo | None:
    """Return the member that has the installed files, if the zip file is a .conda package."""
    matches = (re.fullmatch(_CONDA_MEMBER, entry.filename) for entry in entries)
    payloads = [entry for entry in entries if entry.filename.startswith("pkg-")]
    return payloads[0] if len(payloads) == 1 < len(entries) and all(matches) else None


def _files(data: Region, entries: Sequence[ZipInfo], unpacker: Unpacker) -> Iterator[File]:
    """Yield the members that have to do with device code, and a mark for each damaged one."""
    entries = yield from _saved_images(data, entries, unpacker)
    admitted = []
    for entry in entries:
        unpacker.count(entry.filename)
        try:
            unpacker.allowance.spend(entry.file_size)
            admitted.append(entry)
        except OffbinError as error:
            yield damaged(unpacker.origin.inside(entry.filename), error)
    # Handing a small member to a thread costs more than unpacking it.
    batches = list(batched(admitted, lambda entry: ENTRY_COST + entry.file_size, SMALL))
    with meter(len(data)) as advance:

        def unpack(batch: list[ZipInfo]) -> list[_Outcome]:
            return [_unpack(data, entry, unpacker, advance) for entry in batch]

        with closing(in_order(unpack, batches, _THREADS if len(batches) > 1 else 0)) as results:
            for batch, outcomes in zip(batches, results, strict=True):
                data.release()
                for entry, outcome in zip(batch, outcomes, strict=True):
                    if isinstance(outcome, OffbinError):
                        yield damaged(unpacker.origin.inside(entry.filename), outcome)
                    elif outcome is not None:
                        found = unpacker.open(unpacker.origin.inside(entry.filename), outcome)
                        if found and found.file:
                            yield found.file


def _saved_images(
    data: Region, entries: Sequence[ZipInfo], unpacker: Unpacker
) -> Generator[File, None, Sequence[ZipInfo]]:
    """Yield the container images that are saved in the zip file, and return the other entries."""
    by_name = {entry.filename: entry for entry in entries}
    if not image_folders(by_name):
        return entries
    from .installing import home_of, saved_images

    def part(name: str) -> Region | None:
        if not (entry := by_name.get(name)):
            return None
        unpacker.count(name, entry.file_size)
        with within(name):
            return unpacker.take(name, entry.file_size, codec.content(data, entry), always=True)

    images = saved_images(by_name, part, lambda home: unpacker.origin.inside(home or "."), unpacker)
    yield from (image for image in images.values() if image.members)
    return [entry for entry in entries if home_of(entry.filename) not in images]


def _unpack(
    data: Region, entry: ZipInfo, unpacker: Unpacker, advance: Callable[[int], None]
) -> _Outcome:
    try:
        content = codec.content(data, entry, advance)
        taken = unpacker.take(entry.filename, entry.file_size, content)
        deque(content, maxlen=0)  # only the checksum shows that an unwanted start is not damage
    except OffbinError as error:
        return error.with_traceback(None)
    return taken
