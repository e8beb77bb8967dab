"""Opening files: the compiler's output against the vendor tools' answers, then damaged copies."""

import random

import pytest

import offbin
from offbin.formats.base.region import Region
from offbin.formats.code import kinds
from support.samples import EXPECTED, POSTLINK, SYCL, contents, digests

DAMAGED = ["vadd.wrapper.o", "vadd.exe", "libscale.lld.so", "libfeatures.v3.so", "libscale.a"]


@pytest.mark.parametrize("name", EXPECTED)
def test_images(name):
    assert digests(offbin.open(SYCL / name).images) == EXPECTED[name]["images"]


@pytest.mark.parametrize("name", EXPECTED)
def test_kernels(name):
    kernels = offbin.kernels(offbin.open(SYCL / name).images)
    assert [kernel.name for kernel in kernels] == EXPECTED[name]["kernels"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("vadd.aotcpu", [("spir64_x86_64", "elf"), ("spir64", "spirv")]),
        ("vadd.aotgpu", [("spir64_gen", "elf")]),
        ("libshift.aotgpu2.so", [("spir64_gen", "archive")]),
        ("shift.o", [("spir64-unknown-unknown", "bitcode")]),
        ("shift.spirv.o", [("spir64-unknown-unknown", "spirv")]),
        ("vadd.newdriver.o", [("spir64-unknown-unknown", "bitcode")]),
        ("freefn.aotcpu.syclbin", [("spir64_x86_64-unknown-unknown", "elf")] * 2),
        ("postlink/f_0.spv", [("spir64", "spirv")]),
        ("postlink/f_0.bc", [("spir64", "bitcode")]),
    ],
)
def test_target_and_kind_of_code(name, expected):
    assert [(image.target, image.code) for image in offbin.open(SYCL / name).images] == expected


def test_bytes_open_like_a_path():
    path = SYCL / "features.perkernel"
    assert contents(offbin.open(path.read_bytes())) == contents(offbin.open(path))


def test_origin_leads_through_the_archive():
    origin = offbin.open(SYCL / "libscale.a").images[1].origin
    assert str(origin).startswith(f"{SYCL / 'libscale.a'}(shift.o):__CLANG_OFFLOAD_BUNDLE__sycl-")


def test_host_object_has_no_images():
    assert offbin.open(POSTLINK / "host.o").images == ()


@pytest.mark.parametrize("data", [b"", b"plain text\n", b"\x7fELF", bytes(100)])
def test_other_bytes_are_refused(data):
    with pytest.raises(offbin.FormatError):
        offbin.open(data)


def read_everything(data):
    """The number of images, or None if the file is refused or a member is marked as damaged."""
    try:
        fat = offbin.open(data)
        contents(fat)
        for image in fat.images:
            for name in image.properties:
                image.properties.decoded(name)
        offbin.resolve_all(fat, "x86_64")
    except offbin.OffbinError:
        return None
    return None if any(mark.format == "damaged" for mark in fat.unopened) else len(fat.images)


@pytest.mark.parametrize("name", DAMAGED)
def test_truncated_file_is_refused(name):
    data = (SYCL / name).read_bytes()
    lengths = [*random.Random(name).sample(range(len(data)), 40), 63, 64, len(data) - 1]
    assert [length for length in lengths if read_everything(data[:length]) is not None] == []


@pytest.mark.parametrize("name", DAMAGED)
def test_changed_byte_gives_an_error_or_all_images(name):
    original, generator = (SYCL / name).read_bytes(), random.Random(name)
    for offset in generator.sample([at for at, byte in enumerate(original) if byte], 80):
        data = bytearray(original)
        data[offset] ^= generator.randrange(1, 256)
        assert read_everything(data) in (None, len(EXPECTED[name]["images"])), hex(offset)


def test_modules_in_a_row_are_told_apart():
    modules = [offbin.open(SYCL / n).images[0].payload.read() for n in ("scale.o", "shift.spirv.o")]
    row = [*modules, *modules[::-1], modules[0]]
    assert [module.read() for module in kinds.modules(Region(b"".join(row)))] == row


def test_fat_object_whose_bundle_section_lost_its_name_is_refused():
    data = (SYCL / "shift.o").read_bytes().replace(b"BUNDLE__sycl-", b"BUNDLX__sycl-")
    with pytest.raises(offbin.FormatError):
        offbin.open(data)
