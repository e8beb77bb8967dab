"""`offbin-tform`, in place of Intel's file-table-tform."""

import sys

from ...bundler.native_tools import tform
from ...bundler.system.output import write_output
from ...formats.base.errors import UsageError
from .. import process
from . import options

USAGE = """
usage: offbin-tform [OPERATION...] TABLE [FILE...] -o OUTPUT

Transforms a file table. The operations run in order; two of them take the next FILE.

  -extract=A,B,...         keep these columns
  -rename=A,B              call column A B
  -replace=A,B             fill column A from column B of the table FILE
  -replace_cell=A,ROW      put the name FILE in a cell; rows count from 0
  -copy_single_file=A,ROW  last: write the file that a cell names
  -merge=A                 last: write the rows of all the tables that column A names
  -drop_titles             leave out the line of column names
  -o OUTPUT                the file to write, or - for standard output

The columns of a table without titles are called 0, 1 and so on.
"""
_LAST = ("copy_single_file", "merge")
_OPERATIONS = ("extract", "rename", "replace", "replace_cell", *_LAST)
WITH_VALUE = (*_OPERATIONS, "o")
FLAGS = ("drop_titles",)


def tool(arguments: options.Arguments) -> int:
    """Apply the operations in order, and return the exit status."""
    output = arguments.output()
    steps = [(name, value) for name, value in arguments.items if name in _OPERATIONS]
    for name, _ in steps[:-1]:
        if name in _LAST:
            raise UsageError(f"{name} must be the last transformation")
    files = arguments.all("")
    if not files:
        raise UsageError("no inputs")
    table, titles = tform.read(files.pop(0)), not arguments.flag("drop_titles")
    copied = None
    for name, value in steps:
        if name.startswith("replace") and not files:
            raise UsageError(f"no input for '{name}' command")
        if name == "extract":
            table = tform.extract(table, value.split(","))
        elif name == "rename":
            table = tform.rename(table, *_pair(name, value))
        elif name == "replace":
            table = tform.replace(table, *_pair(name, value), tform.read(files.pop(0)))
        elif name == "replace_cell":
            table = tform.replace_cell(table, *_place(name, value), files.pop(0))
        elif name == "merge":
            table = tform.merge(table, value)
            titles = table.titled  # the native tool does not heed -drop_titles here
            if titles and arguments.flag("drop_titles"):
                options.warn("-drop_titles has no effect after -merge")
        else:
            copied = tform.file_in(table, *_place(name, value))
    if files:
        options.warn(f"no operation takes {', '.join(files)}")
    write_output(output, [table.build(titles) if copied is None else copied])
    return 0


def _pair(name: str, value: str) -> tuple[str, str]:
    first, _, second = value.partition(",")
    if not (first and second) or ("," in second and name != "rename"):
        raise UsageError(f"invalid argument in {name}: '{value}'")
    return first, second


def _place(name: str, value: str) -> tuple[str, int]:
    column, row = _pair(name, value)
    if not (row.isascii() and row.isdigit() and len(row) < 20):
        raise UsageError(f"invalid argument in {name}: '{row}' is no row number")
    return column, int(row)


def main() -> None:
    """Run `offbin-tform` and exit."""
    process.finish(lambda: options.run(tool, USAGE, WITH_VALUE, FLAGS, sys.argv[1:]))
