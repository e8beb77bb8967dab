"""Edited SYCL programs and libraries, run on the CPU device."""

import shutil
import struct
import subprocess

import pytest

import offbin
from support.command import run
from support.samples import SYCL, digests, image
from support.toolchains import find

SOURCE = """
#include <sycl/sycl.hpp>
#include <cstdio>
constexpr sycl::specialization_id<int> gain{7};
class Gain; class Fixed; class Other;
template <class Launch> void report(int *result, Launch launch) {
  try {
    launch().wait();
    std::printf("%d ", *result);
  } catch (const sycl::exception &error) {
    std::printf(error.code() == sycl::errc::kernel_not_supported ? "refused " : "missing ");
  }
}
int main() {
  sycl::queue q;
  int *p = sycl::malloc_shared<int>(1, q);
  report(p, [&] {
    return q.submit([&](sycl::handler &h) {
      h.single_task<Gain>([=](sycl::kernel_handler k) {
        *p = k.get_specialization_constant<gain>();
      });
    });
  });
  report(p, [&] { return q.single_task<Fixed>([=] { *p = 1111111; }); });
  report(p, [&] { return q.single_task<Other>([=] { *p = 3; }); });
}
"""
AS_BUILT = ["7", "1111111", "3"]
RUNTIME = {"dpcpp": "2025.3"}
# The linker and its options. The libraries hold `main`, and an empty program loads them.
LINKS = {
    "non-pie": ("bfd", "-no-pie"),
    "pie": ("bfd", "-pie"),
    "lld": ("lld", "-shared"),
    "relr": ("bfd", "-shared", "-Wl,-z,pack-relative-relocs"),
}


class Builds:
    def __init__(self, dpcpp, folder):
        self.dpcpp, self.folder = dpcpp, folder
        (folder / "app.cpp").write_text(SOURCE)
        self.host, self.wrapper = folder / "app.o", folder / "wrapper.o"
        icpx = ["icpx", "-fsycl", "-fPIC", "-O1", "-fsycl-targets=spir64_x86_64,spir64"]
        icpx.append("-fsycl-device-code-split=per_kernel")
        dpcpp.run(*icpx, "-c", folder / "app.cpp", "-o", self.host)
        dpcpp.run(*icpx, self.host, "-o", folder / "app")
        self.app = folder / "app"
        offbin.wrap(self.app, self.wrapper)
        self.linked = {name: self.link(name, self.wrapper, folder / name) for name in LINKS}

    def link(self, name, wrapper, output):
        linker, *options = LINKS[name]
        return self.dpcpp.link(output, *options, self.host, wrapper, linker=linker)

    def output(self, path):
        if b".interp\0" not in path.read_bytes():
            path = self.dpcpp.link(path.with_suffix(".exe"), path)
        return self.dpcpp.run(path).stdout.split()


@pytest.fixture(scope="module")
def builds(dpcpp, tmp_path_factory):
    return Builds(dpcpp, tmp_path_factory.mktemp("edit"))


def copied(path, folder):
    return folder / shutil.copy(path, folder)


def edit(path, *arguments):
    status, out, err = run("edit", path, "--in-place", *arguments)
    assert (status, err) == (0, ""), err
    assert not [line for line in out.splitlines() if "note:" in line and "outgrew" not in line]


def strip(path):
    subprocess.run([find("strip"), path], check=True)
    report = subprocess.run([find("readelf"), "-aW", path], capture_output=True, text=True)
    assert not report.stderr


def other_code(path, folder):
    """The SPIR-V of `Fixed`, with another result and 40 kB of OpSourceExtension."""
    (one,) = offbin.select(offbin.open(path).images, target="spir64", kernel="Fixed")
    code = one.payload.read().replace(struct.pack("<I", 1111111), struct.pack("<I", 2222222))
    at = code.index(struct.pack("<HH", 3, 3))
    filler = struct.pack("<HH", 4, 10001) + b"x" * 39999 + b"\0"
    (folder / "other.spv").write_bytes(code[:at] + filler + code[at:])
    return folder / "other.spv"


def jit_only(path):
    edit(path, "--target", "spir64_x86_64", "--remove")


@pytest.mark.parametrize("link", LINKS)
def test_every_edit_in_a_row_shows_in_the_result(builds, tmp_path, link):
    app = copied(builds.linked[link], tmp_path)
    jit_only(app)
    edit(app, "--kernel", "Other", "--set", "device requirements/aspects=fp64, gpu")
    edit(app, "--kernel", "Fixed", "--replace", other_code(app, tmp_path))
    offbin.compress(app, in_place=True, runtimes=RUNTIME)
    edit(app, "--constant", "gain=99")
    assert all(i.payload.compression for i in offbin.open(app).images if i.payload.size >= 512)
    assert builds.output(app) == ["99", "2222222", "refused"]

    strip(app)
    offbin.decompress(app, in_place=True)
    edit(app, "--kernel", "Other", "--unset", "device requirements/aspects")
    edit(app, "--kernel", "Gain", "--remove")
    strip(app)
    assert builds.output(app) == ["missing", "2222222", "3"]


