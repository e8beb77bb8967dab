"""Programs from GCC's offload compilers, against the code that its link step puts into them."""

import re
import subprocess
from pathlib import Path

import pytest

import offbin
from support.toolchains import find

C = """
#pragma omp declare target
int factor = 3;
#pragma omp end declare target
int main(void) {
  int a[64];
#pragma omp target teams distribute parallel for map(from: a)
  for (int i = 0; i < 64; i++) a[i] = factor * i;
  return a[5] != 15;
}
"""
FORTRAN = """
program fill
  integer :: a(64), i
  !$omp target teams distribute parallel do map(from: a)
  do i = 1, 64
    a(i) = 3 * i
  end do
  if (a(5) /= 15) stop 1
end program
"""
# A ptxas on PATH would be asked to check PTX for a GPU that it no longer knows.
NVPTX = ["-foffload=nvptx-none", "-foffload-options=nvptx-none=-Wa,--no-verify"]
GCN = ["-foffload=amdgcn-amdhsa", "-foffload-options=amdgcn-amdhsa=-march=gfx906"]
PTX_KERNEL, GCN_KERNEL = "main$_omp_fn$0", "main._omp_fn.0"


@pytest.fixture
def build(tmp_path):
    def build(name, *flags, source=C):
        for target in ("nvptx-none", "amdgcn-amdhsa"):
            find(f"{compiler('gcc', '-dumpmachine')}-accel-{target}-gcc-12")
        driver, suffix = ("gfortran", ".f90") if source is FORTRAN else ("gcc", ".c")
        (path := tmp_path / f"{name}{suffix}").write_text(source)
        compiler(driver, "-O2", "-fopenmp", path, *flags, "-o", tmp_path / name)
        return tmp_path / name

    return build


def compiler(name, *arguments):
    command = [find(f"{name}-12"), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def kernels(fat):
    return [name for image in fat.images for name in image.kernels]


@pytest.mark.parametrize(
    "flags",
    ["-pie", "-no-pie -s", "-shared -fPIC -s", "-static -s", "-Wl,--gc-sections"],
)
def test_the_images_are_those_that_the_link_made(build, flags):
    path = build("app", *NVPTX, *GCN, "-save-temps", *flags.split())
    fat = offbin.open(path)
    *modules, code_object = fat.images
    generated = Path(f"{path}.xnvptx-none.c").read_text()
    assert len(modules) == generated.count("static const char ptx_code_") > 10
    in_file = re.findall(rb"// BEGIN PREAMBLE[^\0]*", path.read_bytes())
    assert sorted(image.payload.read() for image in modules) == sorted(in_file)
    linked = Path(f"{path}.xamdgcn-amdhsa.mkoffload.hsaco").read_bytes()
    assert code_object.payload.read() == linked
    assert kernels(fat) == [PTX_KERNEL, GCN_KERNEL]
    assert offbin.verify(fat).ok


def test_fortran(build):
    fat = offbin.open(build("app", *NVPTX, *GCN, source=FORTRAN))
    assert kernels(fat) == ["MAIN__$_omp_fn$0", "MAIN__._omp_fn.0"]


def test_a_program_without_images_is_not_damaged(build):
    assert offbin.open(build("app", "-foffload=disable")).containers == ()


def test_diff_finds_the_kernel_that_changed(build):
    old, again = (offbin.open(build("app", *NVPTX).read_bytes()) for _ in range(2))
    new = offbin.open(build("app", *NVPTX, source=C.replace("factor * i", "factor + i")))
    assert offbin.diff(old, again).same
    assert list(offbin.diff(old, new).changed) == [PTX_KERNEL]
