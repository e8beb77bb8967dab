"""Images as files: payloads, decompressed, with their .prop and .sym, and a table of them."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from ...formats.base.errors import FormatError, UsageError, within
from ...formats.base.pieces import Piece
from ...formats.sycl import file_table, properties, symbol_list
from ..containers.loose import sidecars, table
from ..containers.sycl.details import SyclRecord
from ..model.image import Image
from ..system.collector import collecting_rarely
from ..system.files import StrPath, read_file
from ..system.output import FileWriter, fill_folder, is_marked, write_folder
from ..system.threads import cores
from ..targets.target import Kind

_OWN_NAME = r"\d+_\w+\.[a-z]+"
_FORKED_FROM = 256  # images
_MAX_WORKERS = 4  # a folder takes one new file at a time, so more would only wait


class _Entry(NamedTuple):
    image: Image
    stem: str  # of the names of its files
    descriptor: int


@collecting_rarely
def extract(images: Iterable[Image], folder: StrPath) -> str:
    """Write each image to a file in a folder, with a file table that lists them.

    The images are decompressed. `wrap()` takes the table and packages them again. The files replace
    those of an earlier extraction in the folder. After an error, nothing has been written.

    Args:
        images: the images to write, such as `fat.images`.
        folder: the folder to write them to. It is created if it is missing.

    Returns:
        The path of the file table.

    Raises:
        UsageError: there are no images, or an input would be overwritten, or a file left from an
            earlier extraction may have been edited and would not be replaced.
        FormatError: an image is damaged.
        OSError: the folder cannot be written.
    """
    images = list(images)
    if not images:
        raise UsageError("there are no images to extract")
    numbers = [image.index for image in images]
    if len(set(numbers)) < len(numbers):  # they come from several files
        numbers = list(range(len(images)))
    sources = (path for image in images for path in image.sources)
    numbered = zip(numbers, images, strict=True)
    return write_images(numbered, max(numbers), folder, sources, _repay_forking(images))


def _repay_forking(images: Sequence[Image]) -> bool:
    """Return whether the time goes on many properties and names, which threads cannot share.

    Images that are unpacked from one stream must stay together, or each process would read it.
    """
    return (
        sum(image.kind == Kind.SYCL for image in images) >= _FORKED_FROM
        and all(image.payload.lane is image.payload for image in images)
        and hasattr(os, "fork")
        and cores() > 1
    )


def rehearse(images: Iterable[Image]) -> None:
    """Read all that `extract` would, and write nothing. Raises a `FormatError` on damage."""
    for image in images:
        _contents(image)
        deque(image.payload.chunks(), maxlen=0)


def write_images(
    numbered: Iterable[tuple[int, Image]],
    highest: int,
    folder: StrPath,
    inputs: Iterable[str],
    forked: bool = False,
) -> str:
    """Write numbered images, and return the table's path.

    They are written as they come, and none is kept in memory, unless they are `forked`: shared out
    among several processes.
    """
    width = len(str(highest))
    runs = enumerate(groupby(numbered, lambda pair: pair[1].group))
    entries = (
        _Entry(image, f"{number:0{width}}_{_label(image.target)}", descriptor)
        for descriptor, (_, run) in runs
        for number, image in run
    )

    def fill(write: FileWriter) -> list[str]:
        if forked:
            from ..system.isolate import in_batches

            job, workers = partial(_write_entries, write), min(cores(), _MAX_WORKERS)
            rows = list(in_batches(job, list(entries), workers, "a worker"))
        else:
            rows = _write_entries(write, entries)
        names = [row[column] for row in rows for column in table.FILE_COLUMNS if column in row]
        return names + write([(table.NAME, table.build(rows))])

    fill_folder(os.fspath(folder), fill, inputs, outdated=partial(_outdated, folder))
    return os.path.join(folder, table.NAME)


def _write_entries(write: FileWriter, entries: Iterable[_Entry]) -> list[table.Row]:
    """Write the images' files, and return their rows of the table."""
    rows = []

    def files() -> Iterator[tuple[str, Piece]]:
        for image, stem, descriptor in entries:
            contents = _contents(image)
            names = {column: stem + suffix for column, (suffix, _) in contents.items()}
            rows.append(table.row(image, names, descriptor))
            yield from ((stem + suffix, content) for suffix, content in contents.values())

    write(files())
    return rows


def _outdated(folder: StrPath, new_names: Sequence[str]) -> list[str]:
    """Return the files of an earlier extraction that globs and folder commands would still read."""
    try:
        _, rows = file_table.parse(read_file(os.path.join(folder, table.NAME)))
        listed = {cells.get(column, "") for _, cells in rows for column in table.FILE_COLUMNS}
    except (FileNotFoundError, FormatError):
        listed = None
    outdated = []
    for name in sorted(set(os.listdir(folder)).difference(new_names)):
        if not re.fullmatch(_OWN_NAME, name) or (listed is not None and name not in listed):
            continue
        path = os.path.join(folder, name)
        if listed is not None and is_marked(path):
            outdated.append(name)
        elif listed is not None or is_marked(path):
            raise UsageError(
                "is left from an earlier extraction, and may have been edited since; "
                "remove it, or choose another folder"
            ).at(path)
    return outdated


def write_image(image: Image, path: str) -> None:
    """Write one payload under the name given, with its .prop and .sym beside it."""
    folder, name = os.path.split(path)
    stem, contents = os.path.splitext(name)[0], _contents(image)
    code = contents.pop("Code")[1]
    files = [*((stem + suffix, content) for suffix, content in contents.values()), (name, code)]
    write_folder(folder or os.curdir, files, image.sources)


@cache
def _label(name: str) -> str:
    """Return a target as part of a file name. It is from a file, so only safe characters stay."""
    return re.sub(r"[^A-Za-z0-9_]", "_", name.partition("-")[0])[:40] or "image"


def _contents(image: Image) -> dict[str, tuple[str, Piece]]:
    """Return the suffix and the content of each of an image's files, by table column."""
    if image.kind != Kind.SYCL and image.symbols is None and not image.properties:
        return {"Code": (image.code_type.suffix, image.payload.unpacked())}  # it says all itself
    sets, entries = dict(image.properties), list(image.entries)
    code: tuple[str, Piece] = (image.code_type.suffix, image.payload.unpacked())
    with within(image.origin):
        contents = {
            "Code": code,
            "Properties": (sidecars.PROPERTIES, properties.build(sets)),
            "Symbols": (sidecars.SYMBOLS, symbol_list.build(entries)),
        }
    if manifest := SyclRecord.of(image).manifest:
        contents["Manifest"] = (".manifest", manifest)
    return contents
