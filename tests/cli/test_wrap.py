"""`wrap` and `extract`."""

import pytest

import offbin
from support.command import refusal, run
from support.samples import EXPECTED, POSTLINK, SYCL, contents, digests


@pytest.fixture(autouse=True)
def _no_compiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_options_reach_the_object(tmp_path):
    options = ["--sycl-abi", 9, "--host", "aarch64", "--target", "spir64_gen", "--compress"]
    options += ["--compile-options", "-g -O0", "--link-options=-fast"]
    assert run("wrap", POSTLINK / "f_0.spv", "-o", "out.o", *options) == (0, "", "")
    (one,) = offbin.open("out.o").images
    assert (one.sycl_abi, one.target, one.payload.compression) == (9, "spir64_gen", "zstd")
    assert (one.compile_options, one.link_options) == ("-g -O0", "-fast")
    assert (tmp_path / "out.o").read_bytes()[18] == 183  # EM_AARCH64


@pytest.mark.parametrize("name", ["vadd.aotcpu", "libfeatures.v3.so"])
def test_extracted_table_needs_no_other_flag(name):
    assert run("extract", SYCL / name, "-o", "parts").status == 0
    assert run("wrap", "parts/images.table", "-o", "out.o").status == 0
    assert contents(offbin.open("out.o")) == contents(offbin.open(SYCL / name))


def test_extract_takes_the_filters():
    result = run("extract", SYCL / "features.zstd", "-o", "parts", "--kernel", "Fp16", "--json")
    assert result.json == {"schema": 1, "table": "parts/images.table", "images": [1]}
    expected = EXPECTED["features.zstd"]["images"][1:2]
    assert digests(offbin.open("parts/images.table").images) == expected


def test_unknown_abi_is_refused_with_both_choices():
    message = refusal("wrap", POSTLINK / "spv.table", "-o", "out.o")
    assert "--sycl-abi 8" in message
    assert "--sycl-abi 9" in message


def test_malformed_condition_leaves_no_object(tmp_path):
    (tmp_path / "k.prop").write_text("[SYCL/add on images]\n1 = fp64 and\n")
    message = refusal("wrap", POSTLINK / "f_0.spv", "k.prop", "-o", "out.o", "--sycl-abi", 8)
    assert "malformed condition" in message
    assert [path.name for path in tmp_path.iterdir()] == ["k.prop"]
