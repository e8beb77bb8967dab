"""Parsing targets, and devices that are newer than the tables."""

import pickle

import pytest

import offbin
from offbin.bundler.targets.vendors import parse_target
from support import FIXTURES
from support.samples import REQUIREMENTS, image, native_image


@pytest.mark.parametrize(
    ("text", "vendor", "family", "processor", "triple"),
    [
        ("sm_90a", "nvidia", "nvptx64", "sm_90a", "nvptx64-nvidia-cuda"),
        ("nvptx64", "nvidia", "nvptx64", "", "nvptx64-nvidia-cuda"),
        ("gfx90a:xnack+", "amd", "amdgcn", "gfx90a", "amdgcn-amd-amdhsa"),
        ("amdgcnspirv", "amd", "amdgcnspirv", "amdgcnspirv", "spirv64-amd-amdhsa"),
        ("spirv64-unknown-unknown", "intel", "spir64", "", "spirv64-unknown-unknown"),
        ("spir64_gen", "intel", "spir64_gen", "", "spir64_gen-unknown-unknown"),
        ("aarch64-unknown-linux-gnu", None, "aarch64", "", "aarch64-unknown-linux-gnu"),
        ("native_cpu", None, "native_cpu", "", "native_cpu-unknown-unknown"),
    ],
)
def test_a_target_is_parsed(text, vendor, family, processor, triple):
    target = parse_target(text)
    assert (target.vendor and target.vendor.name) == vendor
    assert (target.family, target.processor, target.triple) == (family, processor, triple)


def test_code_of_an_unknown_vendor_is_not_judged_as_intels():
    fat = offbin.FatBinary.of([image("k"), image("other", target="riscv64", kind="openmp")])
    result = offbin.check(fat, "pvc")
    assert (result.ok, result.judged) == (True, {"pvc": 1})
    assert offbin.Device("mine").vendor is None


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("sm_130", "nvidia_gpu_sm_130"),
        ("sm_100f", "nvidia_gpu_sm_100"),
        ("nvidia_gpu_sm_142", "nvidia_gpu_sm_142"),
        ("gfx1250", "amd_gpu_gfx1250"),
        ("gfx1400", "amd_gpu_gfx1400"),
        ("intel_gpu_40_1_4", "intel_gpu_40_1"),
    ],
)
def test_a_newer_gpu_is_named_by_its_pattern_also_in_a_file(tmp_path, name, architecture):
    (tmp_path / "d.toml").write_text(f'architecture = "{name}"\n')
    assert offbin.Device.named(name).architecture == architecture
    assert offbin.Device.from_file(tmp_path / "d.toml").architecture == architecture


@pytest.mark.parametrize("name", ["sm_900", "sm_9", "sm_91", "gfx90", "gfx11000", "intel_gpu_pcv"])
def test_a_slip_is_no_new_gpu(name):
    with pytest.raises(offbin.UsageError, match="is no device profile"):
        offbin.Device.named(name)


def test_a_newer_nvidia_gpu_takes_ptx():
    answer = offbin.resolve(offbin.open(FIXTURES / "cuda/plain.fatbin"), "sm_130", "axpy")
    assert (answer.ok, answer.main.code) == (True, "ptx")


@pytest.mark.parametrize(("device", "ok"), [("gfx1155", None), ("gfx1300", False)])
def test_a_newer_amd_gpu_may_belong_to_the_generic_processor_that_it_is_named_like(device, ok):
    assert (
        offbin.resolve(offbin.FatBinary.of([native_image("gfx11-generic", "k")]), device).ok is ok
    )


@pytest.mark.parametrize(("device", "ok"), [("intel_gpu_40_1", None), ("pvc", False)])
def test_code_for_an_unknown_intel_gpu_may_be_for_a_newer_one(device, ok):
    sets = {REQUIREMENTS: {"compile_target": b"intel_gpu_next"}}
    fat = offbin.FatBinary.of([image("k", target="spir64_gen", sets=sets)])
    assert offbin.resolve(fat, device).ok is ok


def test_a_pickled_target_keeps_its_vendor():
    for text in ("sm_75", "gfx90a", "spir64"):
        assert pickle.loads(pickle.dumps(parse_target(text))) == parse_target(text)


def test_lto_ir_is_not_called_ptx():
    answers = offbin.resolve_all(offbin.open(FIXTURES / "cuda/lto.o"), "sm_75")
    assert "is LTO IR for sm_80" in " ".join(one.reason for one in answers[0].rejected)


def test_a_device_of_unknown_make_is_judged_on_spir_and_gets_no_vendors_advice():
    device = offbin.Device("mine", aspects=frozenset(["gpu"]))
    result = offbin.check(offbin.FatBinary.of([image("k", target="spir64_x86_64")]), device)
    assert [finding.kernels for finding in result.findings] == [("k",)]
    answer = offbin.resolve_all(offbin.open(FIXTURES / "llvm/omp22_x86.o"), device)[0]
    assert answer.remedies == ("compile its source for the processor of mine",)
