"""Large compressed images: how much of them is unpacked, and how much is held."""

import random
import tracemalloc
from dataclasses import replace

import lz4.block
import pytest
import zstandard

import offbin
from offbin.bundler.model import payload, survey
from offbin.bundler.reports import verify
from offbin.formats.base import lz4_block
from offbin.formats.base.region import Region
from offbin.formats.offload import cuda_fatbin, cuda_fatbin_writer
from support import FIXTURES
from support.samples import POSTLINK

CUBIN = (FIXTURES / "cuda/axpy_sm80.cubin").read_bytes()
KERNELS = ["_Z4fillIdEvPT_S0_", "_Z4fillIiEvPT_S0_", "axpy"]
COMPRESSORS = {
    "zstd": zstandard.compress,
    "lz4": lambda code: lz4.block.compress(code, store_size=False),
}


def padded(megabytes):
    words = [random.Random(seed).randbytes(64) for seed in range(256)]
    return CUBIN + b"".join(random.Random(0).choices(words, k=megabytes << 14))


def fatbin(code, method="zstd", lost=0):
    stored = COMPRESSORS[method](code)
    header = cuda_fatbin.Header(cuda_fatbin.KIND_CUBIN, 80, (1, 8), 0).stored_as(method, len(code))
    return b"".join(cuda_fatbin_writer.build([(header, stored[: len(stored) - lost])]))


def test_names_and_sizes_come_from_the_start_and_verify_reads_the_rest():
    sound, cut = (offbin.open(fatbin(padded(1), lost=lost)) for lost in (0, 8))
    assert [kernel.name for kernel in offbin.kernels(cut.images)] == KERNELS
    plain = offbin.size(offbin.open(padded(1))).kernels
    for fat in sound, cut:
        sizes = {share.name: share.unpacked for share in offbin.size(fat).kernels}
        assert sizes == {share.name: share.unpacked for share in plain}
    assert offbin.verify(sound).ok
    assert "damaged zstd data" in offbin.verify(cut).faults[0].message


@pytest.mark.parametrize("is_listed_first", [False, True])
def test_code_that_a_device_may_load_is_read_whole(is_listed_first):
    images = offbin.open(fatbin(padded(1), lost=8)).images
    if is_listed_first:
        offbin.kernels(images)
    survey.read_kernels_for(images, offbin.Device.each("sm_90"))
    assert sorted(images[0].kernels) == KERNELS
    with pytest.raises(offbin.FormatError, match="damaged zstd data"):
        survey.read_kernels_for(images, offbin.Device.each(["sm_90", "sm_86"]))


@pytest.mark.parametrize("method", COMPRESSORS)
@pytest.mark.parametrize("job", ["verify", "size", "extract"])
def test_an_image_is_not_held_whole(job, method, monkeypatch, tmp_path):
    monkeypatch.setattr(payload, "_WHOLE", 1 << 20)
    monkeypatch.setattr(lz4_block, "_WHOLE_UP_TO", 1 << 20)
    monkeypatch.setattr(lz4_block, "_STEP", 4 << 10)  # room is reserved for 255 times as much
    monkeypatch.setattr(survey, "_WORTH_FORKING", 1 << 40)
    jobs = {
        "verify": offbin.verify,
        "size": offbin.size,
        "extract": lambda fat: offbin.extract(fat.images, tmp_path / "images"),
    }
    (tmp_path / "twice").write_bytes(fatbin(padded(24), method) * 2)  # `size` compares the two
    jobs[job](offbin.open(fatbin(CUBIN, method)))  # for the imports
    tracemalloc.start()
    try:
        jobs[job](offbin.open(tmp_path / "twice"))
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_places_are_found_across_the_windows_of_the_search(monkeypatch):
    monkeypatch.setattr("offbin.formats.base.region.CHUNK", 5)
    text = b"aba.ababa..aba.abaaba.ab"
    expected = [at for at in range(len(text)) if text.startswith(b"aba", at)]
    assert list(Region(b"ab" + text + b"a", 2, len(text)).places(b"aba")) == expected


def test_padding_in_a_claimed_size_does_not_reach_the_file(tmp_path):
    text = (FIXTURES / "cuda/axpy_sm80.ptx").read_bytes() + b"\n" * (2 << 20)
    header = cuda_fatbin.Header(cuda_fatbin.KIND_PTX, 80, (8, 0), 0)
    entry = header.stored_as("zstd", len(text) + 8), zstandard.compress(text + bytes(8))
    offbin.extract(offbin.open(b"".join(cuda_fatbin_writer.build([entry]))).images, tmp_path)
    assert (tmp_path / "0_sm_80.ptx").read_bytes() == text


def test_the_constants_of_spirv_are_verified_without_holding_its_functions(monkeypatch):
    monkeypatch.setattr(payload, "_WHOLE", 1 << 20)
    monkeypatch.setattr(survey, "_WORTH_FORKING", 1 << 40)
    images = offbin.open(POSTLINK / "wrapper.o").images
    image = next(one for one in images if one.properties.spec_constants)
    source_text = b"\2\0\0\x80" + bytes(0x8000 * 4 - 4)  # one long OpSourceContinued
    code = image.payload.read() + source_text * 200
    packed = payload.Payload(zstandard.compress(code), "zstd")
    tracemalloc.start()
    try:
        assert verify._of_image(replace(image, payload=packed), check_hash=False) == []
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
