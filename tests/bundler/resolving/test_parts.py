"""Images that are parts of one program, and the remedies that their formats call for."""

import pytest

import offbin
from offbin.formats.offload import intel_openmp
from support import FIXTURES
from support.samples import POSTLINK

GCC = FIXTURES / "gcc/gcc15.so"


@pytest.mark.parametrize("name", ["scale$_omp_fn$0", "scale._omp_fn.0"])
@pytest.mark.parametrize(("device", "target"), [("sm_90", "sm_80"), ("gfx90a", "gfx90a")])
def test_either_name_of_gccs_kernel_leads_to_each_gpus_image(name, device, target):
    answer = offbin.resolve(offbin.open(GCC), device, name)
    assert (answer.ok, answer.main.target) == (True, target)


@pytest.mark.parametrize(
    ("device", "option"),
    [("sm_75", "nvptx-none=-march-map=sm_75"), ("gfx942", "amdgcn-amdhsa=-march=gfx942")],
)
def test_the_remedy_for_gccs_code_is_gccs_option(device, option):
    (finding,) = offbin.check(offbin.open(GCC), device).findings
    assert finding.remedy.endswith(f"-foffload-options={option}")


def test_each_piece_in_intels_container_serves_its_own_kernels():
    pieces = [(POSTLINK / f"f_{n}.spv").read_bytes() for n in (0, 1)]
    parts = [intel_openmp.Part(code, True, "", "", n) for n, code in enumerate(pieces)]
    fat = offbin.open(b"".join(intel_openmp.build(parts)))
    assert [offbin.resolve(fat, "pvc", name).main.index for name in ("Fp64", "Fp16")] == [0, 1]
    assert offbin.check(fat, "pvc").ok


def test_the_remedy_for_a_split_library_names_the_archive(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libtwo.so").write_bytes((FIXTURES / "kpack/libtwo.so").read_bytes())
    (tmp_path / ".kpack").symlink_to(FIXTURES / "kpack")
    findings = offbin.check(offbin.open(tmp_path / "lib"), ["gfx906", "gfx942"]).findings
    assert {one.device for one in findings} == {"gfx942"}
    assert "../.kpack/two_gfx942.kpack" in findings[0].remedy


@pytest.mark.parametrize(
    ("sample", "device", "ok"),
    [
        ("vadd.aotcpu", "x86_64", True),
        ("vadd.aotcpu", "pvc", False),
        ("libshift.aotgpu2.so", "dg1", True),
        ("libshift.aotgpu2.so", "pvc", True),  # it has IR too
        ("libshift.aotgpu2.so", "x86_64", False),
        ("postlink/f_0.spv", "x86_64", None),
    ],
)
def test_code_in_intels_container_is_judged_by_what_it_is_built_for(sample, device, ok):
    image = offbin.open(FIXTURES / "sycl" / sample).images[0]
    part = intel_openmp.Part(image.payload.read(), image.code == "spirv", "", "", None)
    fat = offbin.open(b"".join(intel_openmp.build([part])))
    assert offbin.resolve(fat, device, fat.images[0].kernels[0]).ok is ok
