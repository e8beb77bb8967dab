"""`wrap` writes no codec that its inputs, or the user, show their runtime cannot read."""

import pytest

import offbin
from offbin.bundler.containers.shared import runtimes
from support import FIXTURES
from support.samples import digests

CUDA, HIP = FIXTURES / "cuda", FIXTURES / "llvm"


@pytest.fixture
def needing(monkeypatch):
    """Make every linked file need this library."""
    return lambda name: monkeypatch.setattr(runtimes, "needed_libraries", lambda _: [name])


def codecs(folder, inputs, format="fatbin", compress=True, **releases):
    offbin.wrap(inputs, folder / "out", format=format, compress=compress, runtimes=releases)
    return {image.payload.compression for image in offbin.open(folder / "out").images}


@pytest.mark.filterwarnings("ignore::offbin.OffbinWarning")
@pytest.mark.parametrize("form", [str, offbin.open, lambda path: offbin.open(path).images])
@pytest.mark.parametrize(
    ("library", "releases", "expected"),
    [
        ("libcudart.so.11.0", {}, "lz4"),
        ("libcudart.so.11.0", {"cuda": "12.8"}, "lz4"),
        ("libcudart.so.12", {}, "lz4"),
        ("libcudart.so.12", {"cuda": "12.4"}, "zstd"),
        ("libcudart.so.13", {}, "zstd"),
        ("libcudart.so.13", {"cuda": "12.0"}, "lz4"),
    ],
)
def test_cuda_library_decides(tmp_path, needing, form, library, releases, expected):
    offbin.decompress(CUDA / "two_tus.so", tmp_path / "lib.so")
    needing(library)
    assert codecs(tmp_path, form(tmp_path / "lib.so"), **releases) == {expected}


@pytest.mark.filterwarnings("ignore::offbin.OffbinWarning")
def test_needed_library_outweighs_the_codec_of_the_input(tmp_path, needing):
    needing("libcudart.so.11.0")
    assert codecs(tmp_path, CUDA / "two_tus.so") == {"lz4"}
    needing("libamdhip64.so.5")
    images = offbin.open(HIP / "hip22_ccob3_stripped.so").containers[0].images
    with pytest.raises(offbin.UsageError, match="needs libamdhip64"):
        codecs(tmp_path, images, "bundle")


def test_zstd_entries_are_recoded_for_an_older_cuda(tmp_path):
    source = CUDA / "zstd.fatbin"
    assert codecs(tmp_path, source, compress=None, cuda="11.8") == {"lz4"}
    assert digests(offbin.open(tmp_path / "out").images) == digests(offbin.open(source).images)
    with pytest.raises(offbin.UsageError, match=r"CUDA 9\.2 is not known to read"):
        codecs(tmp_path, source, cuda="9.2")


def test_bare_code_gets_zstd_unless_its_toolkit_is_older(tmp_path, monkeypatch):
    assert codecs(tmp_path, CUDA / "axpy_sm80.cubin") == {"zstd"}
    monkeypatch.setattr(runtimes.cubin, "toolkit", lambda _: (11, 8))
    assert codecs(tmp_path, CUDA / "axpy_sm80.cubin") == {"lz4"}


@pytest.mark.parametrize("format", ["bundle", "hip"])
def test_hip_library_decides(tmp_path, needing, format):
    offbin.decompress(HIP / "hip22_ccob3_stripped.so", tmp_path / "lib.so")
    library = offbin.open(tmp_path / "lib.so").containers[0].images
    needing("libamdhip64.so.5")
    with pytest.raises(offbin.UsageError, match=r"lib\.so: needs libamdhip64\.so\.5"):
        codecs(tmp_path, library, format, rocm="6.4")
    assert codecs(tmp_path, library, format, compress=None) == {None}
    needing("libamdhip64.so.6")
    with pytest.raises(offbin.UsageError, match="give --runtime rocm"):
        codecs(tmp_path, library, format)
    assert codecs(tmp_path, library, format, rocm="6.4") == {"zstd"}


def test_named_rocm_decides_the_bundle(tmp_path):
    source = HIP / "hip22_ccob3.hipfb"
    for release, version in (("6.4", 2), ("7.0", 3)):
        codecs(tmp_path, source, "bundle", rocm=release)
        assert offbin.open(tmp_path / "out").containers[0].version == version
    with pytest.raises(offbin.UsageError, match=r"need ROCm 6\.2 or later, not 5\.7"):
        codecs(tmp_path, source, "bundle", rocm="5.7")


@pytest.mark.parametrize(
    ("format", "cause"), [("bundle", "only as rocm="), ("hcf", "no --runtime")]
)
def test_another_formats_runtime_is_refused(tmp_path, format, cause):
    with pytest.raises(offbin.UsageError, match=cause):
        codecs(tmp_path, HIP / "hip22.o", format, cuda="12.8")
