"""Our SYCLBIN files before Intel's tools, and containers that a real compiler put in host files."""

import subprocess

import pytest

import offbin
from support.offload import LLVM
from support.samples import POSTLINK, SYCL, digests
from support.toolchains import find

# Runs set_five of freefn.cpp, which the runtime finds by name.
LOADER = """
#include <cstdio>
#include <sycl/sycl.hpp>
namespace ex = sycl::ext::oneapi::experimental;
int main(int, char **argv) {
  sycl::queue q;
  std::filesystem::path path{argv[2]};
  auto bundle = *argv[1] == 'i'
      ? sycl::build(ex::get_kernel_bundle<sycl::bundle_state::input>(q.get_context(), path))
      : ex::get_kernel_bundle<sycl::bundle_state::executable>(q.get_context(), path);
  auto *value = sycl::malloc_shared<int>(1, q);
  *value = 0;
  q.submit([&](sycl::handler &h) {
    h.set_arg(0, value);
    h.single_task(bundle.ext_oneapi_get_kernel("set_five"));
  }).wait();
  std::printf("%d", *value);
}
"""
HCF = "object-id=7\n{.sm_70\n{.__binary\nstart=0\nsize=3\n}.__binary\n}.sm_70\n"
MARKER = "__acpp_hcf_binary_appendix"


def test_syclbin_dump_reads_ours(dpcpp, tmp_path):
    offbin.wrap(POSTLINK / "spv.table", tmp_path / "f.syclbin", format="syclbin")
    dump = dpcpp.run("syclbin-dump", tmp_path / "f.syclbin", errors="replace").stdout
    for image in offbin.open(POSTLINK / "spv.table").images:
        assert f"<Binary blob of {len(image.payload)} bytes>" in dump
        assert all(f"{kernel}: 1" in dump for kernel in image.kernels)


def test_runtime_runs_a_kernel_from_our_syclbin(dpcpp, tmp_path):
    (tmp_path / "load.cpp").write_text(LOADER)
    dpcpp.run("icpx", "-fsycl", "-O0", "load.cpp", "-o", "load", cwd=tmp_path)
    # Only the code and its kernels: all metadata is ours, and the CPU's code becomes native.
    for state, target, name in (
        ("input", "spir64", "freefn.input.syclbin"),
        ("executable", "spir64_x86_64", "freefn.aotcpu.syclbin"),
    ):
        images = [
            offbin.Image(i.payload, target, i.kernels) for i in offbin.open(SYCL / name).images
        ]
        offbin.wrap(images, tmp_path / state, format="syclbin")
        assert dpcpp.run("./load", state, state, cwd=tmp_path).stdout == "5"


@pytest.mark.parametrize("flags", [["-c"], ["-shared", "-fPIC", "-s"]], ids=["object", "stripped"])
def test_hcf_is_found_among_a_programs_constants(tmp_path, flags):
    text = HCF.replace("\n", "\\n")
    (tmp_path / "host.c").write_text(
        f'static const char first[] = "{text}{MARKER}one", second[] = "{text}{MARKER}two";\n'
        "void __acpp_register_hcf(const char *, const char *, const char *);\n"
        f'void start(void) {{ __acpp_register_hcf(first, "{MARKER}", second); }}\n'
    )
    subprocess.run([find("clang-22"), *flags, "host.c", "-o", "host"], cwd=tmp_path, check=True)
    assert sorted(i.payload.read() for i in offbin.open(tmp_path / "host").images) == [
        b"one",
        b"two",
    ]


def test_hip_bundle_in_host_bitcode(tmp_path):
    command = [find("clang-22"), "-x", "hip", "-nogpulib", "-nogpuinc", "--offload-arch=gfx906"]
    command += ["--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang"]
    command += [LLVM / "hip22_ccob3.hipfb", "-emit-llvm", "-c", LLVM / "src/saxpy.hip"]
    subprocess.run([*command, "-o", tmp_path / "host.bc"], check=True)
    expected = digests(offbin.open(LLVM / "hip22_ccob3.hipfb").images)
    assert digests(offbin.open(tmp_path / "host.bc").images) == expected
