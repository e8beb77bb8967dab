"""Opening a file: telling its format, and descending into folders, wheels and archives."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING

from ...formats.base import limits, zstd
from ...formats.base.errors import FormatError, OffbinError, UnsupportedError, within
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.hosts import ARCHIVE_MAGIC, THIN_ARCHIVE_MAGIC, ZIP_MAGIC
from ..containers.format import Reader, Source
from ..containers.rows import FORMATS
from ..model.file import Container, FatBinary, File, Packaging, State
from ..model.image import Origin
from ..system.files import StrPath, map_file
from . import hosts, unlinked

if TYPE_CHECKING:
    from .members import Member

MAX_NESTING = 8
_TABLE_START = rb"(\xef\xbb\xbf)?\s*\[(?!SYCL)[\w |]*[|\]]"
_COLLECTIONS = (ARCHIVE_MAGIC, THIN_ARCHIVE_MAGIC, ZIP_MAGIC)


class UnknownFormatError(FormatError):
    """The bytes are nothing that offbin knows."""


def open(source: StrPath | bytes | bytearray | memoryview) -> FatBinary:
    """Open a file, a folder or bytes, and find its containers. Payloads are read on demand.

    Args:
        source: the path of a host file, container, image, file table, archive, wheel or folder;
            or the bytes of such a file.

    Returns:
        All that it holds. A damaged member of a wheel or folder is listed in `unopened`.

    Raises:
        FormatError: the file is damaged, or is nothing that offbin knows.
        UnsupportedError: it is past one of the limits.
        OSError: it cannot be read.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return FatBinary(_root(Source(Region(bytes(source)), Origin("<bytes>"), count(), ())))
    path = os.fspath(source)
    if os.path.isdir(path):
        return FatBinary(File(Origin(path), Packaging.FOLDER, members=_holding(_folder(path))))
    return FatBinary(_root(Source(map_file(path), Origin(path), count(), (path,))))


def _root(source: Source) -> File:
    name, head = source.origin.file, source.data.head(kinds.HEAD_SIZE)
    with within(name):
        if name.endswith(".table") or re.match(_TABLE_START, head):
            from ..containers.loose import table

            return File(source.origin, containers=tuple(table.read(source)))
        if file := _file(source):
            return file
        raise UnknownFormatError(
            "is no host file, archive, offload container or device image" if head else "is empty"
        )


def is_image(head: bytes) -> bool:
    """Return whether a file that starts so is device code, plain or as a zstd frame."""
    kind = kinds.identify(head)
    return (
        bool(kind.target) or kind in (kinds.BITCODE, kinds.IR_TEXT) or head.startswith(zstd.MAGIC)
    )


def own_file_readers(head: bytes) -> list[Callable[[], Reader]]:
    """Return the readers of the formats whose own files start so."""
    return [row.reader for row in FORMATS if row.reader and row.start and re.match(row.start, head)]


def _file(source: Source) -> File | None:
    """Open one file, or return None if its bytes are nothing known."""
    head = source.data.head(kinds.HEAD_SIZE)
    if head.startswith(_COLLECTIONS) and not is_image(head):
        return _collection(source, head)
    file = _single_file(source, head)
    _check_sizes(file.containers if file else (), len(source.data))
    return file


def _single_file(source: Source, head: bytes) -> File | None:
    kinds.check_machine(head)
    file = File(source.origin, data=source.data)
    for reader in own_file_readers(head):
        found = reader().read_file(source)
        if found is not None:
            return file._replace(containers=tuple(found))
    # Only a look inside tells host bitcode from device bitcode.
    if (may_be_host(head) or not is_image(head)) and (host := hosts.open_host(source.data)):
        containers = hosts.containers_of(host, source)
        is_of_interest = containers or host.named(unlinked.SECTION)
        return file._replace(containers=tuple(containers), host=host if is_of_interest else None)
    return file._replace(containers=(_bare_image(source),)) if is_image(head) else None


def may_be_host(head: bytes) -> bool:
    """Return whether a file that starts like an image can be host code all the same."""
    return kinds.identify(head) is kinds.BITCODE


