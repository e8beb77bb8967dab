"""What `prune` keeps."""

import dataclasses
from collections import Counter

import pytest

import offbin
from offbin.bundler.loaded import loaded_images
from offbin.bundler.reports.check import files_of
from offbin.bundler.symbols import Program
from support import FIXTURES
from support.samples import EXPORTS, REQUIREMENTS, digests, image, main_image, pair, words, wrapped

DEVICES = ["sm_75", "sm_86", "sm_90", "sm_120", "gfx906", "gfx90a", "gfx1100", "x86_64", "pvc"]
TEXT = (".md", ".json", ".hipi", ".ll", ".s", ".ptx")
FILES = sorted(
    str(path.relative_to(FIXTURES))
    for folder in ("cuda", "llvm", "sycl")
    for path in (FIXTURES / folder).iterdir()
    if path.is_file() and path.suffix not in TEXT
)
# What may refuse a change, and the words that it does so in.
REFUSED = {
    "coff.obj": "only ELF files",
    "pe.dll": "only ELF files",
    "host.bc": "only ELF files",
    "omp14_x86.so": "LLVM 14",
    ".syclbin": "would be empty",
    "packaged22.bin": "would be empty",
}


def answers(path, device):
    """Each kernel of each file, with the bytes of all that loads."""
    return Counter(
        (answer.kernel, *digests(answer.images))
        for file in files_of(offbin.open(path))
        if Program(file, ()).own.kernels
        for answer in offbin.resolve_all(file, device)
        if answer.images
    )


@pytest.mark.parametrize("name", FILES)
def test_every_kernel_resolves_to_the_same_bytes_afterwards(name, tmp_path):
    path, output, seen = FIXTURES / name, tmp_path / "out", set()
    fat = offbin.open(path)
    for device in DEVICES if fat.images else ():
        kept = frozenset(loaded_images(fat, offbin.Device.named(device)))
        if kept in seen or not kept:
            continue
        seen.add(kept)
        try:
            outcome = offbin.prune(path, device, output)
        except offbin.UnsupportedError as error:
            assert any(name.endswith(k) and v in str(error) for k, v in REFUSED.items()), error  # noqa: PT017
            continue
        assert outcome.new_size == output.stat().st_size
        assert outcome.files == offbin.prune(path, device, dry_run=True).files
        assert not answers(path, device) - answers(output, device)
        assert not offbin.prune(output, device, dry_run=True).files[0].changed


@pytest.mark.parametrize(
    "name",
    [
        "cuda/two_tus.so",
        "cuda/two_tus.a",
        "llvm/hip22_three_tus.so",
        "llvm/hip22_rdc.a",
        "llvm/hip22_rdc_coff.obj",
        "llvm/omp22_gpu.o",
        "llvm/omp19_x86.so",
        "llvm/omp22_x86.elf",
        "sycl/vadd.aotcpu",
        "sycl/shift.2targets.o",
    ],
)
def test_all_device_code_goes_only_when_allowed(name, tmp_path):
    output = tmp_path / "out"
    with pytest.raises(offbin.UsageError, match="would lose all its device code"):
        offbin.prune(FIXTURES / name, "gfx1030", output)
    assert not output.exists()
    offbin.prune(FIXTURES / name, "gfx1030", output, allow_empty=True)
    assert not offbin.open(output).images


def kept(images, device):
    numbered = [dataclasses.replace(one, index=n) for n, one in enumerate(images)]
    loaded = loaded_images(offbin.FatBinary.of(numbered), offbin.Device.named(device))
    return sorted(one.index for one in loaded)


def cuda(target, code="cubin", **fields):
    return image(target=target, kind="cuda", fields={"code": code, **fields})


def test_native_code_makes_its_spirv_twin_surplus():
    assert kept([image("k", target="spir64_x86_64"), image("k")], "x86_64") == [0]


def test_add_ons_stay_in_pairs(tmp_path):
    fat = wrapped(tmp_path, [main_image({"p": "fp16"}), *pair("p"), image("k", target="nvptx64")])
    offbin.prune(fat.name, "pvc", tmp_path / "out")
    assert [one.target for one in offbin.open(tmp_path / "out").images] == ["spir64"] * 3


def test_images_for_other_libraries_stay():
    exporter, variables = image("k", "f", sets={EXPORTS: {"f": 1}}), image()
    assert kept([image("k", target="spir64_x86_64"), exporter, variables], "x86_64") == [0, 1, 2]


def test_the_only_holder_of_a_variable_stays():
    holder = image("k", sets={"SYCL/device globals": {"v": words(4, 0)}})
    assert kept([image("k"), holder, image("k")], "pvc") == [0, 1]


def test_native_code_for_an_unrecorded_device_keeps_its_alternatives():
    unrecorded = [image("k", target="spir64_gen"), image("k", target="spir64_gen")]
    assert kept([*unrecorded, image("k")], "pvc") == [0, 1, 2]


def test_native_code_for_another_device_goes():
    other = image(
        "k", target="spir64_gen", sets={REQUIREMENTS: {"compile_target": b"intel_gpu_dg1"}}
    )
    assert kept([other, image("k")], "pvc") == [1]


def test_all_that_a_later_link_may_take_stays():
    targets = [("sm_75", "cubin"), ("sm_80", "cubin"), ("sm_86", "cubin"), ("sm_75", "ptx")]
    assert kept([cuda(*one) for one in targets], "sm_86") == [2]
    assert kept([cuda(*one, before_link=True) for one in targets], "sm_86") == [1, 2, 3]
    assert kept([cuda("sm_80"), cuda("sm_80", "lto"), cuda("sm_90", "lto")], "sm_86") == [0, 1]
    assert kept(offbin.open(FIXTURES / "sycl/shift.2targets.o").images, "x86_64") == [0, 1]


def test_what_is_unknown_stays():
    assert kept([image("k", target="generic"), image("k")], "sm_90") == [0]
    assert kept([cuda("sm_90", "", entry_kind=16), cuda("sm_90"), cuda("sm_80")], "sm_90") == [0, 1]
    assert kept([cuda("sm_90"), cuda("sm_90a"), cuda("sm_90", "ptx")], "sm_90") == [0, 1]
    assert kept([image(target="gfx13-generic", kind="hip")], "gfx906") == [0]


def test_each_setting_of_an_open_feature_keeps_its_image():
    images = [image(target=f"gfx90a:xnack{sign}", kind="hip") for sign in "+-"]
    assert kept(images, "gfx90a") == [0, 1]
    assert kept(images, "gfx90a:xnack-") == [1]


def test_a_bare_image_is_left_with_a_note(tmp_path):
    outcome = offbin.prune(FIXTURES / "cuda/axpy_sm80.cubin", "gfx906", tmp_path / "out")
    assert "bare image" in outcome.notes[0]
    assert not outcome.files[0].changed
