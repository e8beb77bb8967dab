"""Code that is newer than the driver or runtime."""

import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run


def answer(path, device, runtime):
    result = run("resolve", FIXTURES / path, "-d", device, "--runtime", runtime, "--json")
    kernel = result.json["kernels"][0]
    assert result.status == (0 if kernel["ok"] else 1)
    return kernel


@pytest.mark.parametrize(
    ("path", "device", "old", "new", "cause"),
    [
        ("cuda/axpy_sm80.ptx", "sm_90", "cuda=12.9", "cuda=13", "CUDA 13.0 for PTX ISA 9.0"),
        ("cuda/plain.fatbin", "sm_120", "cuda=12.9", "cuda=13.0", "CUDA 13.0 for PTX ISA 9.0"),
        ("cuda/plain.fatbin", "sm_90", "cuda=12.9", "cuda=13.0", "a cubin from CUDA 13.0"),
        ("cuda/abi7_sm70.cubin", "sm_70", "cuda=11.8", "cuda=12.0", "a cubin from CUDA 12.4"),
        ("llvm/hip22.o", "gfx906", "rocm=6.2", "rocm=6.3", "ROCm 6.3 for code object version 6"),
        ("llvm/hip22_ccob3.hipfb", "gfx906", "rocm=6.4", "rocm=7", "bundle of version 3"),
    ],
)
def test_code_needs_its_release(path, device, old, new, cause):
    failed = answer(path, device, old)
    assert [one["cause"] for one in failed["causes"]] == ["too-new"]
    assert cause in failed["problems"][0]
    assert answer(path, device, new)["ok"]


def test_another_vendors_release_is_of_no_account():
    assert answer("cuda/plain.fatbin", "sm_90", "rocm=4.0")["ok"]


def test_an_unknown_runtime_is_refused():
    path = FIXTURES / "cuda/plain.fatbin"
    assert "unknown runtime" in refusal("resolve", path, "-d", "sm_90", "--runtime", "cdua=12")


def test_only_the_image_that_is_taken_counts():
    old_cubin, new_ptx = (FIXTURES / "cuda/abi7_sm70.cubin").read_bytes(), ptx("9.0", "sm_70")
    fat = unit(("sm_70", old_cubin), ("sm_70", new_ptx))
    assert [verdict(fat, device, "12.4").ok for device in ("sm_75", "sm_80")] == [True, False]


def test_the_driver_does_not_fall_back_on_older_ptx():
    fat = unit(("sm_75", ptx("7.0", "sm_75")), ("sm_90", ptx("9.0", "sm_90")))
    assert [verdict(fat, device, "12.4").ok for device in ("sm_80", "sm_90")] == [True, False]


def test_a_generic_processor_needs_more_than_its_code_object_version():
    code = offbin.open(FIXTURES / "llvm/hip22.o").images[0].payload
    fat = offbin.FatBinary.of([offbin.Image(code, "gfx11-generic", ["k"], kind="hip")])
    devices = (offbin.Device.named("gfx1100").with_runtimes({"rocm": v}) for v in ("6.3", "6.4"))
    assert [offbin.resolve(fat, device).ok for device in devices] == [False, True]


def test_older_ptx_beside_a_cubin_that_is_too_new_is_in_doubt():
    cubin = (FIXTURES / "cuda/axpy_sm80.cubin").read_bytes()
    fat = unit(("sm_75", ptx("7.0", "sm_75")), ("sm_80", cubin))
    found = verdict(fat, "sm_80", "12.4")
    assert found.ok is None
    assert "may fall back on image 0" in found.unknowns[0]


def test_a_fatbin_or_bundle_that_is_one_image_needs_what_its_member_does(tmp_path):
    for path, target, need in (
        ("cuda/zstd.fatbin", "nvptx64", ("13.0", "cuda")),
        ("llvm/hip22.o", "amdgcn", ("6.3", "rocm")),
    ):
        whole = offbin.open(FIXTURES / path).containers[0].stored.read()
        image = offbin.Image(offbin.Payload(whole), target, ["k"])
        offbin.wrap([image], tmp_path / "k.o", sycl_abi=8)
        (found,) = run("show", tmp_path / "k.o", "--json").json["images"][0]["needs"]
        assert (found["version"], found["runtime"]) == need


def test_resolve_and_show_state_the_need():
    line = "CUDA 13.0 or later, for PTX ISA 9.0"
    assert line in run("resolve", FIXTURES / "cuda/axpy_sm80.ptx", "-d", "sm_90").out
    assert line in run("show", FIXTURES / "cuda/axpy_sm80.ptx").out


def ptx(version, target):
    return f".version {version}\n.target {target}\n.address_size 64\n".encode()


def unit(*codes):
    return offbin.FatBinary.of(
        offbin.Image(offbin.Payload(code), target, ["k"], kind="cuda", index=number)
        for number, (target, code) in enumerate(codes)
    )


def verdict(fat, device, cuda):
    return offbin.resolve(fat, offbin.Device.named(device).with_runtimes({"cuda": cuda}))