def _collection(source: Source, head: bytes) -> File:
    from . import members

    if len(source.origin.members) >= MAX_NESTING:
        raise UnsupportedError(f"archives are nested more than {MAX_NESTING} deep")
    if head.startswith(ZIP_MAGIC):
        allowance = source.unzipped or limits.packing(len(source.data))
        found = members.of_zip(source.data, worth_opening, allowance)
        inside = _sources(found, source._replace(unzipped=allowance))
        packaging, files = Packaging.WHEEL, map(_tolerantly, inside)
    else:
        on_disk = source.paths[-1] if source.paths and not source.origin.members else None
        inside = _sources(members.of_archive(source.data, on_disk), source)
        is_thin = head.startswith(THIN_ARCHIVE_MAGIC)
        packaging = Packaging.THIN_ARCHIVE if is_thin else Packaging.ARCHIVE
        files = map(_strictly, inside)
    return File(source.origin, packaging, source.data, members=_holding(files))


def _check_sizes(containers: Iterable[Container], size: int) -> None:
    """Refuse images that are far larger than their file, as every later job takes time by them."""
    payloads = [image.payload for container in containers for image in container.images]
    limits.sharing(size, "its images").spend(sum(payload.stored_size for payload in payloads))
    unpacked = 0
    for payload in payloads:
        if payload.compression:
            with suppress(FormatError):  # it comes again when this one image is read
                unpacked += payload.size
    limits.packing(size).spend(unpacked)


def _bare_image(source: Source) -> Container:
    from ...formats.offload import bundle
    from ..containers.loose import image as loose
    from ..containers.loose import sidecars

    if kinds.identify(source.data.head(kinds.HEAD_SIZE)) in kinds.TEXTS:
        bundle.check_outside(source.data)
    own_file = source.paths and not source.origin.members
    files = {"": source.paths[-1], **sidecars.beside(source.paths[-1])} if own_file else {}
    image = loose.read(source.data, source.origin, next(source.numbers), files)
    return Container("image", None, source.origin, (image,), stored=source.data)


def worth_opening(head: bytes) -> bool:
    """Return whether a member that starts so can hold device code. zstd data does not count."""
    if head.startswith(zstd.MAGIC):
        return False
    return (
        head.startswith((*_COLLECTIONS, *hosts.MAGICS))
        or is_image(head)
        or bool(own_file_readers(head))
    )


def _sources(found: "Iterable[Member]", outer: Source) -> Iterator[Source]:
    for name, data, path in found:
        paths = (*outer.paths, path) if path else outer.paths
        yield outer._replace(data=data, origin=outer.origin.inside(name), paths=paths)


def _strictly(source: Source) -> File | None:
    """Open a member of an archive. That is one input to a linker, so damage fails it all."""
    name = source.origin.members[-1]
    with within(name):
        file = _file(source)
        if file is None and name.endswith((".o", ".obj")):
            raise FormatError("the member is no object file")
    return file


def _tolerantly(source: Source) -> File | None:
    """Open a member of a wheel or folder, or mark it as damaged."""
    try:
        file = _file(source)
    except OffbinError as error:
        return _damaged(source.origin, str(error))
    source.data.release()  # so that the pages of all the members are never resident at once
    return file


def _damaged(origin: Origin, reason: str) -> File:
    return File(origin, containers=(Container.broken(State.DAMAGED, origin, reason),))


def _folder(folder: str) -> Iterator[File | None]:
    from .members import of_folder

    numbers = count()
    for path in of_folder(folder):
        try:
            data = map_file(path)
        except OSError as error:
            yield _damaged(Origin(path), str(error.strerror))
            continue
        if worth_opening(data.head(kinds.HEAD_SIZE)):
            yield _tolerantly(Source(data, Origin(path), numbers, (path,)))


def _holding(files: Iterable[File | None]) -> tuple[File, ...]:
    """Return the files that have to do with device code."""
    return tuple(file for file in files if file and (file.containers or file.host or file.members))
