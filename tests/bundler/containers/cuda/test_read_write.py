import contextlib
import dataclasses
import random
import struct

import pytest

import offbin
from offbin.formats.base.errors import OffbinWarning
from support import FIXTURES
from support.samples import digests, with_fields, wrapped

CUDA = FIXTURES / "cuda"
CUBIN, PTX = CUDA / "axpy_sm80.cubin", CUDA / "axpy_sm80.ptx"
FATBINS = sorted(path.name for path in CUDA.glob("*.fatbin"))
PLAIN = (CUDA / "plain.fatbin").read_bytes()


def fatbin(folder, inputs, **options):
    return wrapped(folder, inputs, format="fatbin", **options)


def stored(fat):
    return [container.stored.read() for container in fat.containers]


def described(fat):
    return [(i.target, i.compile_options, i.fields, i.payload.compression) for i in fat.images]


def changed(data, offset, layout, value):
    data = bytearray(data)
    struct.pack_into(layout, data, 16 + offset, value)
    return bytes(data)


def test_targets_have_their_suffixes():
    images = offbin.open(CUDA / "suffixes.fatbin").images
    assert " ".join(i.target for i in images) == "sm_90a sm_90a sm_100f sm_100f sm_100a sm_120"
    assert {(i.kind, i.triple) for i in images} == {("cuda", "nvptx64-nvidia-cuda")}


def test_relocatable_code_is_marked():
    for image in offbin.open(CUDA / "rdc_linked.so").images:
        assert ("before_link" in image.fields) == (image.origin.section == "__nv_relfatbin")


def test_lto_entry_is_handed_over_as_stored():
    image = offbin.open(CUDA / "lto.o").images[1]
    assert (image.code, image.payload.compression, image.kernels) == ("lto", None, ())
    assert image.payload.read() in (CUDA / "lto.o").read_bytes()


@pytest.mark.parametrize("name", [*FATBINS, "lto.o", "rdc.o"])
def test_rewriting_gives_the_bytes_of_nvcc(tmp_path, name):
    fat = offbin.open(CUDA / name)
    assert stored(fatbin(tmp_path, fat)) == stored(fat)


@pytest.mark.parametrize("name", [*FATBINS, "lto.o"])
def test_extract_then_wrap_loses_nothing(tmp_path, name):
    fat = offbin.open(CUDA / name)
    again = fatbin(tmp_path, offbin.extract(fat.images, tmp_path / "out"))
    assert digests(again.images) == digests(fat.images)
    if name in FATBINS:
        assert described(again) == described(fat)


@pytest.mark.parametrize("name", ["lz4.fatbin", "zstd.fatbin"])
def test_decompressing_gives_the_plain_bytes_of_nvcc(tmp_path, name):
    assert stored(fatbin(tmp_path, CUDA / name, compress=False)) == [PLAIN]


def test_compressing(tmp_path):
    fat = fatbin(tmp_path, [CUBIN, PTX], compress=True)
    assert [i.payload.read() for i in fat.images] == [CUBIN.read_bytes(), PTX.read_bytes()]
    assert {i.payload.compression for i in fat.images} == {"zstd"}


def test_builds_of_the_same_kernels_merge(tmp_path):
    fat = fatbin(tmp_path, [CUDA / "plain.fatbin", CUDA / "named.fatbin"])
    assert [len(container.images) for container in fat.containers] == [5]


def test_other_kernels_stay_in_a_fatbin_of_their_own(tmp_path):
    with pytest.warns(OffbinWarning, match="2 fatbins"):
        fat = fatbin(tmp_path, [CUDA / "plain.fatbin", CUDA / "suffixes.fatbin"])
    assert [len(container.images) for container in fat.containers] == [3, 6]


def test_unknown_entry_survives(tmp_path):
    data = changed(PLAIN, 0, "<H", 64)
    assert stored(fatbin(tmp_path, offbin.open(data))) == [data]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "openmp"}, "cannot hold a openmp image"),
        ({"target": "sm_90"}, "cubin for sm_75, not for sm_90"),
        ({"target": "gfx90a"}, "no NVIDIA processor"),
        ({"link_options": "-g"}, "link options"),
        ({"compile_options": "-g"}, "compile options"),
        ({"payload": offbin.Payload(b"\x03\x02\x23\x07")}, "not this spirv code"),
    ],
)
def test_what_a_fatbin_cannot_hold_is_refused(tmp_path, change, message):
    image = dataclasses.replace(offbin.open(PLAIN).images[0], **change)
    with pytest.raises(offbin.OffbinError, match=message):
        fatbin(tmp_path, image)


@pytest.mark.parametrize(
    ("key", "value"), [("code_version", [1, -1]), ("entry_flags", "x"), ("attributes", "x")]
)
def test_malformed_field_is_refused(key, value):
    with pytest.raises(offbin.FormatError, match=key):
        with_fields(offbin.open(PLAIN).images[0], {key: value})


def test_zeros_and_empty_fatbins_are_passed_over():
    assert len(offbin.open(PLAIN + bytes(24) + PLAIN[:8] + bytes(8) + PLAIN).images) == 6


def test_registered_fatbins_under_another_name_are_damage():
    fat = offbin.open((CUDA / "two_tus.so").read_bytes().replace(b".nv_fatbin\0", b".resources\0"))
    (container,) = fat.containers
    assert container.origin.section == ".resources"
    assert "is no section for that" in container.unopened


@pytest.mark.parametrize("name", ["lz4.fatbin", "zstd.fatbin"])
@pytest.mark.parametrize("size", [0, 100, 7000, 1 << 27, 1 << 63])
def test_wrong_unpacked_size_is_an_error(name, size):
    with pytest.raises(offbin.FormatError):
        offbin.open(changed((CUDA / name).read_bytes(), 56, "<Q", size)).images[0].payload.read()


def test_every_truncation_is_an_error():
    for size in range(4, len(PLAIN), 97):
        with pytest.raises(offbin.FormatError, match="truncated"):
            offbin.open(PLAIN[:size])


@pytest.mark.filterwarnings("ignore::offbin.formats.base.errors.OffbinWarning")
@pytest.mark.parametrize("name", FATBINS)
def test_changed_bytes_give_only_our_errors(tmp_path, name):
    sound, dice = (CUDA / name).read_bytes(), random.Random(name)
    starts = [image.payload.stored.start for image in offbin.open(sound).images]
    for _ in range(80):
        data = bytearray(sound)
        data[dice.choice(starts) + dice.randrange(-80, 16)] = dice.choice([0, 1, 8, 0x80, 0xFF])
        with contextlib.suppress(offbin.OffbinError):
            fat = offbin.open(data)
            offbin.wrap(fat, tmp_path / "out", format="fatbin")
            [image.kernels for image in fat.images]
