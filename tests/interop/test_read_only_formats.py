"""`prune` on libraries that have editable code beside code that is only read."""

import shutil
import subprocess

import offbin
from support import FIXTURES
from support.toolchains import find

LINK = ["-shared", "-fPIC", "-Wl,--unresolved-symbols=ignore-all"]


def test_hip_code_is_pruned_beside_gccs(tmp_path):
    path, source = tmp_path / "both.so", FIXTURES / "gcc/src/loops.c"
    gcc = [find("gcc-12"), "-O2", "-fopenacc", "-foffload=amdgcn-amdhsa", *LINK]
    find("x86_64-linux-gnu-accel-amdgcn-amdhsa-gcc-12")
    subprocess.run([*gcc, source, FIXTURES / "llvm/hip22.o", "-o", path], check=True)
    outcome = offbin.prune(path, "gfx906", tmp_path / "out")
    assert "1 image that GCC linked" in outcome.notes[0]
    images = offbin.open(tmp_path / "out").images
    assert [(i.kind, i.target) for i in images] == [("hip", "gfx906"), ("openmp", "gfx803")]


def test_sycl_code_is_pruned_in_a_library_whose_hip_code_is_in_archives(tmp_path):
    (path := tmp_path / "lib/libtwo.so").parent.mkdir()
    shutil.copytree(FIXTURES / "kpack", tmp_path / ".kpack")
    inputs = [FIXTURES / "kpack/src/stub.c", FIXTURES / "sycl/postlink/wrapper.o"]
    subprocess.run([find("gcc"), *LINK, *inputs, "-o", path], check=True)
    offbin.prune(path, "gfx906", tmp_path / "elsewhere.so", allow_empty=True)
    shutil.move(tmp_path / "elsewhere.so", path)
    assert [image.kind for image in offbin.open(path).images] == ["hip"] * 4
