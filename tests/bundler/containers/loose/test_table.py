"""File tables, and where their paths start."""

import shutil
from pathlib import Path

import pytest

import offbin
from support.samples import POSTLINK, SYCL, contents

TABLE = Path("parts/t.table")
CODE = (POSTLINK / "f_0.spv").read_bytes()


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    Path("parts/a.spv").write_bytes(CODE)


def payloads(text):
    TABLE.write_text(text)
    return [image.payload.read() for image in offbin.open(TABLE).images]


@pytest.mark.parametrize(
    "cell", ["a.spv", "parts/a.spv", POSTLINK / "f_0.spv"], ids=["table", "cwd", "root"]
)
def test_path_may_start_at(cell):
    assert payloads(f"[Code]\n{cell}\n") == [CODE]


def test_equal_files_in_both_places_are_not_ambiguous():
    Path("a.spv").write_bytes(CODE)
    assert payloads("[Code]\na.spv\n") == [CODE]


def test_different_files_in_both_places_are_ambiguous():
    Path("a.spv").write_bytes(CODE[:-1] + b"\xff")
    with pytest.raises(offbin.OffbinError, match=r"a\.spv is ambiguous.*parts/a\.spv"):
        payloads("[Code]\na.spv\n")


def test_columns_go_by_name_and_cells_may_be_empty():
    assert payloads("[Symbols|Code|Properties]\n|a.spv|\n") == [CODE]


def test_files_saved_on_windows_read_the_same():
    shutil.copytree(POSTLINK, "saved", copy_function=shutil.copyfile)
    for path in Path("saved").iterdir():
        if path.suffix in (".table", ".prop", ".sym"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    offbin.wrap("saved/spv.table", "out.o", sycl_abi=8)
    assert contents(offbin.open("out.o")) == contents(offbin.open(SYCL / "postlink/wrapper.o"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[Symbols]\na.sym\n", "no Code column"),
        ("[Code|Symbol]\na.spv|\n", "did you mean Symbols"),
        ("[Code|Symbols]\n|a.sym\n", "line 2: .*Code"),
        ("[Code]\na.spv\ngone.spv\n", r"line 3: .*gone\.spv"),
        ("[Code|Properties]\na.spv|gone.prop\n", r"line 2: .*gone\.prop"),
        ("[Code]\nparts\n", "line 2: .*parts"),
        ("[Code|SyclAbi]\na.spv|7\n", "line 2: .*8 or 9"),
    ],
)
def test_bad_table_is_refused(text, message):
    with pytest.raises(offbin.FormatError, match=rf"t\.table: .*{message}"):
        payloads(text)
