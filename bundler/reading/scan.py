"""Opening a file: telling its format, and descending into folders, packages and archives."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import count
from typing import TYPE_CHECKING

from ...formats.base import limits, zstd
from ...formats.base.errors import FormatError, OffbinError, UnsupportedError, within
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.hosts import (
    ARCHIVE_MAGIC,
    DEB_MAGIC,
    RPM_MAGIC,
    THIN_ARCHIVE_MAGIC,
    ZIP_END_MAGIC,
    ZIP_END_REACH,
    ZIP_MAGIC,
    compression_of,
    is_tar,
)
from ..containers.format import Reader, Source
from ..containers.rows import FORMATS, KPACK
from ..model.file import Container, FatBinary, File, Packaging
from ..model.image import Origin
from ..system.collector import collecting_rarely
from ..system.files import StrPath, WholeFile, map_file
from ..system.spool import Shelf
from . import hosts
from .members import Opener, broken_off, damaged, of_archive, own_name

if TYPE_CHECKING:
    from .unpacking import Unpacker

MAX_NESTING = 8
_TABLE_START = rb"(\xef\xbb\xbf)?\s*\[(?!SYCL)[\w |]*[|\]]"
_COLLECTIONS = (ARCHIVE_MAGIC, THIN_ARCHIVE_MAGIC, ZIP_MAGIC, RPM_MAGIC)
_SCRIPT = b"#!"
_OWN_FILES = [(re.compile(row.start), row.reader) for row in FORMATS if row.reader and row.start]
_PACKAGE_NAME = r"\.(tar(\.(gz|bz2|xz|zst|lz4?|lzma|lzo|Z))?|t[gx]z|tbz2?|tzst|deb|rpm|conda|whl)$"
_PACKED_CODE_NAME = r"\.(so(\.\d+)*|a|o|dll|cubin|fatbin|ptx|hsaco|co|spv|bc)\.(gz|bz2|xz|zst)$"


class UnknownFormatError(FormatError):
    """The bytes are nothing that offbin knows."""


@collecting_rarely
def open(source: StrPath | bytes | bytearray | memoryview) -> FatBinary:
    """Open a file, a folder or bytes, and find the device code in it.

    The images' code, kernel names and properties are read on first use, so damage in them raises
    its error then.

    Args:
        source: the path of an executable, library, object, archive, container, single image, file
            table, wheel, package, saved container image or folder. It may also be a file's content,
            as bytes.

    Returns:
        The images and containers that were found. A member of an archive, package or folder that
        cannot be read raises no error, but is listed in `unopened`. So is the place where an
        archive or package is cut short.

    Raises:
        FormatError: the file is damaged, or its format is not one that offbin knows.
        UnsupportedError: the file exceeds one of offbin's limits.
        OSError: the file cannot be read.
    """
    with closing(Shelf()) as shelf:
        if isinstance(source, bytes | bytearray | memoryview):
            root = _root(Source(Region(bytes(source)), Origin("<bytes>"), count(), (), shelf=shelf))
        elif os.path.isdir(path := os.fspath(source)):
            from .folders import open_folder

            root = open_folder(path, shelf, _OPENER)
        else:
            root = _root(Source(map_file(path), Origin(path), count(), (path,), shelf=shelf))
    fat = FatBinary(root)
    if any(container.format in KPACK.labels for container in fat.unopened):
        from ..containers.kpack.join import joined

        return FatBinary(joined(root, on_disk=isinstance(source, str | os.PathLike)))
    if root.members:
        # Files that were overwritten or found damaged took numbers too. No caller has seen these.
        for number, image in enumerate(fat.images):
            object.__setattr__(image, "index", number)
    return fat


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
    return [reader for start, reader in _OWN_FILES if start.match(head)]


def _file(source: Source) -> File | None:
    """Open one file, or return None if its bytes are nothing known."""
    head = source.data.head(kinds.HEAD_SIZE)
    is_archive = is_tar(head) or (head.startswith(_COLLECTIONS) and not is_image(head))
    if is_archive or _holds_packed_files(own_name(source.origin), source.data):
        return _collection(source, head)
    file = _single_file(source, head)
    _check_sizes(file.containers if file else (), len(source.data))
    if (hosts.is_host(head) or head.startswith(_SCRIPT)) and _has_code_in_a_zip(source):
        reason = "the zip file behind this program may hold device code; unpack it with unzip"
        mark = Container.unsupported("zip", source.origin, reason)
        file = file or File(source.origin, data=source.data)
        return file._replace(containers=(*file.containers, mark))
    return file


def _has_code_in_a_zip(program: Source) -> bool:
    """Return whether a zip file with device code follows a program, as in a Python zipapp."""
    if program.data.find(ZIP_END_MAGIC, max(len(program.data) - ZIP_END_REACH, 0)) < 0:
        return False
    try:
        return bool(_collection(program._replace(numbers=count()), ZIP_MAGIC).members)
    except FormatError:  # a program that reads zip files has the magic among its constants
        return False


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
        is_of_interest = containers or host.named(hosts.COMPILED_KERNELS)
        return file._replace(containers=tuple(containers), host=host if is_of_interest else None)
    if not is_image(head):
        return None
    if _is_shader(head, source.data):
        return file
    return file._replace(containers=(_bare_image(source),))


def _is_shader(head: bytes, data: Region) -> bool:
    if kinds.identify(head) is not kinds.SPIRV:
        return False
    from ...formats.code import extents

    return extents.is_shader(data)


def may_be_host(head: bytes) -> bool:
    """Return whether a file that starts like an image can be host code all the same."""
    return kinds.identify(head) is kinds.BITCODE


def _holds_packed_files(name: str, data: Region | WholeFile) -> bool:
    """Return whether a compressed file is a tar file, or one file that is worth opening.

    Only its start is unpacked. A zstd frame is also how an image is stored, so anything but a tar
    file in one counts only under a name that ends in `.zst`.
    """
    head = data.head(kinds.HEAD_SIZE)
    if not (codec := compression_of(head)):
        return False
    from ...formats.hosts import compression

    try:
        inner = compression.head(data.chunks(), kinds.HEAD_SIZE)
    except FormatError:
        if re.search(f"{_PACKAGE_NAME}|{_PACKED_CODE_NAME}", name):
            raise
        return False
    if is_tar(inner):
        return True
    if re.search(_PACKAGE_NAME, name) and inner.strip(b"\0"):
        raise FormatError("is named as a package, but what it unpacks to is no tar file")
    return (codec != "zstd" or name.endswith(".zst")) and worth_opening(inner)


def is_zstd_package(file: WholeFile) -> bool:
    """Return whether a file starts like a compressed image, and is a package all the same."""
    with within(file.path):
        is_zstd = file.head(len(zstd.MAGIC)) == zstd.MAGIC
        return is_zstd and _holds_packed_files(file.path, file)


def _collection(source: Source, head: bytes) -> File:
    """Open a file that has members. Damage to it is an error only if none was found before."""
    if len(source.origin.members) >= MAX_NESTING:
        raise UnsupportedError(f"archives are nested more than {MAX_NESTING} deep")
    packaging, found, unpacker = _members(source, head)
    files: list[File] = []
    try:
        files += found
    except OffbinError as error:
        if not files:
            raise
        files.append(broken_off(source.origin, error))
    # Nothing reads a package again, and one inside another would stay on the temporary disk.
    is_needed = packaging is not Packaging.PACKAGE or not source.origin.members
    data, package = source.data if is_needed else None, unpacker.package if unpacker else None
    return File(source.origin, packaging, data, members=tuple(files), package=package)


def _members(source: Source, head: bytes) -> "tuple[Packaging, Iterable[File], Unpacker | None]":
    if not is_tar(head) and not head.startswith(DEB_MAGIC):
        if head.startswith(ARCHIVE_MAGIC):
            return Packaging.ARCHIVE, _archive(source), None
        if head.startswith(THIN_ARCHIVE_MAGIC):
            return Packaging.THIN_ARCHIVE, _archive(source), None
    from .unpacking import Unpacker

    unpacker = Unpacker(source, _OPENER)
    if head.startswith(ZIP_MAGIC):
        from . import zips

        return *zips.members(source.data, unpacker), unpacker
    from . import installing, packages

    payload = packages.payload_of(source.data, unpacker)
    return Packaging.PACKAGE, installing.files(payload, unpacker), unpacker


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
        head.startswith(_COLLECTIONS)
        or hosts.is_host(head)
        or is_tar(head)
        or is_image(head)
        or bool(own_file_readers(head))
    )


def _is_wanted(name: str, start: Region) -> bool:
    """Return whether a member is to be opened, by its name and at least its first megabyte."""
    head = start.head(kinds.HEAD_SIZE)
    if head.startswith(_SCRIPT) and start.find(ZIP_MAGIC) >= 0:
        return True
    try:
        return worth_opening(head) or _holds_packed_files(name, start) or _is_misnamed(name, head)
    except FormatError:
        return True  # opening it names the damage


def _is_misnamed(name: str, head: bytes) -> bool:
    """Return whether a file of no known kind has a package's name. Text and empty tars do not."""
    is_data = b"\0" in head and any(head) and not compression_of(head)
    return is_data and bool(re.search(_PACKAGE_NAME, name))


