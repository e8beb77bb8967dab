"""Typed records from one schema."""

from typing import NamedTuple

import pytest
from construct import Bytes, Int16ul, Padding, Struct

from offbin.formats.base.errors import FormatError
from offbin.formats.base.layout import Layout
from offbin.formats.base.region import Region

SCHEMA = Struct("magic" / Bytes(2), Padding(2), "size" / Int16ul)


class Header(NamedTuple):
    magic: bytes
    size: int


def test_records_have_the_given_class_and_the_values_that_construct_reads():
    layout, stored = Layout("header", Header, SCHEMA), SCHEMA.build({"magic": b"ab", "size": 513})
    records = [layout.parse(Region(b"x" + stored), 1), *layout.parse_table(stored * 2)]
    assert records == [Header(b"ab", 513)] * 3
    assert {type(record) for record in records} == {Header}


def test_a_record_that_is_cut_short_is_named():
    with pytest.raises(FormatError, match="header at 0x0"):
        Layout("header", Header, SCHEMA).parse(Region(bytes(5)))


@pytest.mark.parametrize(
    "fields",
    [
        [("magic", bytes)],
        [("magic", bytes), ("size", int), ("more", int)],
        [("magic", bytes), ("length", int)],
        [("size", int), ("magic", bytes)],
        [("magic", int), ("size", int)],
    ],
)
def test_a_class_that_disagrees_with_the_schema_is_refused(fields):
    with pytest.raises(TypeError, match="magic: bytes, size: int"):
        Layout("header", NamedTuple("Other", fields), SCHEMA)
