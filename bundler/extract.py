"""Images as files: payloads, decompressed, with their .prop and .sym, and a table of them."""

import os
import re
from collections.abc import Iterable, Sequence

from ..formats.errors import UsageError, within
from ..formats.pieces import Piece
from ..formats.sycl import file_table, properties
from . import sidecars, target
from .containers import table
from .files import StrPath
from .model import Image
from .output import write_folder


def extract(images: Iterable[Image], folder: StrPath) -> str:
    """Write the images into `folder`, and give the path of the table that `wrap` takes back."""
    images = list(images)
    if not images:
        raise UsageError("there are no images to extract")
    numbers = [image.index for image in images]
    if len(set(numbers)) < len(numbers):  # they come from several files
        numbers = list(range(len(images)))
    width = len(str(max(numbers)))
    files: dict[str, Sequence[Piece]] = {}
    rows = []
    for number, image in zip(numbers, images, strict=True):
        # The target comes from the file, so only its harmless characters reach the path.
        label = re.sub(r"[^A-Za-z0-9_]", "_", target.sycl_name(image.target))[:40] or "image"
        row = {}
        for column, (suffix, content) in _contents(image).items():
            row[column] = name = f"{number:0{width}}_{label}{suffix}"
            files[name] = [content]
        rows.append(row)
    files[table.NAME] = [table.build(images, rows)]
    write_folder(os.fspath(folder), files, (path for image in images for path in image.sources))
    return os.path.join(folder, table.NAME)


def _contents(image: Image) -> dict[str, tuple[str, Piece]]:
    """The suffix and the content of each file, by table column."""
    sets, entries = dict(image.properties), list(image.entries)
    code: tuple[str, Piece] = (image.code_type.suffix, image.payload.unpacked())
    with within(image.origin):
        contents = {
            "Code": code,
            "Properties": (sidecars.PROPERTIES, properties.build(sets)),
            "Symbols": (sidecars.SYMBOLS, file_table.build_symbols(entries)),
        }
    if manifest := image.fields.get("manifest"):
        contents["Manifest"] = (".manifest", manifest)
    return contents
