"""Replacing and deleting the members of a wheel."""

import io
import zipfile

from offbin.bundler.editing import wheels
from offbin.bundler.system.streams import blocks
from offbin.formats.base.region import Region
from support.samples import wheel


def test_a_deleted_member_loses_its_row(tmp_path):
    record = "p-1.dist-info/RECORD"
    members = {"p/a": b"a", "p/b": b"b", record: f"p/a,x,1\np/b,y,1\n{record},,\n"}
    data = Region(wheel(tmp_path / "p.whl", members).read_bytes())
    pieces, changed = wheels.replace(data, {"p/a": None})
    result = zipfile.ZipFile(io.BytesIO(b"".join(blocks(pieces))))
    assert changed == ["p/a"]
    assert result.namelist() == ["p/b", record]
    assert result.read(record).decode() == f"p/b,y,1\n{record},,\n"
