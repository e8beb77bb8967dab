"""The RECORDs of an installed environment follow its files."""

import csv
import hashlib
import json
import os
import shutil
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

import offbin
from offbin.bundler.editing.apply import apply
from offbin.bundler.model.changes import Changes
from support import FIXTURES

LIBRARY, SITE = FIXTURES / "cuda/two_tus.so", "lib/python3.11/site-packages"
LISTS = {
    "p-1": ["p/a,b.so", "p/link.so", "p/data.txt", "../../libshared.so"],
    "q-2": ["q/q.so", "../../libshared.so"],
}


def row(site, name):
    data = (site / name).read_bytes()
    digest = urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return [name, f"sha256={digest}", str(len(data))]


def rows(site, distribution):
    present = [row(site, name) for name in LISTS[distribution] if (site / name).exists()]
    return [*present, ["p/lost.pyc", "", ""], [f"{distribution}.dist-info/RECORD", "", ""]]


def assert_true_records(prefix):
    for distribution in LISTS:
        with open(prefix / SITE / f"{distribution}.dist-info/RECORD", newline="") as file:
            assert list(csv.reader(file)) == rows(prefix / SITE, distribution)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def prefix(tmp_path):
    site = tmp_path / "venv" / SITE
    for folder in ("p", "q", "p-1.dist-info", "q-2.dist-info"):
        (site / folder).mkdir(parents=True)
    for name in ("p/a,b.so", "q/q.so", "../../libshared.so"):
        shutil.copyfile(LIBRARY, site / name)
    (site / "p/link.so").symlink_to("a,b.so")
    (site / "p/data.txt").write_text("text")
    for distribution, ending in zip(LISTS, ("\r\n", "\n"), strict=True):
        with open(site / f"{distribution}.dist-info/RECORD", "w", newline="") as file:
            csv.writer(file, lineterminator=ending).writerows(rows(site, distribution))
    return tmp_path / "venv"


@pytest.mark.parametrize("part", ["", SITE, f"{SITE}/p", f"{SITE}/p/link.so", "lib/libshared.so"])
def test_records_follow_a_change_in_place(prefix, part):
    outcome = offbin.prune(prefix / part, "sm_90", in_place=True)
    assert all(file.changed for file in outcome.files)
    assert_true_records(prefix)
    assert (prefix / SITE / "p-1.dist-info/RECORD").read_bytes().count(b"\r\n") == 6
    assert b"\r" not in (prefix / SITE / "q-2.dist-info/RECORD").read_bytes()


@pytest.mark.parametrize("part", ["", f"{SITE}/p"])
def test_a_copy_has_its_own_records_and_leaves_the_input(prefix, tmp_path, part):
    before = contents(prefix)
    offbin.prune(prefix / part, "sm_90", tmp_path / "copy")
    assert contents(prefix) == before
    if not part:
        assert (tmp_path / "copy/lib/libshared.so").read_bytes() != LIBRARY.read_bytes()
        assert_true_records(tmp_path / "copy")


@pytest.mark.parametrize("in_place", [False, True])
def test_deleted_files_and_their_links_lose_their_rows(prefix, tmp_path, in_place):
    changes = Changes(deleted=frozenset([offbin.Origin(str(prefix / SITE / "p/a,b.so"))]))
    output = None if in_place else tmp_path / "copy"
    apply(prefix, lambda _: changes, output, in_place=in_place)
    assert os.listdir((output or prefix) / SITE / "p") == ["data.txt"]
    assert_true_records(output or prefix)


def test_no_file_changes_if_a_record_cannot(prefix, tmp_path):
    (tmp_path / "cached").hardlink_to(prefix / SITE / "q-2.dist-info/RECORD")
    before = contents(prefix)
    with pytest.raises(offbin.UsageError, match="RECORD: 1 of its hard links"):
        offbin.prune(prefix, "sm_90", in_place=True)
    assert contents(prefix) == before


def test_edits_side_by_side_keep_each_others_rows(prefix):
    paths = [prefix / SITE / name for name in ("p/a,b.so", "q/q.so", "../../libshared.so")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda path: offbin.prune(path, "sm_90", in_place=True), paths))
    assert_true_records(prefix)


def test_a_conda_package_that_changes_is_named(prefix):
    (prefix / "conda-meta").mkdir()
    for name, files in {"shared": ["lib/libshared.so"], "other": ["bin/other"]}.items():
        (prefix / f"conda-meta/{name}.json").write_text(json.dumps({"files": files}))
    notes = offbin.prune(prefix / "lib", "sm_90", in_place=True).notes
    named = [note.origin.file for note in notes if "conda doctor" in note]
    assert named == [str(prefix / "conda-meta/shared.json")]


def test_a_record_from_an_editor_is_updated(prefix):
    path = prefix / SITE / "q-2.dist-info/RECORD"
    text = path.read_text().replace("\n", "\n\n").rstrip()
    path.write_text(text, encoding="utf-8-sig")
    offbin.prune(prefix, "sm_90", in_place=True)
    assert_true_records(prefix)
