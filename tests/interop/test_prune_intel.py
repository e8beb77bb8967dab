"""A pruned multi-device image is what ocloc builds for the remaining GPUs."""

import subprocess

import pytest

import offbin
from support.toolchains import find

ALL = "tgllp,dg1,acm-g10,acm-g11,pvc"
KERNEL = "kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }"
PROGRAM = """
#include <sycl/sycl.hpp>
#include <cstdio>
int main() {
  sycl::queue q;
  int *p = sycl::malloc_shared<int>(1, q);
  q.single_task<class Answer>([=] { *p = 42; }).wait();
  std::printf("%d", *p);
}
"""


def call(*arguments, cwd):
    command = [find(arguments[0]), *map(str, arguments[1:])]
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("form", ["zebin", "patchtokens"])
def test_the_result_is_what_ocloc_builds_for_fewer_gpus(tmp_path, form):
    (tmp_path / "k.cl").write_text(KERNEL)
    call(
        "ocloc",
        "-q",
        "-file",
        "k.cl",
        "-device",
        "tgllp",
        "-spv_only",
        "-output",
        "k",
        "-output_no_suffix",
        cwd=tmp_path,
    )
    for name, devices in {"all": ALL, "few": "dg1,acm-g10,acm-g11"}.items():
        options = f"-q -spirv_input -file k.spv -output_no_suffix --format {form} -device {devices}"
        call("ocloc", *options.split(), "-output", name, cwd=tmp_path)
    offbin.prune(tmp_path / "all", ["dg1", "acm_g11"], in_place=True)
    assert call("ar", "t", "all", cwd=tmp_path).split()[-1] == "generic_ir"
    assert (tmp_path / "all").read_bytes() == (tmp_path / "few").read_bytes()


def test_a_compressed_program_keeps_its_gpu_and_still_runs(dpcpp, tmp_path):
    find("ocloc")
    (tmp_path / "app.cpp").write_text(PROGRAM)
    app, small = tmp_path / "app", tmp_path / "small"
    targets = ["-fsycl-targets=spir64_gen,spir64", "-Xsycl-target-backend=spir64_gen"]
    # For pvc, icpx passes an option that older releases of ocloc lack.
    backend = "-device tgllp,dg1,acm-g10 --format zebin"
    dpcpp.run(
        "icpx", "-fsycl", *targets, backend, "--offload-compress", tmp_path / "app.cpp", "-o", app
    )
    offbin.prune(app, ["dg1", "x86_64"], small)
    assert dpcpp.run(small).stdout == "42"
    (native,) = offbin.select(offbin.open(small).images, target="spir64_gen")
    assert native.payload.compression == "zstd"
    (tmp_path / "image.a").write_bytes(native.payload.read())
    members = call("ar", "xv", "image.a", cwd=tmp_path).split()
    assert [name for name in members if name.startswith("64.")] == ["64.12.10.0"]
    assert "Binary is VALID" in call("ocloc", "validate", "-file", "64.12.10.0", cwd=tmp_path)