def test_native_code_is_pruned_compressed_and_given_another_default(builds, tmp_path):
    app = copied(builds.app, tmp_path)
    edit(app, "--constant", "gain=99")
    offbin.prune(app, "x86_64", in_place=True, drop_ir=True)
    offbin.compress(app, in_place=True, runtimes=RUNTIME)
    strip(app)
    assert {one.target for one in offbin.open(app).images} == {"spir64_x86_64"}
    assert app.stat().st_size < builds.app.stat().st_size
    assert builds.output(app) == ["99", *AS_BUILT[1:]]


def test_a_fixed_address_program_takes_new_properties_and_keeps_them(builds, tmp_path):
    app = copied(builds.app, tmp_path)
    edit(app, "--kernel", "Other", "--set", "device requirements/reqd_sub_group_size=7")
    edit(app, "--set", "ACME/notes/build=12")
    offbin.compress(app, in_place=True, runtimes=RUNTIME)
    strip(app)
    assert builds.output(app) == [*AS_BUILT[:2], "refused"]


def test_an_edited_object_links_and_runs(builds, tmp_path):
    wrapper = copied(builds.wrapper, tmp_path)
    jit_only(wrapper)
    edit(wrapper, "--kernel", "Other", "--set", "device requirements/reqd_sub_group_size=7")
    edit(wrapper, "--kernel", "Fixed", "--replace", other_code(wrapper, tmp_path))
    offbin.compress(wrapper, in_place=True, runtimes=RUNTIME)
    app = builds.link("lld", wrapper, tmp_path / "app")
    assert builds.output(app) == ["7", "2222222", "refused"]


@pytest.mark.parametrize("link", ["pie", "lld", "relr"])
def test_records_move_onto_those_with_null_pointers(builds, tmp_path, link):
    """An image without entries or properties has no relocations for them."""
    native = offbin.select(offbin.open(builds.app).images, target="spir64_x86_64")
    bare = [image(code=b"bare%d" % n, target="spir64_gen", group=native[0].group) for n in (0, 1)]
    offbin.wrap([bare[0], native[0], bare[1], *native[1:]], tmp_path / "mixed.o")
    app = builds.link(link, tmp_path / "mixed.o", tmp_path / "app")
    edit(app, "--image", 0, "--remove")
    edit(app, "--image", 1, "--remove")
    strip(app)
    assert digests(offbin.open(app).images) == digests(native)
    assert builds.output(app) == AS_BUILT


def test_the_new_drivers_program_runs_compressed(dpcpp, tmp_path):
    offbin.compress(SYCL / "vadd.newdriver", tmp_path / "app", runtimes=RUNTIME)
    (tmp_path / "app").chmod(0o755)
    assert offbin.open(tmp_path / "app").images[0].payload.compression
    assert dpcpp.run(tmp_path / "app").stdout == "vadd 42 84\n"


def test_the_vendors_extractor_agrees_with_the_payload_index(builds, tmp_path):
    app = copied(builds.app, tmp_path)
    edit(app, "--kernel", "Gain", "--remove")
    edit(app, "--kernel", "Fixed", "--target", "spir64", "--replace", other_code(app, tmp_path))
    builds.dpcpp.run(builds.dpcpp.tool("clang-offload-extract"), "--stem=out", app, cwd=tmp_path)
    extracted = sorted(path.read_bytes() for path in tmp_path.glob("out.*"))
    assert extracted == sorted(one.payload.read() for one in offbin.open(app).images)


def test_a_compressed_importer_links_with_a_plain_exporter(dpcpp, tmp_path):
    offbin.compress(SYCL / "importer.exe", tmp_path / "app", runtimes=RUNTIME)
    (tmp_path / "app").chmod(0o755)
    assert offbin.open(tmp_path / "app").images[0].payload.compression
    assert dpcpp.run(tmp_path / "app", cwd=SYCL).stdout == "importer 21\n"


SCOPED = """
#include <sycl/sycl.hpp>
#include <cstdio>
namespace ex = sycl::ext::oneapi::experimental;
ex::device_global<int, decltype(ex::properties(ex::device_image_scope))> scoped;
int main() {
  sycl::queue q;
  int value = 7;
  q.copy(&value, scoped).wait();
  q.single_task([] { scoped.get()++; }).wait();
  q.copy(scoped, &value).wait();
  std::printf("%d", value);
}
"""


def test_a_variable_of_image_scope_is_reached_after_compress(dpcpp, tmp_path):
    (tmp_path / "app.cpp").write_text(SCOPED)
    dpcpp.run("icpx", "-fsycl", "-O1", tmp_path / "app.cpp", "-o", app := tmp_path / "app")
    (note,) = offbin.compress(app, in_place=True, runtimes=RUNTIME).notes
    assert "device_image_scope" in note
    assert dpcpp.run(app).stdout == "8"
