"""`wrap` compresses no SYCL image that the runtime could then not use."""

import pytest
import zstandard

import offbin
from offbin.bundler.model.abi import libsycl_major
from support.samples import EXPORTS, IMPORTS, SYCL, contents, image, words, wrapped

pytestmark = pytest.mark.filterwarnings("error::offbin.OffbinWarning")
CODE = bytes(2000)
SCOPED = {"SYCL/device globals": {"knob": words(4, 1)}}
IMPORTER, EXPORTER = {IMPORTS: {"f": 1}}, {EXPORTS: {"f": 1}}


def plain(sets=None, **fields):
    return image("k", code=CODE, sets=sets, **fields)


def packed(sets, abi=8):
    payload = offbin.Payload(zstandard.compress(CODE), "zstd")
    return offbin.Image(payload, "spir64", ["k"], offbin.PropertySets(sets, abi))


def forms(fat):
    assert {one.payload.read() for one in fat.images} == {CODE}
    return [one.payload.compression for one in fat.images]


@pytest.mark.parametrize(
    ("held_back", "reason"),
    [
        (plain(SCOPED), "device_image_scope"),
        (plain(SCOPED, wants_compression=True), "device_image_scope"),
        (packed(SCOPED), "device_image_scope"),
        (plain(IMPORTER), "import or export"),
        (plain(EXPORTER), "import or export"),
        (packed(IMPORTER, abi=9), "import or export"),
        (plain(target="nvptx64"), "not for an Intel target"),
    ],
)
def test_only_the_image_at_risk_stays_plain(tmp_path, held_back, reason):
    with pytest.warns(
        offbin.OffbinWarning, match=f"1 of the SYCL images stay uncompressed: .*{reason}"
    ):
        fat = wrapped(tmp_path, [held_back, plain()], sycl_abi=8, compress=True)
    assert forms(fat) == [None, "zstd"]


def test_vendors_compressed_variable_is_made_reachable(tmp_path):
    with pytest.warns(offbin.OffbinWarning, match="device_image_scope"):
        fat = wrapped(tmp_path, SYCL / "features.zstd")
    assert contents(fat) == contents(wrapped(tmp_path, SYCL / "features.zstd", compress=False))


@pytest.mark.parametrize("options", [{"sycl_abi": 9}, {"runtimes": {"dpcpp": "2025.3"}}])
def test_later_runtimes_get_compressed_importers(tmp_path, options):
    fat = wrapped(tmp_path, [plain(IMPORTER), plain(EXPORTER)], compress=True, **options)
    assert forms(fat) == ["zstd", "zstd"]


def test_compressed_importer_keeps_the_form_of_its_exporters_elsewhere(tmp_path):
    assert forms(wrapped(tmp_path, [packed(IMPORTER), plain()])) == ["zstd", None]


def test_importer_and_exporter_get_one_form(tmp_path):
    with pytest.warns(offbin.OffbinWarning, match="import or export"):
        assert forms(wrapped(tmp_path, [packed(IMPORTER), plain(EXPORTER)])) == [None, None]


@pytest.mark.parametrize(
    ("inputs", "options", "cause"),
    [
        ([plain()], {"runtimes": {"dpcpp": "2025.0"}}, "2025.0 cannot read compressed"),
        (SYCL / "old.2022.exe", {}, "needs libsycl.so.5, which cannot read compressed"),
        ([plain()], {"runtimes": {"rocm": "6.4"}}, "only as dpcpp=VERSION"),
    ],
)
def test_runtime_without_a_decompressor_is_refused(tmp_path, inputs, options, cause):
    with pytest.raises(offbin.OffbinError, match=cause):
        wrapped(tmp_path, inputs, compress=True, **options)


@pytest.mark.parametrize(
    ("name", "major"),
    [
        ("libsycl.so.8", 8),
        ("libsycl.so.7.1.0", 7),
        ("libsycl-preview.so.8", 8),
        ("libsycl-0a1b2c3d.so.9", 9),
        ("libsycl-jit.so.1", None),
        ("libsycl.so", None),
    ],
)
def test_major_version_of_libsycl(name, major):
    assert libsycl_major(name) == major
