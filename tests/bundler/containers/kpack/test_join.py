"""How a library finds its code in kpack archives."""

import os
import shutil

import pytest

import offbin
from support import FIXTURES
from support.kpack import STUB, UNSPLIT, archive, code
from support.samples import digests, wheel

FIRST, SECOND = "lib/libtwo.so#0", "lib/libtwo.so#1"
MEMBERS = {"lib/libtwo.so": STUB.read_bytes()} | {
    f".kpack/{path.name}": path.read_bytes() for path in sorted(FIXTURES.glob("kpack/*.kpack"))
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    for name in ("ROCM_KPACK_PATH", "ROCM_KPACK_PATH_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    for name, data in MEMBERS.items():
        (path := tmp_path / "rocm" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return tmp_path / "rocm"


def targets(path):
    return [[image.target for image in one.images] for one in offbin.open(path).containers]


@pytest.mark.parametrize("given", ["lib/libtwo.so", "lib", ".", "../link.so", "../two.whl"])
def test_a_library_has_each_image_once_as_before_its_split(root, given):
    (root.parent / "link.so").symlink_to(root / "lib/libtwo.so")
    wheel(root.parent / "two.whl", MEMBERS)
    fat, unsplit = offbin.open(root / given), offbin.open(UNSPLIT)
    assert list(digests(fat.images)) == list(digests(unsplit.images))
    assert [image.index for image in fat.images] == [0, 1, 2, 3]
    assert [len(part.images) for part in fat.parts()] == [4]
    assert not fat.unopened


def test_a_member_never_looks_outside_its_package(root):
    path = wheel(root / "lib/stub.whl", {"libtwo.so": STUB.read_bytes()})
    assert "is missing" in offbin.open(path).unopened[0].unopened


def test_a_unit_that_no_archive_has_is_named(root):
    (root / ".kpack/two_gfx1100.kpack").unlink()
    (root / ".kpack/two_gfx906.kpack").write_bytes(archive({FIRST: code("gfx906")[FIRST]}))
    fat = offbin.open(root / "lib/libtwo.so")
    assert f"{SECOND} is not in {root}/.kpack/two_gfx906.kpack" in fat.unopened[0].unopened
    assert not offbin.check(fat, "gfx906").ok


def test_code_that_the_runtime_would_not_find_is_not_the_librarys(root):
    (root / ".kpack/two_gfx1100.kpack").rename(root / ".kpack/two_gfx942.kpack")
    (root / ".kpack/two_other_gfx1100.kpack").write_bytes(archive(code("gfx1100")))
    (root / ".kpack/two_gfx1100.kpack").write_bytes(archive(code("gfx1100"), gfx_arches=[]))
    assert targets(root / "lib/libtwo.so") == [["gfx906"]] * 2
    assert len(offbin.open(root).images) == 8


def test_other_files_on_the_search_path_are_passed_over(root):
    os.mkfifo(root / ".kpack/two_gfx90a.kpack")
    (root / ".kpack/two_gfx942.kpack").mkdir()
    shutil.copy(UNSPLIT, root / ".kpack/two_gfx950.kpack")
    assert targets(root / "lib/libtwo.so") == [["gfx1100", "gfx906"]] * 2


def test_a_damaged_archive_is_named_and_hides_no_other(root):
    (path := root / ".kpack/two_gfx1100.kpack").write_bytes(path.read_bytes()[:100])
    fat = offbin.open(root / "lib/libtwo.so")
    assert [(str(one.origin), one.state.value) for one in fat.unopened] == [(str(path), "damaged")]
    assert len(fat.images) == 2


@pytest.mark.parametrize(("variable", "count"), [("PATH", 2), ("PATH_PREFIX", 4)])
def test_the_environment_directs_the_search(root, monkeypatch, variable, count):
    other = shutil.copy(root / ".kpack/two_gfx906.kpack", root.parent / "mine")
    monkeypatch.setenv(f"ROCM_KPACK_{variable}", str(other))
    images = offbin.open(root / "lib/libtwo.so").images
    assert (len(images), images[0].origin.file) == (count, str(other))
