import os
import re
import sys

import pytest

import offbin
from offbin.bundler.model.holders import find_kernels
from offbin.bundler.reports.dump import dump
from offbin.bundler.system import disassemblers
from support import FIXTURES
from support.command import refusal, run
from support.ir import module_text

CALLS = FIXTURES / "dump"
PTX_START = ".version 8.0\n.target sm_80\n.address_size 64\n"


def of(path, kernel):
    return dump(offbin.open(path).images[0], kernel)


@pytest.fixture
def nvdisasm(tmp_path, monkeypatch):
    """Makes a shell script the only nvdisasm; None leaves none."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(
        "offbin.bundler.reports.dump.NVDISASM", disassemblers.NVDISASM._replace(homes=())
    )

    def install(script):
        (tmp_path / "nvdisasm").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvdisasm").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("kernel", "names"),
    [
        ("direct", {"direct", "middle", "leaf"}),
        ("indirect", {"indirect", "table", "pointed", "leaf"}),
    ],
)
def test_ptx_has_what_the_kernel_reaches_and_no_more(kernel, names):
    text = of(CALLS / "calls.ptx", kernel)
    assert set(re.findall("(?:in)?direct|middle|leaf|pointed|table", text)) == names
    note, _, text = text.rpartition("are shown.\n")
    assert ("may call through a pointer" in note) == (kernel == "indirect")
    assert all(block in (CALLS / "calls.ptx").read_text() for block in text.split("\n\n"))


def test_braces_in_ptx_comments_and_strings_end_nothing(tmp_path):
    body = '.entry k() .pragma "}";\n{ // }\n /* } f */ { ret; }\n}'
    (tmp_path / "k.ptx").write_text(f"{PTX_START}.func f() {{ ret; }}\n{body}\n.entry j() {{}}")
    assert of(tmp_path / "k.ptx", "k") == f"{PTX_START}\n{body}\n"


def test_ptx_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "k.ptx").write_text(PTX_START + ".entry k() { ret;")
    assert "line 4 has no end" in refusal("dump", tmp_path / "k.ptx", "--kernel", "k")


def test_ir_has_the_kernel_and_its_callees(tmp_path):
    body = """
define void @used() { ret void }
define void @unused() { ret void }
define spir_kernel void @k() { call void @used()
ret void }
"""
    (tmp_path / "k.ll").write_bytes(module_text(body))
    assert re.findall(r"define .*@(\w+)", of(tmp_path / "k.ll", "k")) == ["used", "k"]


def test_each_image_comes_under_a_heading(nvdisasm):
    nvdisasm("echo code")
    path = FIXTURES / "cuda/zstd.fatbin"
    kernel = offbin.open(path).images[0].kernels[0]
    out = run("dump", path, "--kernel", kernel).out
    assert re.findall(r"==== image (\d), (\w+)", out) == [
        ("0", "sm_75"),
        ("1", "sm_90"),
        ("2", "sm_90"),
    ]
    assert run("dump", path, "--kernel", kernel, "--image", 1).out == "code\n"
    dumps = run("dump", path, "--kernel", kernel, "--target", "sm_75", "--json").json["dumps"]
    assert [(one["image"], one["text"]) for one in dumps] == [(0, "code\n")]


def test_a_name_must_give_one_kernel_unless_all_are_wanted():
    path = CALLS / "calls.ptx"
    assert "choose one of direct, indirect" in refusal("dump", path, "--kernel", "*direct")
    assert "no kernel matches leaf" in refusal("dump", path, "--kernel", "leaf")
    assert run("dump", path, "--kernel", "*direct", "--all").out.count("====") == 2


def test_control_characters_are_escaped(tmp_path):
    (tmp_path / "k.ptx").write_text(PTX_START + ".entry k() {\n\tret; // \x1b[2J\n}")
    assert "\tret; // \\x1b[2J\n" in run("dump", tmp_path / "k.ptx", "--kernel", "k").out


def test_a_missing_tool_names_its_package_and_hides_no_other_image(nvdisasm):
    status, out, err = run("dump", FIXTURES / "cuda/zstd.fatbin", "--kernel", "*", "--all")
    assert status == 2
    assert "pip install nvidia-cuda-nvdisasm" in err
    assert ".entry" in out


def test_a_tool_gets_no_name_from_the_file(nvdisasm):
    nvdisasm('echo "$@"')
    arguments = of(CALLS / "calls.rdc.cubin", "direct")
    assert re.fullmatch(r"--print-code --cuda-function-index \d+,\d+,\d+ image\n", arguments)


def test_a_failure_of_the_tool_is_one_line(nvdisasm):
    nvdisasm("echo first >&2; echo 'error: bad' >&2; exit 1")
    message = refusal("dump", CALLS / "calls.rdc.cubin", "--kernel", "direct")
    assert "calls.rdc.cubin: nvdisasm failed: error: bad" in message


def test_a_tool_that_hangs_is_stopped(nvdisasm, monkeypatch):
    nvdisasm(f"exec {sys.executable} -c 'import signal; signal.pause()'")
    monkeypatch.setattr(disassemblers, "_SECONDS", 0.1)
    assert "was stopped" in refusal("dump", CALLS / "calls.rdc.cubin", "--kernel", "direct")


def test_a_tool_is_found_under_cuda_home_and_by_version(tmp_path, monkeypatch):
    paths = [tmp_path / name for name in ("tool-9", "tool-22", "cuda/bin/tool")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o755)
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path), "CUDA_HOME": f"{tmp_path}/cuda"})
    copies = disassemblers.Disassembler("tool", "", ("$CUDA_HOME/bin",)).copies()
    assert copies == list(map(str, reversed(paths)))


@pytest.mark.parametrize("pattern", ["axpy", "*xpy*", "*float*", "*", "absent"])
def test_the_quick_search_finds_what_the_full_one_does(pattern):
    def found(search):
        images = offbin.open(FIXTURES / "cuda/zstd.fatbin").images
        return [(one.name, [i.index for i in one.images]) for one in search(images, [pattern])]

    assert found(find_kernels) == found(offbin.kernels)
