import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run
from support.samples import REQUIREMENTS, image, native_image, wheel

CUDA, HIP = FIXTURES / "cuda/two_tus.so", FIXTURES / "llvm/hip22_three_tus.so"


def findings(fat, *devices, **options):
    return [(f.kind, f.device, f.kernels) for f in offbin.check(fat, devices, **options).findings]


def units(*targets):
    """A translation unit for each list of targets, with the kernels k0, k1 and so on."""
    return offbin.FatBinary.of(
        native_image(target, f"k{n}", group=n) for n, all_ in enumerate(targets) for target in all_
    )


def test_one_unit_short_of_a_target_fails():
    fat = units(["sm_80", "sm_90"], ["sm_80"])
    assert findings(fat, "sm_80", "sm_90") == [("kernel", "sm_90", ("k1",))]
    assert findings(fat, "sm_80", "sm_90", allow="k1") == []


def test_kernel_is_judged_against_its_own_kind():
    assert findings(units(["sm_90"], ["gfx942"]), "sm_90", "gfx942") == []


def test_device_without_any_code_fails():
    assert findings(units(["sm_90"]), "sm_90", "gfx942") == [("device", "gfx942", ())]


def test_native_code():
    fat = units(["sm_80", "compute_80"])
    assert findings(fat, "sm_80", "sm_90") == []
    assert findings(fat, "sm_80", "sm_90", native_code=True) == [("jit", "sm_90", ("k0",))]


def test_surplus():
    fat = units(["sm_75", "sm_80"])
    assert findings(fat, "sm_75", "sm_86", no_surplus=True) == []
    (finding,) = offbin.check(fat, ["sm_86"], no_surplus=True).findings
    assert "sm_75" in finding.cause


def test_sycl_requirement():
    fat = offbin.FatBinary.of([image("a"), image("b", sets={REQUIREMENTS: {"aspects": "gpu"}})])
    assert findings(fat, "x86_64", "intel_gpu_pvc") == [("kernel", "x86_64", ("b",))]


def test_one_device_needs_no_list():
    assert offbin.check(offbin.open(CUDA), "sm_90").ok


@pytest.mark.parametrize("cut", [100, 5000])
def test_unreadable_member_fails(tmp_path, cut):
    path = wheel(tmp_path / "p.whl", {"a.so": CUDA.read_bytes(), "b.so": HIP.read_bytes()[:cut]})
    result = run("check", path, "--for", "sm_90", "--json")
    assert result.status == 1
    assert [(f["kind"], f["file"]) for f in result.json["findings"]] == [
        ("unreadable", f"{path}(b.so)")
    ]


def test_command(tmp_path):
    assert run("check", CUDA, HIP, "--for", "sm_90,gfx906").status == 0
    status, out, _ = run("check", CUDA, HIP, "--for", "sm_75,gfx906")
    assert status == 1
    assert "-gencode arch=compute_75,code=sm_75" in out
    (tmp_path / "empty.so").touch()
    assert "is empty" in refusal("check", CUDA, tmp_path / "empty.so", "--for", "sm_90")


def test_sycl_library_without_a_vendor_that_another_has():
    cuda = image("a", target="nvptx64", sets={REQUIREMENTS: {"compile_target": "nvidia_gpu_sm_90"}})
    both = offbin.FatBinary.of([image("a"), cuda], "both")
    short = offbin.FatBinary.of([image("b")], "short")
    assert findings([both, short], "x86_64", "sm_90") == [("kernel", "sm_90", ("b",))]
    assert findings([short, units(["sm_90"])], "x86_64", "sm_90") == []


def test_host_openmp_is_not_of_an_intel_gpus_kind():
    fats = [offbin.open(FIXTURES / name) for name in ("sycl/vadd.exe", "llvm/omp22_x86.elf")]
    assert findings(fats, "intel_gpu_pvc", "x86_64") == []


def test_sycl_archive_is_judged_by_target():
    result = offbin.check(offbin.open(FIXTURES / "sycl/libscale.a"), "intel_gpu_pvc")
    assert result.ok
    assert "by target alone" in result.notes[0]
    assert not offbin.check(offbin.open(FIXTURES / "sycl/vadd.aotgpu"), "x86_64").ok


def test_bitcode_that_the_link_compiles_is_native_code():
    fat = offbin.open(FIXTURES / "llvm/hip22_rdc.a")
    assert findings(fat, "gfx906", native_code=True) == []


def test_library():
    arguments = ("check", FIXTURES / "sycl/importer.exe", "--for", "pvc")
    assert run(*arguments).status == 1
    assert run(*arguments, "--library", FIXTURES / "sycl/libscale.so").status == 0


def test_cubin_and_ptx_in_offload_binaries_are_alternatives(tmp_path):
    offbin.wrap(offbin.open(CUDA).images, tmp_path / "out", format="offload-binary")
    assert findings(offbin.open(tmp_path / "out"), "sm_90", "sm_120") == []


def test_nothing_to_check_is_an_error():
    with pytest.raises(offbin.UsageError, match="name the devices"):
        offbin.check(offbin.open(FIXTURES / "cuda/two_tus.so"), [])
    with pytest.raises(offbin.UsageError, match="name the files"):
        offbin.check([], "sm_90")
