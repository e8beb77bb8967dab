"""The `Fields` column: tables that the first release wrote, and values that a user has broken."""

import json
import shutil
import tempfile
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import offbin
from offbin.bundler.model.describe import plain
from support import FIXTURES
from support.command import refusal, run
from support.samples import digests

TABLES = FIXTURES / "tables"
EXPECTED = json.loads((TABLES / "expected.json").read_text())
# Each field, with the stored table of its format and the type of its value.
FIELDS = {
    "code": ("fatbin", "choice"),
    "extracted_as": ("bundle", "choice"),
    "code_version": ("fatbin", list),
    **dict.fromkeys(["entry_kind", "entry_flags", "key", "unpacked_size"], ("fatbin", int)),
    "identifier": ("fatbin", str),
    "attributes": ("fatbin", "choice"),
    "lz4": ("fatbin", bool),
    "bundle_id": ("bundle", str),
    "bundle_host": ("bundle", "choice"),
    "bundle_version": ("bundle", int),
    "offload_binary": ("offload-binary", dict),
    "offload_binary.image_kind": ("offload-binary", int),
    "offload_binary.flags": ("offload-binary", int),
    "offload_binary.strings": ("offload-binary", dict),
    "offload_binary.metadata": ("offload-binary", list),
    "syclbin": ("syclbin", dict),
    "syclbin.state": ("syclbin", "choice"),
    "syclbin.module": ("syclbin", int),
    "syclbin.ir_type": ("syclbin", int),
    "syclbin.arch": ("syclbin", str),
    "syclbin.global": ("syclbin", "choice"),
    "syclbin.image": ("syclbin", "choice"),
    "hcf": ("hcf", dict),
    "hcf.blob": ("hcf", int),
    "hcf.marker": ("hcf", "choice"),
    "hcf.tree": ("hcf", "choice"),
}
# These fit no field. Those on the next line are malformed where another type is expected.
WRONG = [None, 1.5, -1, 1 << 64, "\ud800", ["cubin"], [1, -1], [True, 1], {"no such key": 1}]
OTHER_TYPES = [True, 1, "no such text", [], {}]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


def with_cell(folder, name, change):
    """A copy of a stored table, in which `change` rewrites the first image's `Fields`."""
    shutil.copytree(TABLES / name, folder, dirs_exist_ok=True)
    table = Path(folder, "images.table")
    titles, first, *rest = table.read_text().splitlines()
    cells, column = first.split("|"), titles.strip("[]").split("|").index("Fields")
    cells[column] = quote(change(unquote(cells[column])))
    table.write_text("\n".join([titles, "|".join(cells), *rest]))
    return table


def with_value(folder, field, value):
    def change(text):
        values = json.loads(text)
        outer, _, inner = field.partition(".")
        values[outer] = values[outer] | {inner: value} if inner else value
        return json.dumps(values)

    return with_cell(folder, FIELDS[field][0], change)


@pytest.mark.parametrize("name", EXPECTED)
def test_table_of_the_first_release_opens_whole(tmp_path, name):
    table = TABLES / name / "images.table"
    images = offbin.open(table).images
    for image, expected in zip(images, EXPECTED[name], strict=True):
        assert plain(dict(image.fields)).items() >= expected.items()
    offbin.wrap(table, tmp_path / "out", format=name, host="x86_64")
    assert digests(offbin.open(tmp_path / "out").images) == digests(images)
    shown = json.loads(run("show", tmp_path / "out", "--json").out)
    assert [one["fields"] for one in shown["images"]] == EXPECTED[name]


@pytest.mark.parametrize("field", FIELDS)
def test_malformed_value_is_refused_when_read(tmp_path, field):
    others = [value for value in OTHER_TYPES if type(value) is not FIELDS[field][1]]
    for value in (*WRONG, *others):
        message = refusal("show", with_value(tmp_path, field, value))
        assert "images.table: line 2: " in message
        assert field in message


@given(st.sampled_from(list(FIELDS)), JSON)
def test_any_value_is_taken_or_gets_one_error_line(field, value):
    with tempfile.TemporaryDirectory() as folder:
        table = with_value(folder, field, value)
        output = ["-o", Path(folder, "out"), "--format", FIELDS[field][0]]
        for result in (run("show", table, "--json"), run("wrap", table, *output)):
            assert result.status == 0 or (result.status, result.err.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"code": "cubin", "code": "ptx"}', "'code' twice"),
        ('{"offload_binary": {"flags": 1, "flags": 1}}', "'flags' twice"),
        ('{"code_verison": [1, 0]}', "did you mean code_version"),
        ('{"lz4": true, "bundle_id": "hip"}', "of two formats"),
    ],
)
def test_bad_key_is_refused(tmp_path, text, cause):
    assert cause in refusal("ls", with_cell(tmp_path, "fatbin", lambda _: text))


def test_fields_cannot_be_written():
    image = offbin.open(TABLES / "fatbin/images.table").images[0]
    with pytest.raises(TypeError):
        image.fields["code"] = "ptx"
    image.fields["code_version"].clear()
    assert len(image.code_version) == 2
