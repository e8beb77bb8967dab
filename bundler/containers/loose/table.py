"""File tables: the vendor's three columns, and ours for all else that a descriptor holds."""

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import Any
from urllib.parse import unquote

from ....formats.base import zstd
from ....formats.base.errors import FormatError, OffbinError, UsageError, suggestion
from ....formats.code import kinds
from ....formats.sycl import file_table, structs
from ....formats.sycl.sets import PropertySets
from ...model import identify
from ...model.file import Container
from ...model.image import Image
from ...model.payload import Payload
from ...system.files import WholeFile, read_file
from ...targets.target import Kind
from ..format import Source
from ..sycl.details import SyclRecord
from . import fields, sidecars

Row = dict[str, str]  # the cells that are not empty, by column

NAME = "images.table"
FILE_COLUMNS = ("Code", "Properties", "Symbols", "Manifest")
_ALWAYS = (*FILE_COLUMNS[:3], "Target", "CompileOptions", "LinkOptions", "SyclAbi")
# Written only where some image needs them. Each maps its cells to their meaning.
_CHOICES: dict[str, dict[str, Any]] = {
    "SyclAbi": {"": None, **{str(abi): abi for abi in structs.VERSION_OF_ABI}},
    "Format": {"": 0, "native": 1, "spirv": 2, "bitcode": 3},
    "Compress": {"": False, "zstd": True},
    "Stage": {"": False, "before-link": True},
    "Stored": {"": False, "plain": True},  # for code that only starts like a zstd frame
}
_COLUMNS = (
    *_ALWAYS,
    *("Manifest", "Kind", "Triple", "Fields", "Descriptor"),
    *("Format", "Compress", "Stage", "Stored"),
)


def read(source: Source) -> list[Container]:
    """Return a table's images, with one container for each run of rows that share a descriptor."""
    columns, rows = file_table.parse(source.data.read())
    for column in columns:
        if column not in _COLUMNS:
            raise FormatError(f"unknown column {column!r}{suggestion(column, list(_COLUMNS))}")
    if "Code" not in columns:
        raise FormatError("the table has no Code column")
    folder = os.path.dirname(source.paths[-1]) if source.paths else ""
    if folder and os.path.samefile(folder, os.curdir):
        folder = ""
    scope = object()
    images = []
    for line, cells in rows:
        try:
            images.append(_image(cells, folder, source, scope))
        except OSError as error:
            raise FormatError(f"line {line}: {error.filename}: {error.strerror}") from None
        except OffbinError as error:
            raise error.at(f"line {line}") from None
    return [
        Container("table", None, source.origin, tuple(group), scope)
        for _, group in groupby(images, lambda image: image.group)
    ]


def _image(cells: Mapping[str, str], folder: str, source: Source, scope: Hashable) -> Image:
    if not cells["Code"]:
        raise FormatError("the Code cell is empty")
    paths = {c: _locate(cells[c], folder) for c in FILE_COLUMNS if cells.get(c)}
    abi = _choice(cells, "SyclAbi")
    values = fields.from_text(_unescape(cells["Fields"])) if cells.get("Fields") else {}
    if declared := _choice(cells, "Format"):
        values["format"] = declared
    if "Manifest" in paths:
        values["manifest"] = read_file(paths["Manifest"])
    origin = source.origin.inside(cells["Code"])
    stored = WholeFile(paths["Code"])
    # An entry that only NVIDIA's tools can unpack is extracted as it is stored.
    is_plain = _choice(cells, "Stored") or "unpacked_size" in values
    payload = Payload(stored, None, origin) if is_plain else Payload.of_file(stored, origin)
    description = fields.describe(payload, values, _choice(cells, "Stage"))
    return Image(
        description.payload,
        _unescape(cells.get("Target")) or identify.family_of_code(payload),
        sidecars.read_symbols(paths["Symbols"]) if "Symbols" in paths else None,
        sidecars.read_properties(paths["Properties"], abi)
        if "Properties" in paths
        else PropertySets(abi=abi),
        _unescape(cells.get("CompileOptions")),
        _unescape(cells.get("LinkOptions")),
        _unescape(cells.get("Kind")) or Kind.SYCL,
        origin,
        next(source.numbers),
        (scope, cells.get("Descriptor")),
        description,
        (*source.paths, *paths.values()),
        _unescape(cells.get("Triple")),
        target_is_inferred=not cells.get("Target"),
        wants_compression=_choice(cells, "Compress"),
    )


def _choice(cells: Mapping[str, str], column: str) -> Any:
    choices, cell = _CHOICES[column], cells.get(column, "")
    if cell not in choices:
        raise FormatError(f"{column} is {cell!r}, not {' or '.join(filter(None, choices))}")
    return choices[cell]


def _locate(name: str, folder: str) -> str:
    """Return a cell's path. The vendor's start at the working directory, ours at the table."""
    name = os.fsdecode(name.encode(errors="surrogateescape"))  # the locale may be ASCII
    beside = os.path.join(folder, name) if folder else name
    if beside == name or not os.access(name, os.F_OK):
        return beside
    if os.access(beside, os.F_OK) and not os.path.samefile(name, beside):
        import filecmp

        if not filecmp.cmp(name, beside, shallow=False):
            raise UsageError(
                f"{name} is ambiguous: it differs from {beside}, which is beside the table; "
                "remove one, or run from another directory"
            )
    return name


def _unescape(cell: str | None) -> str:
    return unquote(cell, errors="surrogateescape") if cell else ""


@lru_cache(maxsize=64)
def _escape(text: str) -> str:
    return re.sub(
        r"[%|\x00-\x1f]|^\s|\s$", lambda m: "".join(f"%{b:02X}" for b in m[0].encode()), text
    )


def row(image: Image, files: Mapping[str, str], descriptor: int) -> Row:
    """Return an image's row, given its files' names by column and the number of its descriptor."""
    meanings = {
        "SyclAbi": image.sycl_abi,
        "Format": SyclRecord.of(image).format,
        "Compress": image.wants_compression or bool(image.payload.compression),
        "Stage": image.before_link,
        "Stored": _starts_like_zstd(image.payload),
    }
    texts = {
        "Target": image.target,
        "CompileOptions": image.compile_options,
        "LinkOptions": image.link_options,
        "Kind": "" if image.kind == Kind.SYCL else image.kind,
        "Triple": image.triple,
        "Fields": fields.to_text(image),
    }
    return {
        **files,
        **{column: _cell(column, value) for column, value in meanings.items() if value},
        **{column: _escape(text) for column, text in texts.items() if text},
        "Descriptor": str(descriptor),
    }


def build(rows: Sequence[Row]) -> bytes:
    """Return the table of these rows, without the optional columns that no image needs."""
    needed = set(_ALWAYS).union(*rows)
    if rows and rows[0]["Descriptor"] == rows[-1]["Descriptor"]:
        needed.remove("Descriptor")
    return file_table.build([column for column in _COLUMNS if column in needed], rows)


def _starts_like_zstd(payload: Payload) -> bool:
    """Return whether the code itself has zstd's magic. Known kinds of code never do."""
    is_known = payload.code_type not in (kinds.UNKNOWN, kinds.LTO)
    if is_known and (payload.compression or not payload.stated_code):
        return False
    return payload.head(len(zstd.MAGIC)) == zstd.MAGIC


@cache
def _cell(column: str, meaning: object) -> str:
    return next((cell for cell, value in _CHOICES[column].items() if value == meaning), "")
