"""What `wrap` takes: loose images with their sidecars, tables and fat files."""

from pathlib import Path

import pytest

import offbin
from support.samples import EXPECTED, POSTLINK, SYCL, contents, digests, wrapped


@pytest.fixture(autouse=True)
def _loose_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.spv").write_bytes((POSTLINK / "f_0.spv").read_bytes())
    Path("b.spv").write_bytes((POSTLINK / "f_1.spv").read_bytes())
    Path("a.sym").write_text("of_a\n")
    Path("other.sym").write_text("other\n")
    Path("third.sym").write_text("third\n")
    Path("blob.bin").write_bytes(b"opaque")


def test_loose_images_take_the_sidecars_beside_them(tmp_path):
    fat = wrapped(tmp_path, sorted(POSTLINK.glob("*.spv")), sycl_abi=8)
    assert contents(fat) == contents(offbin.open(POSTLINK / "wrapper.o"))


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        pytest.param(["b.spv"], ["_ZTS4Fp16"], id="no .sym: from the code"),
        pytest.param(["a.spv", "other.sym"], ["other"], id="given before beside"),
        pytest.param(["a.spv", "b.spv", "other.sym"], ["of_a", "other"], id="by position"),
        pytest.param(["a.spv", "b.spv", "a.sym"], ["of_a", "_ZTS4Fp16"], id="by name"),
    ],
)
def test_symbols_find_their_image(tmp_path, inputs, expected):
    images = wrapped(tmp_path, inputs, sycl_abi=8).images
    assert [name for one in images for name in one.kernels] == expected


def test_any_file_is_an_image_once_its_target_is_given(tmp_path):
    (one,) = wrapped(tmp_path, "blob.bin", target="spir64_fpga", sycl_abi=8).images
    assert (one.target, one.payload.read()) == ("spir64_fpga", b"opaque")


def test_several_fat_files_keep_their_order_and_descriptors(tmp_path):
    names = ["libscale.so", "vadd.exe"]
    fat = wrapped(tmp_path, [SYCL / names[0], offbin.open(SYCL / names[1])])
    assert [digests(c.images) for c in fat.containers] == [EXPECTED[n]["images"] for n in names]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["blob.bin"], "--target"),
        (["other.sym", "a.spv"], r"other\.sym"),
        (["a.spv", "other.sym", "third.sym"], r"third\.sym"),
        ([SYCL / "vadd.exe", "other.sym"], "no single image"),
        (["a.spv", POSTLINK / "host.o"], r"host\.o: holds no images"),
    ],
)
def test_unclear_input_is_refused(tmp_path, inputs, message):
    with pytest.raises(offbin.UsageError, match=message):
        wrapped(tmp_path, inputs, sycl_abi=8)
