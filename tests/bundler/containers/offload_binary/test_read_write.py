"""Offload binaries wherever they lie, and the OpenMP and SYCL descriptors that lead to images."""

import json
import struct

import pytest

import offbin
from offbin.formats.offload.offload_binary import MAGIC
from support.offload import LLVM, counts_after_damage, rewritten, version_2, written
from support.samples import POSTLINK, SYCL, digests, image

EXPECTED = json.loads((LLVM / "expected.json").read_text())
NAMES = [
    n for n in EXPECTED if any(s in n for s in ("omp", "openmp", "sycl", "_rdc.o", "packaged"))
]
NAMES = [n for n in NAMES if not n.startswith("hip") or "newdriver" in n]
PACKAGED = (LLVM / "packaged22.bin").read_bytes()
AMD = {"triple": "amdgcn-amd-amdhsa", "arch": "gfx90a"}


@pytest.mark.parametrize("name", NAMES)
def test_images_and_kernels(name):
    images = offbin.open(LLVM / name).images
    assert sorted(digests(images)) == EXPECTED[name]["images"]
    assert [kernel.name for kernel in offbin.kernels(images)] == EXPECTED[name]["kernels"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hip19_newdriver_rdc.o", [("hip", "gfx906", "amdgcn-amd-amdhsa", True)]),
        ("omp22_host.bc", [("openmp", "gfx90a", "amdgcn-amd-amdhsa", True)]),
        ("wrapped22_openmp.o", [("openmp", "gfx90a", "amdgcn-amd-amdhsa", False)]),
        ("omp19_x86.so", [("openmp", *["x86_64-pc-linux-gnu"] * 2, False)]),
        ("omp14_x86.so", [("openmp", *["x86_64-unknown-linux-gnu"] * 2, False)]),
        ("sycl22.elf", [("sycl", *["spirv64-unknown-unknown"] * 2, False)]),
    ],
)
def test_kind_target_triple_and_stage(name, expected):
    images = offbin.open(LLVM / name).images
    assert [(i.kind, i.target, i.triple, "before_link" in i.fields) for i in images] == expected


def test_upstream_descriptor_records_no_abi_of_intels():
    assert offbin.open(LLVM / "sycl22.elf").images[0].sycl_abi is None


def test_descriptor_leads_to_a_binary_whose_section_was_renamed():
    data = (LLVM / "omp19_x86.so").read_bytes().replace(b".llvm.offloading", b".llvm.elsewhere_")
    assert digests(offbin.open(data).images) == EXPECTED["omp19_x86.so"]["images"]


def test_bitcode_with_a_sycl_descriptor_is_reported_as_unopened():
    fat = offbin.open(POSTLINK / "wrapper.bc")
    assert (fat.images, len(fat.unopened)) == ((), 1)


def test_zeros_between_binaries_and_a_magic_in_an_image_are_passed():
    one = version_2((1, 4, 0, AMD, b"code" + PACKAGED))
    images = offbin.open(one + bytes(24) + one).images
    assert [i.payload.read() for i in images] == [b"code" + PACKAGED] * 2


def test_version_2_holds_several_images_and_metadata(tmp_path):
    entries = (0, 1, 1, {"note": "a\0b"}, b""), (1, 4, 0, AMD, b"odd"), (0, 16, 0, AMD, b"next")
    (container,) = offbin.open(version_2(*entries)).containers
    assert [(i.kind, i.payload.read()) for i in container.images] == [
        ("hip", b"odd"),
        ("openacc", b"next"),
    ]
    assert container.images[0].fields["offload_binary"]["metadata"] == [{"note": "a\0b"}]
    with pytest.raises(offbin.UsageError, match="metadata entries"):
        written(tmp_path, container.images, "offload-binary")


def test_extract_then_wrap_gives_the_same_bytes(tmp_path):
    assert rewritten(tmp_path, PACKAGED, "offload-binary") == PACKAGED


def test_options_of_a_sycl_object_survive(tmp_path):
    (container,) = offbin.open(SYCL / "vadd.newdriver.o").containers
    assert "-ftarget-register-alloc-mode" in container.images[0].compile_options
    data = rewritten(tmp_path, SYCL / "vadd.newdriver.o", "offload-binary")
    assert data == container.stored.read()


def test_loose_file_gets_the_kind_and_triple_of_its_target(tmp_path):
    (tmp_path / "k.bin").write_bytes(b"code")
    data = written(tmp_path, tmp_path / "k.bin", "offload-binary", target="gfx11-generic")
    (one,) = offbin.open(data).images
    assert (one.kind, one.target, one.triple) == ("hip", "gfx11-generic", "amdgcn-amd-amdhsa")


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (image(sets={"set": {"key": 1}}), {}, "property sets"),
        (image("kernel"), {}, "list of symbols"),
        (image(kind="other"), {}, "kind other"),
        (image(compile_options="a\0b"), {}, "NUL"),
        (image(), {"compress": True}, "compressed"),
    ],
)
def test_what_it_cannot_hold_is_refused(tmp_path, given, options, message):
    with pytest.raises(offbin.OffbinError, match=message):
        written(tmp_path, given, "offload-binary", **options)


@pytest.mark.parametrize("flags", ["1", -1])
def test_malformed_flags_are_refused(flags):
    with pytest.raises(offbin.FormatError, match="malformed"):
        image(fields={"offload_binary": {"flags": flags}})


@pytest.mark.parametrize(
    ("offset", "value"), [(4, 3), (8, 0), (8, 1 << 40), (16, 1 << 40), (48, 1 << 60), (64, 1 << 40)]
)
def test_wrong_size_or_version_is_refused(offset, value):
    data = bytearray(PACKAGED)
    struct.pack_into("<Q", data, offset, value)
    with pytest.raises(offbin.OffbinError, match="offload binary at 0x0"):
        offbin.open(data)


@pytest.mark.parametrize(
    "name", ["packaged22.bin", "omp22_gpu.o", "omp22_x86.elf", "omp22_coff.obj"]
)
def test_damage_gives_an_error_or_all_images(name):
    data = (LLVM / name).read_bytes()
    start = data.index(MAGIC)
    counts = counts_after_damage(data, range(start + 4, start + 160))
    assert counts <= {len(EXPECTED[name]["images"])}


@pytest.mark.parametrize("name", ["omp22_host.bc", "omp14_x86.so", "sycl22.elf"])
def test_damage_raises_nothing_but_our_errors(name):
    assert counts_after_damage((LLVM / name).read_bytes()) <= {0, 1}


@pytest.mark.parametrize(
    "path", [SYCL / "vadd.newdriver.o", LLVM / "sycl22.o"], ids=lambda p: p.name
)
def test_split_takes_objects_of_the_new_driver(path):
    parts = offbin.split(path, by="kernel", libraries=[])
    kernels = sorted(offbin.open(path).images[0].kernels)
    assert sorted(kernel for part in parts for kernel in part.kernels) == kernels
