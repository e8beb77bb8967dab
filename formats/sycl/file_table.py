"""File tables, which list the files of each image (llvm/Support/SimpleTable.h in intel/llvm)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..base import text
from ..base.errors import FormatError
from ..base.region import encode_name


class Row(NamedTuple):
    """A row's line number in the file, and its cells by column name."""

    line: int
    cells: dict[str, str]


class Table(NamedTuple):
    """A file table with named columns."""

    columns: list[str]
    rows: list[Row]


def parse(data: bytes) -> Table:
    """Return the table in a file. Blank lines and the spaces around cells are dropped."""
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
    """Return the file of a table with these columns. A cell that a row lacks is empty."""
    return Grid(list(columns), [[row.get(name, "") for name in columns] for row in rows]).build()


class Grid(NamedTuple):
    """A table as the vendor's tools take it: spaces count, and the titles may be left out."""

    columns: list[str]  # "0", "1" and so on where the file has no titles
    rows: list[list[str]]
    titled: bool = True

    @classmethod
    def parse(cls, data: bytes) -> "Grid":
        """Return the table in a file. An empty file has no columns."""
        lines = [(number, line) for number, line in enumerate(text.lines(data), 1) if line]
        if not lines:
            return cls([], [], titled=False)
        number, first = lines[0]
        if titled := first.startswith("["):
            if not first.endswith("]"):
                raise FormatError(f"line {number}: malformed title line")
            columns = first[1:-1].split("|")
            if len(set(columns)) != len(columns):
                raise FormatError(f"line {number}: a column name occurs twice")
        else:
            columns = list(map(str, range(first.count("|") + 1)))
        rows = []
        for number, line in lines[1:] if titled else lines:
            rows.append(cells := line.split("|"))
            if len(cells) != len(columns):
                raise FormatError(f"line {number}: {len(cells)} cells for {len(columns)} columns")
        return cls(columns, rows, titled)

    def build(self, titles: bool = True) -> bytes:
        """Return the table's file, with or without the line of titles."""
        title = [f"[{'|'.join(self.columns)}]"] if titles else []
        return encode_name("\n".join([*title, *map("|".join, self.rows), ""]))
