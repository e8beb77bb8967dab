"""File tables and symbol lists as text."""

import pytest

import offbin
from offbin.formats.sycl import file_table, symbol_list
from support.samples import POSTLINK


def test_compiler_output_is_rebuilt_byte_for_byte():
    data = (POSTLINK / "f.table").read_bytes()
    columns, rows = file_table.parse(data)
    assert file_table.build(columns, [row.cells for row in rows]) == data


@pytest.mark.parametrize(
    "text",
    [
        b"[Code|Symbols]\na b.spv|\n",
        b"[Symbols|Code]\n|a b.spv",
        b"\xef\xbb\xbf[Code|Symbols]\r\na b.spv|\r\n",
        b"\n[Code|Symbols]\n\na b.spv|\n\n",
    ],
)
def test_cells_go_by_column_name(text):
    assert [row.cells for row in file_table.parse(text).rows] == [
        {"Code": "a b.spv", "Symbols": ""}
    ]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (b"", 1),
        (b"a.spv\n", 1),
        (b"[Code|Code]\n", 1),
        (b"[Code|Symbols]\n\na.spv\n", 3),
        (b"[Code]\na.spv|a.sym\n", 2),
    ],
)
def test_malformed_table_is_refused_by_line(text, line):
    with pytest.raises(offbin.FormatError, match=f"line {line}:"):
        file_table.parse(text)


@pytest.mark.parametrize("text", [b"b\na\n", b"b\na", b"\xef\xbb\xbfb\r\na\r\n", b"\nb\n\n\na\n"])
def test_symbols_are_one_name_a_line(text):
    assert symbol_list.parse(text) == ["b", "a"]


@pytest.mark.parametrize("name", ["", "a\nb", " a"])
def test_symbol_that_would_read_back_differently_is_not_written(name):
    with pytest.raises(offbin.OffbinError, match=r"\.sym"):
        symbol_list.build([name])
