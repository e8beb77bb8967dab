"""kpack archives by themselves, and a library's reference to them."""

import pytest

import offbin
from support import FIXTURES
from support.kpack import STUB, archive, code

UNITS = code("gfx906")


@pytest.mark.parametrize("target", ["gfx906", "gfx1100"])
def test_both_schemes_give_the_code_objects_back(target):
    fat = offbin.open(FIXTURES / f"kpack/two_{target}.kpack")
    found = {i.fields["kpack"]["key"]: {i.target: i.payload.read()} for i in fat.images}
    assert found == code(target)
    assert fat.images[1].kernels == ("_Z5scalePf",)
    assert offbin.verify(fat).ok


def test_extracted_images_go_into_a_bundle(tmp_path):
    table = offbin.extract(offbin.open(archive(UNITS, True)).images[:1], tmp_path / "images")
    offbin.wrap(table, tmp_path / "out", format="bundle")
    images = offbin.open(tmp_path / "out").images
    assert [{i.target: i.payload.read()} for i in images] == [UNITS["lib/libtwo.so#0"]]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"compression_scheme": "brotli"}, "unknown compression scheme 'brotli'"),
        ({"toc": []}, "toc is missing, or is no dict"),
        ({"toc": {}}, "names only 0 of the 2 code objects"),
        ({"toc": {b"key": {}}}, "is no text"),
        ({"toc": {"a#0": {"gfx906": {"ordinal": 2}}}}, "a#0: names code object 2 of 2"),
        ({"blobs": [{"offset": 64, "size": 1 << 40}]}, "does not fit"),
        ({"gfx_arches": [906]}, "no list of texts"),
    ],
)
def test_a_damaged_index_is_refused(changed, message):
    with pytest.raises(offbin.OffbinError, match=message):
        offbin.open(archive(UNITS, **changed))


def test_a_cut_archive_is_refused():
    with pytest.raises(offbin.FormatError, match="truncated"):
        offbin.open(archive(UNITS)[:-3])


def test_a_missing_archive_is_named_and_is_never_sound():
    fat = offbin.open(STUB)
    (mark,) = fat.unopened
    assert "there is no ../.kpack/two_@GFXARCH@.kpack" in mark.unopened
    assert not offbin.verify(fat).ok
    assert offbin.check(fat, "gfx906").findings[0].cause == mark.unopened


def test_a_damaged_reference_is_refused():
    with pytest.raises(offbin.FormatError, match="kernel_name is missing"):
        offbin.open(STUB.read_bytes().replace(b"kernel_name", b"kernel_nome"))
