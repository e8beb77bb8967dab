"""The operations of file-table-tform. Paths in a table start at the working directory."""

import os
from collections.abc import Sequence

from ...formats.base.errors import UsageError, within
from ...formats.sycl.file_table import Grid
from ..system.files import WholeFile, read_file


def read(path: str) -> Grid:
    """Return the table in a file."""
    with within(path):
        return Grid.parse(read_file(path))


def _column(table: Grid, name: str) -> int:
    if name not in table.columns:
        raise UsageError(f"column not found: '{name}'; the table has [{'|'.join(table.columns)}]")
    return table.columns.index(name)


def _row(table: Grid, number: int) -> list[str]:
    if number >= len(table.rows):
        raise UsageError(f"row index out of bounds: {number}, in a table of {len(table.rows)}")
    return table.rows[number]


def extract(table: Grid, names: Sequence[str]) -> Grid:
    """Return the table with only these columns, in the table's own order."""
    if len(set(names)) != len(names):
        raise UsageError("duplicated column names found")
    kept = sorted(_column(table, name) for name in names)
    columns, *rows = ([cells[n] for n in kept] for cells in (table.columns, *table.rows))
    return Grid(columns, rows)


def rename(table: Grid, old: str, new: str) -> Grid:
    """Return the table with one column renamed."""
    if new != old and new in table.columns:
        raise UsageError(f"the table already has a column '{new}'")
    return table._replace(columns=_with(table.columns, _column(table, old), new))


def replace(table: Grid, name: str, source_name: str, source: Grid) -> Grid:
    """Return the table with one column filled from a column of `source`.

    A table's only column answers to any name, which is how a bare list is used.
    """
    if len(table.rows) != len(source.rows):
        raise UsageError(
            f"column length mismatch: '{name}' has {len(table.rows)} rows "
            f"and '{source_name}' {len(source.rows)}"
        )
    into = _column(table, name) if len(table.columns) > 1 else 0
    out_of = _column(source, source_name) if len(source.columns) > 1 else 0
    pairs = zip(table.rows, source.rows, strict=True)
    return table._replace(rows=[_with(row, into, other[out_of]) for row, other in pairs])


def replace_cell(table: Grid, name: str, number: int, path: str) -> Grid:
    """Return the table with the path of an existing file in one cell."""
    os.stat(path)
    if set(path) & set("|\r\n"):
        raise UsageError("a table cannot hold a name with a bar or a line break").at(path)
    rows = list(table.rows)
    rows[number] = _with(_row(table, number), _column(table, name), path)
    return table._replace(rows=rows)


def file_in(table: Grid, name: str, number: int) -> WholeFile:
    """Return the file that a cell names."""
    return WholeFile(_row(table, number)[_column(table, name)])


def merge(table: Grid, name: str) -> Grid:
    """Return one table with the rows of all the tables that a column names."""
    column = _column(table, name)
    parts = [(row[column], read(row[column])) for row in table.rows]
    if not parts:
        raise UsageError(f"the column '{name}' names no tables to merge")
    first_path, first = parts[0]
    for path, part in parts:
        if part.columns != first.columns:
            raise UsageError(f"{path} and {first_path} have different columns")
    return first._replace(rows=[row for _, part in parts for row in part.rows])


def _with(cells: list[str], index: int, cell: str) -> list[str]:
    return [*cells[:index], cell, *cells[index + 1 :]]
