"""What the key of a device tool follows."""

import os
import re
import shutil
from pathlib import Path

import pytest

from offbin.bundler.compiling.cc.fingerprint import fingerprint


def rewrite(path):
    """Changes a file's last byte, and keeps its size and time of modification, as `cp -p` can."""
    before = os.stat(path)
    while os.stat(path).st_ctime_ns == before.st_ctime_ns:
        with open(path, "r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"!")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def own_library(name):
    return re.search(rf"/\S*/{name}[.-]\S*", Path("/proc/self/maps").read_text())[0]


@pytest.fixture
def aot(bench, monkeypatch):
    """The command of a stand-in for opencl-aot, with a runtime in the folder `runtime`."""
    for name in ("runtime", "vendors"):
        os.mkdir(name)
    shutil.copy(own_library("libm"), "runtime/libintelocl.so")
    Path("runtime/cl.cfg").write_text("# CL_CONFIG_DUMP_ASM = True\nCL_CONFIG_DUMP_BIN = False\n#.")
    Path("runtime/clbltfnz0.rtl").write_text("built-ins")
    Path("vendors/cpu.icd").write_text(f"{bench.folder}/runtime/libintelocl.so\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(bench.folder / "vendors"))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    return [bench.stand_in("opencl-aot"), "--device=cpu"]


def assert_follows(command, change):
    before = fingerprint(command)
    assert before
    assert fingerprint(command) == before
    change()
    assert fingerprint(command) not in (before, None)


def test_key_follows_the_tool(bench):
    assert_follows([bench.tool], lambda: rewrite(bench.tool))


def test_key_follows_a_library_that_comes_earlier_in_the_search(bench, monkeypatch):
    os.mkdir("lib")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(bench.folder / "lib"))
    assert_follows([bench.tool], lambda: shutil.copy(own_library("libc"), "lib/libc.so.6"))


@pytest.mark.parametrize("option", ["a file", "-list=a file", "--bo=-O2 -profile=data -g"])
def test_key_follows_a_file_that_an_option_names(bench, option):
    path = Path("data" if "data" in option else "a file")
    path.write_text("old")
    assert_follows([bench.tool, option], lambda: path.write_text("new"))


def test_key_follows_the_options_but_not_the_folder_or_other_variables(bench, monkeypatch):
    before = fingerprint([bench.tool, "-O1"])
    monkeypatch.chdir("/")
    monkeypatch.setenv("MAKEFLAGS", "-j9")
    assert fingerprint([bench.tool, "-O1"]) == before != fingerprint([bench.tool, "-O2"])


@pytest.mark.parametrize("name", ["libintelocl.so", "cl.cfg", "clbltfnz0.rtl"])
@pytest.mark.parametrize("found_by", ["folder", "list", "name", "library", "Khronos's variable"])
def test_key_follows_the_cpu_runtime(aot, monkeypatch, name, found_by):
    library = os.path.abspath("runtime/libintelocl.so")
    if found_by == "list":
        monkeypatch.setenv("OCL_ICD_VENDORS", os.path.abspath("vendors/cpu.icd"))
    elif found_by == "name":
        Path("vendors/cpu.icd").write_text("libintelocl.so")
        monkeypatch.setenv("LD_LIBRARY_PATH", os.path.dirname(library))
    elif found_by != "folder":
        os.unlink("vendors/cpu.icd")
        variable = "OCL_ICD_VENDORS" if found_by == "library" else "OCL_ICD_FILENAMES"
        monkeypatch.setenv(variable, library)
    assert_follows(aot, lambda: rewrite(f"runtime/{name}"))


def test_key_follows_settings_in_the_working_folder(aot):
    assert_follows(aot, lambda: Path("cl.cfg").write_text("CL_CONFIG_USE_VECTORIZER = False"))


@pytest.mark.parametrize(
    "name", ["CL_CONFIG_CPU_TARGET_ARCH", "OPENCL_PROGRAM_COMPILE_OPTIONS", "DISABLE_INFER_AS"]
)
def test_key_follows_the_environment(aot, monkeypatch, name):
    assert_follows(aot, lambda: monkeypatch.setenv(name, "1"))


def test_key_follows_the_processor(aot, monkeypatch):
    processor = "offbin.bundler.compiling.cc.tools._processor"
    assert_follows(aot, lambda: monkeypatch.setattr(processor, list))


def test_key_follows_the_compiler_that_ocloc_opens(bench, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(bench.folder))
    shutil.copy(own_library("libm"), "libigc.so.2")
    command = [bench.stand_in("ocloc"), "-spirv_input"]
    assert_follows(command, lambda: rewrite("libigc.so.2"))
    assert_follows(command, lambda: monkeypatch.setenv("IGC_VISAOptions", "-x"))
    monkeypatch.setenv("IGC_ShaderDumpEnable", "1")
    assert fingerprint(command) is None


@pytest.mark.parametrize(
    "name", ["CL_CONFIG_DUMP_ASM", "CL_CONFIG_REPLACE_IR_AFTER_OPTIMIZER", "OPENCL_LAYERS"]
)
def test_no_key_with_a_variable_that_has_side_effects(aot, monkeypatch, name):
    monkeypatch.setenv(name, "x")
    assert fingerprint(aot) is None


@pytest.mark.parametrize("path", ["cl.cfg", "runtime/cl.cfg"])
def test_no_key_with_a_setting_that_has_side_effects(aot, path):
    Path(path).write_text("CL_CONFIG_DUMP_BIN = True\n")
    assert fingerprint(aot) is None


@pytest.mark.parametrize("option", ["@options", "--bo=-O2 -dump-opt-llvm=x", "--device=gpu"])
def test_no_key_with_an_option_that_cannot_be_followed(aot, option):
    assert fingerprint([*aot, option]) is None


def test_no_key_for_a_script_which_is_not_run_either(bench):
    Path(bench.tool).write_text("#!/bin/sh\ntouch ran\n")
    assert fingerprint([bench.tool]) is None
    assert not os.path.exists("ran")
