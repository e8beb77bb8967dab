"""`wrap` and `extract`."""

import shutil

import pytest

import offbin
from support.command import refusal, run, run_on_terminal
from support.samples import EXPECTED, POSTLINK, SYCL, contents, digests, image


@pytest.fixture(autouse=True)
def _no_compiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_options_reach_the_object(tmp_path):
    options = ["--sycl-abi", 9, "--host", "aarch64", "--target", "spir64_gen", "--compress"]
    options += ["--compile-options", "-g -O0", "--link-options=-fast"]
    shutil.copy(POSTLINK / "f_0.spv", "k.spv")
    assert run("wrap", "k.spv", "-o", "out.o", *options) == (0, "", "")
    (one,) = offbin.open("out.o").images
    assert (one.sycl_abi, one.target, one.payload.compression) == (9, "spir64_gen", "zstd")
    assert (one.compile_options, one.link_options) == ("-g -O0", "-fast")
    assert (tmp_path / "out.o").read_bytes()[18] == 183  # EM_AARCH64


@pytest.mark.parametrize("options", [{}, {"sycl_abi": 9, "compress": True}])
def test_extracted_table_needs_no_other_flag(options):
    offbin.wrap(SYCL / "vadd.aotcpu", "in.o", **options)
    assert run("extract", "in.o", "-o", "parts").status == 0
    assert run("wrap", "parts/images.table", "-o", "out.o").status == 0
    assert contents(offbin.open("out.o")) == contents(offbin.open("in.o"))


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


@pytest.mark.parametrize("listed", [["k.spv"], ["k.table"]])
def test_empty_symbol_list_is_refused(tmp_path, listed):
    shutil.copy(POSTLINK / "f_0.spv", "k.spv")
    (tmp_path / "k.sym").write_text("\n")
    (tmp_path / "k.table").write_text("[Code|Symbols]\nk.spv|k.sym\n")
    message = refusal("wrap", *listed, "-o", "out.o", "--sycl-abi", 8)
    assert "empty, which hides the kernel _ZTS4Fp64" in message


@pytest.mark.parametrize("code", ["f_0.spv", "f_0.bc"])
def test_kernel_that_no_list_names_is_reported(tmp_path, code):
    (tmp_path / "k.sym").write_text("_ZTS4Fp6\n")
    result = run("wrap", POSTLINK / code, "k.sym", "-o", "out.o", "--sycl-abi", 8)
    assert result.status == 0
    assert "lacks the kernel _ZTS4Fp64" in result.err


def test_kernel_that_another_image_lists_is_not_reported(tmp_path):
    shutil.copy(POSTLINK / "f_0.spv", "k.spv")
    (tmp_path / "k.sym").write_text("other\n")
    assert run("wrap", "k.spv", POSTLINK / "f_0.spv", "-o", "out.o", "--sycl-abi", 8) == (0, "", "")


def test_empty_property_file_is_reported(tmp_path):
    (tmp_path / "k.prop").write_text("")
    result = run("wrap", POSTLINK / "f_0.spv", "k.prop", "-o", "out.o", "--sycl-abi", 8)
    assert "k.prop: is empty, so the image has no requirements" in result.err


def test_raw_properties_reach_a_terminal_as_text():
    offbin.wrap([image("k", sets={"ACME/\x1b[31m\x0c": {"a\x9b": 1}})], "e.o")
    assert run_on_terminal("props", "--raw", "e.o") == "[ACME/\\x1b[31m\\x0c]\na\\x9b=1|1\n"
