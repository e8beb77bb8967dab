"""`resolve`."""

import pytest

from support import FIXTURES
from support.command import refusal, run
from support.samples import POSTLINK, REQUIREMENTS, SYCL, image, main_image, pair, wrapped


@pytest.fixture
def packaged(tmp_path, monkeypatch):
    """A main image with a real and a stub add-on, packaged from files as a user would."""
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "main": "[SYCL/add on images]\nfast = fp64 and not intel_gpu_pvc\n",
        "real": "[SYCL/add on image]\nfast = real\n[SYCL/device requirements]\naspects = fp64\n",
        "stub": "[SYCL/add on image]\nfast = stub\n",
    }.items():
        (tmp_path / f"{name}.spv").write_bytes((POSTLINK / "f_0.spv").read_bytes())
        (tmp_path / f"{name}.prop").write_text(text)
    assert run("wrap", "main.spv", "real.spv", "stub.spv", "-o", "k.o", "--sycl-abi", 8).status == 0
    return "k.o"


@pytest.mark.parametrize(
    ("device", "real", "chosen", "refused"),
    [("x86_64", True, 1, 2), ("intel_gpu_pvc", False, 2, 1)],
)
def test_json(packaged, device, real, chosen, refused):
    result = run("resolve", packaged, "--device", device, "--json")
    (kernel,) = result.json["kernels"]
    assert (result.status, result.json["schema"]) == (0, 1)
    assert (kernel["name"], kernel["ok"], kernel["main"]) == ("_ZTS4Fp64", True, 0)
    assert [(a["id"], a["condition"], a["real"], a["image"]) for a in kernel["add_ons"]] == [
        ("fast", "fp64 and not intel_gpu_pvc", real, chosen)
    ]
    assert [(one["image"], "fast" in one["reason"]) for one in kernel["rejected"]] == [
        (refused, True)
    ]


def test_text_names_the_verdict_and_the_half(packaged):
    out = run("resolve", packaged, "--device", "x86_64").out
    assert out.startswith("Fp64: runs on x86_64\n")
    assert "fast (fp64 and not intel_gpu_pvc): real, image 1" in out


@pytest.mark.parametrize(
    ("kernels", "status", "verdicts"),
    [(["Fp64"], 0, [True]), (["Fp16"], 1, [False]), (["Fp*"], 1, [False, True])],
)
def test_status_is_0_only_if_every_kernel_runs(tmp_path, kernels, status, verdicts):
    device = tmp_path / "d.toml"
    device.write_text('architecture = "x86_64"\naspects = ["cpu", "fp64"]\n')
    result = run("resolve", SYCL / "features.zstd", "-d", device, "--kernel", *kernels, "--json")
    assert (result.status, [one["ok"] for one in result.json["kernels"]]) == (status, verdicts)


def test_unknown_is_no_yes(tmp_path):
    fat = wrapped(tmp_path, [image("k", target="spir64_gen")])  # its code names no GPU
    result = run("resolve", fat.name, "--device", "intel_gpu_pvc", "--json")
    assert (result.status, result.json["kernels"][0]["ok"]) == (1, None)


@pytest.mark.parametrize(("options", "status"), [([], 1), (["--library", SYCL / "libscale.so"], 0)])
def test_library_provides_the_import(options, status):
    result = run("resolve", SYCL / "importer.exe", "--device", "x86_64", *options)
    assert (result.status, "triple(int)" in result.out) == (status, True)


def test_text_gives_the_refusal_and_the_stock_runtimes_failure(tmp_path):
    fat = wrapped(tmp_path, [image("k", sets={REQUIREMENTS: {"aspects": "gpu"}}), image("k")])
    out = run("resolve", fat.name, "--device", "x86_64").out
    assert "image 0 needs aspect gpu" in out
    assert "errc::kernel_not_supported" in out


def test_missing_half_is_an_error_and_not_a_no(tmp_path):
    fat = wrapped(tmp_path, [main_image({"1": "cpu"}), pair("1")[0]])
    assert "no stub image" in refusal("resolve", fat.name, "--device", "x86_64")


def test_an_image_that_fits_is_not_called_refused():
    options = ["--device", "H100", "--runtime", "cuda=12.8", "--kernel", "axpy"]
    out = run("resolve", FIXTURES / "cuda/plain.fatbin", *options).out
    assert "unused   image 2 fits too" in out
    assert "refused" not in out
