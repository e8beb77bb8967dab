"""What editing and resolving make of the images that the host's own code loads."""

import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run
from support.samples import digests

LIBRARY = FIXTURES / "embedded/data.so"
FAT = offbin.open(LIBRARY)
EMBEDDED = [image for image in FAT.images if image.loaded_by_host]
NOTE = f"{LIBRARY}: left as it is: {len(EMBEDDED)} images that the host's own code loads"
SM_70_ONLY = next(image for image in EMBEDDED if image.target == "sm_70").kernels[0]


def places(images):
    return [(i.origin[2:], i.payload.stored.read()) for i in images if i.loaded_by_host]


@pytest.mark.parametrize(
    ("job", "targets"),
    [
        (lambda out: offbin.prune(LIBRARY, "sm_75", out), ["sm_75"]),
        (lambda out: offbin.decompress(LIBRARY, out), ["sm_75", "sm_90", "sm_90"]),
        (lambda out: offbin.compress(LIBRARY, out, level=3), ["sm_75", "sm_90", "sm_90"]),
        (lambda out: offbin.edit(LIBRARY, out, target="sm_90", remove=True), ["sm_75"]),
    ],
    ids=["prune", "decompress", "compress", "edit"],
)
def test_only_the_registered_code_changes(job, targets, tmp_path):
    outcome = job(tmp_path / "out")
    images = offbin.open(tmp_path / "out").images
    assert outcome.files[0].changed
    assert NOTE in outcome.notes
    assert places(images) == places(EMBEDDED)
    assert [image.target for image in images if not image.loaded_by_host] == targets


def test_they_do_not_hide_that_all_registered_code_would_go():
    with pytest.raises(offbin.UsageError, match="would lose all"):
        offbin.prune(LIBRARY, "gfx906", dry_run=True)


@pytest.mark.parametrize("choice", [["--image", "0", "--image", "3"], ["--target", "gfx906"]])
def test_edit_refuses_them(choice):
    assert "the host's own code loads" in refusal("edit", LIBRARY, *choice, "--remove", "--dry-run")


def test_they_are_extracted(tmp_path):
    assert run("extract", LIBRARY, "-o", tmp_path / "out").status == 0
    assert digests(offbin.open(tmp_path / "out/images.table").images) == digests(FAT.images)


def test_a_change_to_one_shows_in_diff():
    other = offbin.open(LIBRARY.read_bytes().replace(b"fma.rn.f32", b"fma.rz.f32"))
    changes = [one for found in offbin.diff(FAT, other).changed.values() for one in found]
    assert "cuda sm_80 ptx" in {one.target for one in changes}


@pytest.mark.parametrize(("device", "ok"), [("sm_70", True), ("sm_90", None), ("sm_60", False)])
def test_a_kernel_fails_only_if_nothing_in_its_file_fits(device, ok):
    assert offbin.resolve(FAT, device, SM_70_ONLY).ok is ok


def test_they_do_not_serve_a_registered_kernel():
    kernel = FAT.images[0].kernels[0]
    assert any(kernel in image.kernels and image.target == "sm_80" for image in EMBEDDED)
    assert offbin.resolve(FAT, "sm_80", kernel).ok is False
