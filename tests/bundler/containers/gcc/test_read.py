"""GCC's records, in the layouts from before and after release 13."""

import pytest

import offbin
from support import FIXTURES
from support.command import run

GCC = FIXTURES / "gcc"
OLD, NEW = GCC / "gcc12.so", GCC / "gcc15.so"


@pytest.mark.parametrize(
    ("path", "targets"), [(OLD, ["sm_30", "gfx900:xnack-"]), (NEW, ["sm_80", "gfx90a"])]
)
def test_each_gpu_has_its_image_and_the_programs_own_kernels(path, targets):
    fat = offbin.open(path)
    assert [(i.kind, i.target) for i in fat.images] == [("openmp", name) for name in targets]
    assert [sorted(image.kernels) for image in fat.images] == [
        ["scale$_omp_fn$0", "shift$_omp_fn$0"],
        ["scale._omp_fn.0", "shift._omp_fn.0"],
    ]
    assert b"\0" not in fat.images[0].payload.read()
    assert offbin.verify(fat).ok


def test_an_object_has_code_that_cannot_be_read_yet():
    fat = offbin.open(GCC / "gcc12.o")
    (mark,) = fat.unopened
    assert (mark.state.value, fat.images) == ("unsupported", ())
    assert "before the link" in mark.unopened


@pytest.mark.parametrize(("number", "offset"), [(0, 2), (0, 0x3C), (1, 2)])
def test_a_program_that_damage_hides_is_reported_beside_the_other(number, offset):
    data = bytearray(OLD.read_bytes())
    data[offbin.open(OLD).images[number].payload.stored.start + offset] = 0
    fat = offbin.open(data)
    assert len(fat.images) == 1
    assert "no sound record of GCC's" in fat.unopened[0].unopened


def test_a_kernel_that_the_code_lacks_is_damage():
    data = OLD.read_bytes().replace(b".entry scale$", b".entry scala$")
    with pytest.raises(offbin.FormatError, match=r"lists the kernel scale\$_omp_fn\$0"):
        offbin.open(data)


@pytest.mark.parametrize("format", ["openmp", "offload-binary", "bundle"])
def test_no_writer_takes_the_extracted_images(format, tmp_path):
    table = offbin.extract(offbin.open(NEW).images[1:], tmp_path / "images")
    result = run("wrap", table, "--format", format, "-o", tmp_path / "out")
    assert (result.status, (tmp_path / "out").exists()) == (2, False)
    assert "only as part of a program that GCC linked" in result.err
