"""Turning what a user hands to `wrap` into one list of images."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ...formats.code.kinds import HEAD_SIZE
from ..containers.loose import image as loose
from ..containers.loose import sidecars
from ..containers.rows import BARE_IMAGE, format_of
from ..model.file import FatBinary, File
from ..model.image import Image, Origin
from ..reading import scan
from ..system.files import StrPath, WholeFile

Input = Image | FatBinary | StrPath
# A first line that is a table's row, a set's name or an image's path: never device code.
_LIST_OR_TABLE = rb"([ -{}~]*\|[ -~]*|\[[ -~]*\]|[ -~]*\.(spv|bc|ll|ptx|bin|elf|o))\r?\n"


class Gathered(NamedTuple):
    """The images of all inputs."""

    images: list[Image]
    files: list[FatBinary]  # the fat files that some of them came from


def gather(inputs: Input | Iterable[Input], take_any_file: bool) -> Gathered:
    """Return the images of all inputs, in order.

    With `take_any_file`, a file of no known format counts as an image.
    """
    single = isinstance(inputs, Image | FatBinary | str | os.PathLike)
    given: list[Input] = [inputs] if single else list(inputs)  # type: ignore[arg-type,list-item]
    items = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in given]
    named = _pair_sidecars([item for item in items if isinstance(item, str)])
    images: list[Image] = []
    files: list[FatBinary] = []
    for item in items:
        if isinstance(item, str) and item in named:
            item = _read(item, named[item], take_any_file)
        if isinstance(item, Image):
            images.append(item)
        elif isinstance(item, FatBinary):
            images += _images_of(item)
            files.append(item)
    if not images:
        raise UsageError("there are no images to wrap")
    return Gathered(images, files)


def host_files(images: Sequence[Image], fats: Sequence[FatBinary], reopen: bool) -> list[File]:
    """Return the host files that the images came from, which show what runtime they need.

    With `reopen`, the files of images that were given one by one are opened again.
    """
    opened = list(fats)
    if not reopen:
        return [leaf for fat in opened for leaf in fat.root.leaves() if leaf.host]
    known = {path for fat in fats for image in fat.images for path in image.sources[:1]}
    paths = {image.sources[0]: None for image in images if image.origin.section and image.sources}
    opened += [scan.open(path) for path in paths if path not in known and os.path.isfile(path)]
    homes = {image.origin.at("") for image in images}
    return [one for fat in opened for one in fat.root.leaves() if one.host and one.origin in homes]


def _images_of(fat: FatBinary) -> tuple[Image, ...]:
    if fat.unopened:
        first = fat.unopened[0]
        raise UsageError(f"{first.unopened}, so it would be lost").at(first.origin)
    if not fat.images:
        raise UsageError("holds no images; a host object goes after --host-object").at(fat.name)
    return fat.images


def _pair_sidecars(paths: list[str]) -> dict[str, dict[str, str]]:
    """Return each input's .prop and .sym: those of its name, or else those that follow it."""
    suffixes = (sidecars.PROPERTIES, sidecars.SYMBOLS)
    named: dict[str, dict[str, str]] = {
        path: {} for path in paths if not path.lower().endswith(suffixes)
    }
    by_stem = {os.path.splitext(path)[0]: path for path in named}
    previous = None
    for path in paths:
        if path in named:
            previous = path
            continue
        stem, suffix = os.path.splitext(path)
        suffix = suffix.lower()
        owner = by_stem.get(stem, previous)
        if owner is None:
            raise UsageError("give the image that it belongs to before it").at(path)
        if named[owner].setdefault(suffix, path) != path:
            raise UsageError(f"{owner} already has {named[owner][suffix]}").at(path)
    return named


def _read(path: str, named: dict[str, str], take_any_file: bool) -> Image | FatBinary:
    file = WholeFile(path) if os.path.isfile(path) else None
    if os.path.isfile(table := os.path.join(path, "images.table")):
        path = table
    head = file.head(HEAD_SIZE) if file else b""
    is_bare = scan.is_image(head) and not (scan.own_file_readers(head) or scan.may_be_host(head))
    if not (file and is_bare) or scan.is_zstd_package(file):
        try:
            fat = scan.open(path)
        except scan.UnknownFormatError as error:
            if not file or re.match(_LIST_OR_TABLE, file.head(HEAD_SIZE)):
                raise
            if not take_any_file:
                raise UsageError(f"{error}; to wrap it as an image, give its --target") from None
        else:
            formats = [format_of(container) for container in fat.containers]
            may_be_code = take_any_file or scan.is_image(head)  # such as bitcode for the host
            if not (file and (formats == [BARE_IMAGE] or (may_be_code and not formats))):
                if named:
                    raise UsageError("is no single image, so it takes no .prop or .sym").at(path)
                return fat
    return loose.read(file, Origin(path), 0, {"": path, **sidecars.beside(path), **named})
