"""File tables, which list the files of each image, and symbol lists (.sym)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .. import text
from ..errors import FormatError, UnsupportedError
from ..region import encode_name


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


class Table(NamedTuple):
    columns: list[str]
    rows: list[Row]


def parse(data: bytes) -> Table:
    lines = [(n, line.strip()) for n, line in enumerate(text.lines(data), 1) if line.strip()]
    number, title = lines[0] if lines else (1, "")
    if not (title.startswith("[") and title.endswith("]")):
        raise FormatError(f"line {number}: expected column names, as in [Code|Properties|Symbols]")
    columns = [name.strip() for name in title[1:-1].split("|")]
    if len(set(columns)) != len(columns):
        raise FormatError(f"line {number}: a column name occurs twice")
    rows = []
    for number, line in lines[1:]:
        cells = line.split("|")
        if len(cells) != len(columns):
            raise FormatError(f"line {number}: {len(cells)} cells for {len(columns)} columns")
        rows.append(Row(number, dict(zip(columns, map(str.strip, cells), strict=True))))
    return Table(columns, rows)


def build(columns: Sequence[str], rows: Iterable[Mapping[str, str]]) -> bytes:
    lines = ["|".join([row[name] for name in columns]) for row in rows]
    return encode_name("\n".join([f"[{'|'.join(columns)}]", *lines, ""]))


def parse_symbols(data: bytes) -> list[str]:
    return list(filter(None, map(str.strip, text.lines(data))))


def build_symbols(names: Sequence[str]) -> bytes:
    data = encode_name("\n".join([*names, ""]))
    if parse_symbols(data) != list(names):
        raise UnsupportedError(
            "a .sym file cannot hold a name that is empty, breaks the line or has outer spaces"
        )
    return data
