"""Packages and damaged archives are never rewritten."""

import shutil
import zipfile

import pytest

import offbin
from support import FIXTURES
from support.command import refusal
from support.samples import archive, wheel
from support.tars import LIBRARY

PACKAGES = FIXTURES / "packages"
OBJECT = (FIXTURES / "cuda/axpy.o").read_bytes()
DAMAGED = archive({"a.o/": OBJECT, "cut.o/": OBJECT[:3000]})


@pytest.mark.parametrize("name", ["demo-1-0.conda", "demo.deb", "demo.tar.zst", "oci.tar"])
@pytest.mark.parametrize("line", ["prune --for sm_90", "compress", "edit --image 0 --remove"])
def test_a_package_is_refused(tmp_path, name, line):
    assert "only read" in refusal(*line.split(), PACKAGES / name, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_archive_with_a_damaged_member_is_refused(tmp_path):
    (tmp_path / "a.a").write_bytes(DAMAGED)
    assert "a.a: cut.o: " in refusal("prune", tmp_path / "a.a", "--for", "sm_90", "--in-place")


@pytest.mark.parametrize("in_wheel", [False, True])
def test_among_other_files_they_stay_with_a_note(tmp_path, in_wheel):
    kept = {"a.conda": (PACKAGES / "demo-1-0.conda").read_bytes(), "b.a": DAMAGED}
    path = wheel(tmp_path / "p.whl", kept | {"c.so": LIBRARY})
    if not in_wheel:
        shutil.unpack_archive(path, path := tmp_path / "folder", "zip")
        shutil.unpack_archive(PACKAGES / "oci.tar", path / "image")
    assert "only read" in refusal("edit", path, "--image", "0", "--remove", "--in-place")
    notes = "\n".join(offbin.prune(path, "sm_90", in_place=True).notes)
    offbin.compress(path, in_place=True)
    root = zipfile.Path(path) if in_wheel else path
    assert {name: (root / name).read_bytes() for name in kept} == kept
    assert len(offbin.open((root / "c.so").read_bytes()).images) < 5
    assert notes.count("is only read") == (1 if in_wheel else 2)
    assert "left as it is: cut.o: " in notes
