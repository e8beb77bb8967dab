"""What the CUDA, HIP and OpenMP runtimes load. The cases are the vendors' documented rules."""

import pytest

import offbin
from support import FIXTURES
from support.samples import image, native_image


def taken(device, *targets):
    fat = offbin.FatBinary.of(native_image(target, "k") for target in targets)
    answer = offbin.resolve(fat, device, "k")
    return targets[fat.images.index(answer.main)] if answer.ok else None


@pytest.mark.parametrize(
    ("device", "targets", "expected"),
    [
        ("sm_86", "sm_80", "sm_80"),
        ("sm_80", "sm_86", None),
        ("sm_90", "sm_89", None),
        ("sm_89", "sm_80 sm_86 sm_90", "sm_86"),
        ("sm_86", "compute_86 sm_80", "sm_80"),
        ("sm_120", "sm_90 compute_75 compute_90", "compute_90"),
        ("sm_75", "compute_80", None),
        ("sm_90", "sm_90 sm_90a", "sm_90a"),
        ("sm_100", "compute_90a", None),
        ("sm_103", "sm_100a", None),
        ("sm_103", "sm_100f", "sm_100f"),
        ("sm_103", "compute_100f", "compute_100f"),
        ("sm_120", "compute_100f", None),
        ("sm_121", "sm_120", "sm_120"),
        ("sm_87", "sm_80", None),
        ("sm_89", "sm_87", None),
        ("sm_87", "sm_80 compute_80", "compute_80"),
        ("gfx90a", "gfx90a", "gfx90a"),
        ("gfx90a", "gfx908", None),
        ("gfx90a:xnack+", "gfx90a:xnack-", None),
        ("gfx90a:xnack+", "gfx90a", "gfx90a"),
        ("gfx90a:xnack-", "gfx90a:xnack+ gfx90a:xnack-", "gfx90a:xnack-"),
        ("gfx1101", "gfx11-generic", "gfx11-generic"),
        ("gfx1101", "gfx11-generic gfx1101", "gfx1101"),
        ("gfx90a", "gfx9-generic", None),
        ("gfx942", "amdgcnspirv gfx9-4-generic", "gfx9-4-generic"),
        ("gfx1030", "amdgcnspirv gfx906", "amdgcnspirv"),
        ("sm_90", "gfx906", None),
    ],
)
def test_choice(device, targets, expected):
    assert taken(device, *targets.split()) == expected


def test_gfx117_has_a_generic_processor_of_its_own():
    def verdict(target):
        return offbin.resolve(offbin.FatBinary.of([native_image(target, "k")]), "gfx1170").ok

    assert (verdict("gfx11-7-generic"), verdict("gfx11-generic")) == (None, False)


def test_an_open_feature_must_be_covered_both_ways():
    assert taken("gfx90a", "gfx90a:xnack+", "gfx90a:xnack-")
    fat = offbin.FatBinary.of([native_image("gfx90a:xnack+", "k")])
    answer = offbin.resolve(fat, "gfx90a", "k")
    assert not answer.ok
    assert "xnack-" in answer.unknowns[0]


def test_missing_ptx_is_named_with_its_remedy():
    fat = offbin.FatBinary.of([native_image("sm_80", "k")])
    answer = offbin.resolve(fat, "sm_90", "k")
    assert "no PTX to fall back on" in answer.problems[0]
    assert "arch=compute_90,code=sm_90" in answer.remedies[0]


def test_kernel_that_the_taken_image_lacks_does_not_run():
    fat = offbin.FatBinary.of([native_image("sm_80", "k", "old"), native_image("sm_86", "k")])
    assert offbin.resolve(fat, "sm_80", "old").ok
    assert "lacks this kernel" in offbin.resolve(fat, "sm_86", "old").problems[0]


@pytest.mark.parametrize(
    ("name", "device", "target"),
    [
        ("cuda/two_tus.so", "sm_90", "sm_90"),
        ("llvm/hip22_ccob3_stripped.so", "gfx1100", "gfx1100"),
        ("llvm/hip22_pe.dll", "gfx906", "gfx906"),
        ("llvm/hip22_newdriver_rdc.o", "gfx1100", "gfx1100"),
        ("llvm/omp22_x86.elf", "x86_64", "x86_64"),
        ("llvm/sycl22.elf", "x86_64", "spir"),
    ],
)
def test_real_files(name, device, target):
    answers = offbin.resolve_all(offbin.open(FIXTURES / name), device)
    assert all(answer.ok for answer in answers)
    assert any(answer.main.target.startswith(target) for answer in answers)


@pytest.mark.parametrize(
    ("name", "device", "ok"),
    [
        ("axpy_sm80.ptx", "sm_90", True),
        ("axpy_sm80.cubin", "sm_90", False),
        ("plain.fatbin", "sm_100", True),
        ("plain.fatbin", "sm_80", False),
    ],
)
def test_sycl_image_for_nvidia_is_judged_by_its_code(name, device, ok):
    code = (FIXTURES / "cuda" / name).read_bytes()
    fat = offbin.FatBinary.of([image("axpy", code=code, target="nvptx64")])
    assert bool(offbin.resolve(fat, device, "axpy").ok) is ok
