"""Relocated pointers, wherever they lie in the pages that are copied for them."""

import pytest
from construct import Int64ul, Struct

from offbin import FormatError
from offbin.formats.base.layout import Layout, Number
from offbin.formats.base.memory import PAGE, Mapping, Memory
from offbin.formats.base.region import Region

POINTER = Layout("pointer", Number, Struct("value" / Int64ul))
STORED, TARGET = 0x0101010101010101, 0x1122334455667788


def memory_with(pointers, *parts):
    mappings = [Mapping(address, Region(b"\1" * size)) for address, size in parts]
    return Memory(mappings, lambda: Memory(mappings, dict).relocated(pointers.items()))


def words(memory, address, count):
    return [value for (value,) in memory.table(POINTER, address, address + 8 * count)]


@pytest.mark.parametrize("start", [PAGE, PAGE + 3, PAGE + 8, 2 * PAGE - 1])
def test_a_table_across_pages_of_which_some_are_relocated(start):
    count, rows = 4 * PAGE // 8, {0, 1, PAGE // 8 - 1, PAGE // 8, 4 * PAGE // 8 - 1}
    memory = memory_with({start + 8 * row: TARGET + row for row in rows}, (start, 8 * count))
    expected = [TARGET + row if row in rows else STORED for row in range(count)]
    assert words(memory, start, count) == expected
    assert [words(memory, start + 8 * row, 1)[0] for row in range(count)] == expected


def test_parts_that_share_a_page_keep_their_own_bytes():
    memory = memory_with({104: TARGET}, (16, 16), (96, 16), (PAGE - 8, 16))
    assert words(memory, 16, 2) == words(memory, PAGE - 8, 2) == [STORED, STORED]
    assert words(memory, 96, 2) == [STORED, TARGET]


def test_a_null_target_replaces_what_is_stored():
    assert words(memory_with({16: 0}, (16, 16)), 16, 2) == [0, STORED]


def test_pointers_beyond_the_stored_bytes_change_nothing():
    memory = memory_with({32: TARGET, 9 * PAGE: TARGET}, (16, 16))
    assert words(memory, 16, 2) == [STORED, STORED]
    with pytest.raises(FormatError, match="outside the file"):
        words(memory, 32, 1)


def test_a_table_is_not_cut_short_by_a_part_inside_its_own():
    memory = memory_with({PAGE: TARGET}, (8, 2 * PAGE), (16, PAGE))
    with pytest.raises(FormatError, match="overlap"):
        words(memory, 8, 2 * PAGE // 8)