def _archive(source: Source) -> Iterator[File]:
    on_disk = source.paths[-1] if source.paths and not source.origin.members else None
    for name, data, path, fault in of_archive(source.data, on_disk, strict=False):
        origin, paths = source.origin.inside(name), (*source.paths, path) if path else source.paths
        member = source._replace(data=data, origin=origin, paths=paths)
        if file := damaged(origin, fault) if fault else _or_mark(member, in_archive=True):
            yield file


def _or_mark(source: Source, in_archive: bool = False) -> File | None:
    """Open a member, or mark it as damaged. Return None if it is nothing to do with device code."""
    name = own_name(source.origin)
    try:
        file = _file(source)
    except OffbinError as error:
        return damaged(source.origin, error)
    if file and file.host:
        file.host.release()
    if file is None and in_archive and name.endswith((".o", ".obj")):
        return damaged(source.origin, "the member is no object file")
    if file is None and _is_misnamed(name, source.data.head(kinds.HEAD_SIZE)):
        return damaged(source.origin, "is named as a package, but is of no kind that offbin reads")
    return file if file and (file.containers or file.host or file.members) else None


def _tolerantly(source: Source) -> File | None:
    """Open a member of a wheel, a package or a folder."""
    file = _or_mark(source)
    source.data.release()  # so that the pages of all the members are never resident at once
    return file


_OPENER = Opener(_is_wanted, _tolerantly)
