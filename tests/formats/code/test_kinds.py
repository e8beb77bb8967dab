import contextlib
import random
import struct
from functools import cache

import pytest

import offbin
from offbin.formats.base.region import Region
from offbin.formats.code import kinds
from offbin.formats.elf import structs as elf
from offbin.formats.elf.file import SectionTable
from support import FIXTURES
from support.samples import wrapped

INTEL = ["sycl/vadd.aotgpu", "sycl/libshift.aotgpu2.so", "sycl/features.aotcpu"]
WITH_PROCESSORS = [
    "cuda/suffixes.fatbin",
    "cuda/abi7_sm70.cubin",
    "llvm/hip22_targetids.hipfb",
    "llvm/hip14_cov3.hipfb",
    "llvm/hip22_bundle.s",
    "llvm/hip22_bundle.ll",
    "llvm/hip22_bundle.bc",
]
PTX = b".version 8.0\n.target sm_80\n"


@cache
def images(name):
    return offbin.open(FIXTURES / name).images


def kernels(data):
    return kinds.kernel_reader(kinds.identify(data[: kinds.HEAD_SIZE]))(Region(data))


def processors(data):
    return kinds.processors(kinds.identify(data[: kinds.HEAD_SIZE]), Region(data))


def with_flags(data, flags, abi_version):
    return data[:8] + bytes([abi_version]) + data[9:48] + struct.pack("<I", flags) + data[52:]


@pytest.mark.parametrize("name", WITH_PROCESSORS)
def test_bare_code_shows_what_its_container_says(name):
    for image in images(name):
        (bare,) = offbin.open(image.payload.read()).images
        assert (bare.kind, bare.target, bare.triple) == (image.kind, image.target, image.triple)


@pytest.mark.parametrize("name", INTEL)
def test_intel_code_has_the_kernels_that_its_descriptor_lists(name):
    for image in images(name):
        assert kernels(image.payload.read()) == list(image.symbols)


def test_archive_names_its_gpus():
    assert processors(images(INTEL[1])[0].payload.read()) == ("intel_gpu_tgllp", "intel_gpu_dg1")


def test_zebin_names_its_gpu_in_a_note():
    archive = images(INTEL[1])[0].payload.read()
    zebin = bytearray(archive[archive.index(b"\x7fELF") :])
    assert processors(bytes(zebin)) == ()
    at = SectionTable(Region(bytes(zebin))).named(".note.intelgt.compat").start
    struct.pack_into("<I8sI", zebin, at + 8, 6, b"IntelGT", 12 << 22 | 60 << 14 | 7)
    assert processors(bytes(zebin)) == ("intel_gpu_pvc",)


@pytest.mark.parametrize(
    ("flags", "abi_version", "expected"),
    [
        (0xB3F, 3, ("gfx90a:sramecc-:xnack+",)),
        (0x53F, 3, ("gfx90a",)),
        (0x12F, 1, ("gfx906",)),
        (0x0FE, 3, ()),
    ],
)
def test_amdgpu_features(flags, abi_version, expected):
    data = images("llvm/hip22_targetids.hipfb")[0].payload.read()
    assert processors(with_flags(data, flags, abi_version)) == expected


def test_older_cubin_has_its_suffix_in_the_flags():
    data = images("cuda/abi7_sm70.cubin")[0].payload.read()
    assert processors(with_flags(data, 0x5A0D5A, 7)) == ("sm_90a",)


def test_ptx_kernels_are_those_that_it_defines():
    body = b"""// .entry remark()
        .file 1 "a .entry path"
        .extern .entry elsewhere();
        .visible .entry twice();
        .visible .entry twice() {}
        .entry
        $local() {}"""
    assert kernels(PTX + body) == ["twice", "$local"]
    assert kernels(b"/* a\n.entry no */" + PTX + body) == ["twice", "$local"]


def test_ir_kernels_by_convention_annotation_and_name():
    text = rb"""target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @"a\22b"() {}
define void @marked() {}
define void @helper() {}
declare spir_kernel void @elsewhere()
define weak_odr void @__omp_offloading_1_f_l3() {}
define internal void @__omp_offloading_1_f_l3.omp_outlined() {}
!0 = !{ptr @marked, !"kernel", i32 1}"""
    assert kernels(text) == ['a"b', "marked", "__omp_offloading_1_f_l3"]


def test_ir_text_shows_its_target():
    (image,) = images("ir/split/basic.ll")
    assert (image.kind, image.target) == ("sycl", "spir64")


@pytest.mark.parametrize(
    ("name", "target"), [("cuda/axpy_sm80.ptx", "nvptx64"), ("llvm/hip22.o", "amdgcn")]
)
def test_bare_gpu_code_can_be_a_sycl_image(tmp_path, name, target):
    original = images(name)[0]
    (tmp_path / "code").write_bytes(original.payload.read())
    (image,) = wrapped(tmp_path, tmp_path / "code", sycl_abi=8).images
    assert (image.kind, image.target, image.kernels) == ("sycl", target, original.kernels)


def test_properties_beside_gpu_code_make_it_sycl(tmp_path):
    (tmp_path / "a.ptx").write_bytes(PTX)
    (tmp_path / "a.prop").write_text("")
    (image,) = offbin.open(tmp_path / "a.ptx").images
    assert (image.kind, image.target) == ("sycl", "nvptx64")


def test_fatbin_as_one_image():
    data = (FIXTURES / "cuda/lz4.fatbin").read_bytes()
    assert sorted(kernels(data)) == sorted(images("cuda/lz4.fatbin")[0].kernels)
    assert processors(data) == ("sm_75", "sm_90")


@pytest.mark.parametrize("name", [*INTEL, *WITH_PROCESSORS, "llvm/omp22_x86.o"])
def test_damaged_code_gives_only_our_errors(name):
    sound, dice = images(name)[0].payload.read(), random.Random(name)
    kind = kinds.identify(sound[: kinds.HEAD_SIZE])
    for turn in range(60):
        data = bytearray(sound[: dice.randrange(1, len(sound))] if turn % 4 == 0 else sound)
        for _ in range(4):  # the tables are near the ends
            data[dice.randrange(-900, 300) % len(data)] = dice.choice([0, 1, 0x80, 0xFF])
        with contextlib.suppress(offbin.OffbinError):
            kinds.kernel_reader(kind)(Region(bytes(data)))
        with contextlib.suppress(offbin.OffbinError):
            kinds.processors(kind, Region(bytes(data)))


@pytest.mark.parametrize(
    ("flags", "name"), [(0x50, "gfx1310"), (0x57, "gfx1154"), (0x5B, "gfx12-5-generic")]
)
def test_recent_amd_processors_are_named(flags, name):
    header = elf.EHDR.build(ei_mag=elf.MAGIC, ei_class=2, ei_data=1, e_flags=flags)
    assert kinds.processors(kinds.AMDGPU, Region(header)) == (name,)
