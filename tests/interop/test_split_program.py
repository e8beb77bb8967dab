"""`split` and `wrap` beside icpx: the documented link lines, and the options of the images."""

import shlex

import pytest

import offbin
from support.toolchains import find

# icpx compiles for a fixed address, and calls its own libraries for the maths in the host's loop.
SOURCE = """
#include <cmath>
#include <cstdio>
#include <sycl/ext/intel/math.hpp>
#include <sycl/sycl.hpp>

int main(int count, char **) {
  sycl::queue queue;
  const int size = 1024 * count;
  float *values = sycl::malloc_shared<float>(size, queue), error = 0;
  queue.parallel_for(size, [=](int i) { values[i] = sycl::sin(float(i)); }).wait();
  for (int i = 0; i < size; ++i) error += std::abs(values[i] - std::sin(float(i)));
  const float clamped = sycl::ext::intel::math::saturate(float(size));
  std::printf("%d %.3f %.0f\\n", error < 0.01f, std::erfc(count), clamped);
}
"""
BARE_KERNEL = """
template <class Name, class Body> [[clang::sycl_kernel]] void kernel(const Body &body) { body(); }
void launch(int *out) { kernel<class Name>([=] { *out = 1; }); }
"""
LINKS = [
    "icpx app.o device.o -lsycl -lsycl-devicelib-host",
    "g++ -no-pie app.o device.o -lsycl -lsycl-devicelib-host -lsvml -lirng -limf -lirc",
]


@pytest.fixture(scope="module")
def folder(dpcpp, tmp_path_factory):
    folder = tmp_path_factory.mktemp("program")
    (folder / "app.cpp").write_text(SOURCE)
    dpcpp.run("icpx", "-fsycl", "-c", "app.cpp", cwd=folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", dpcpp.env["PATH"])
        offbin.wrap(offbin.split(folder / "app.o", emit="spirv"), folder / "device.o")
    return folder


@pytest.mark.parametrize("link", LINKS, ids=["icpx", "g++"])
def test_link_line(dpcpp, folder, link):
    find("g++")
    dpcpp.run(*link.split(), "-o", "app", cwd=folder, env={"LIBRARY_PATH": str(dpcpp.lib)})
    assert dpcpp.run(folder / "app").stdout == "1 0.157 1\n"


@pytest.mark.parametrize(
    "flags", ["-g", "-O2 -g", "-O0", "-g -g0", "-Rpass=inline", "-g -fsycl-targets=spir64_x86_64"]
)
def test_compile_options_are_those_of_icpx(dpcpp, tmp_path, flags):
    (tmp_path / "k.cpp").write_text(BARE_KERNEL)
    icpx = ["icpx", "-fsycl", *flags.split()]
    dpcpp.run(*icpx, "-c", "k.cpp", cwd=tmp_path)
    plan = shlex.split(dpcpp.run(*icpx, "-###", "k.o", cwd=tmp_path).stderr)
    stock = "".join(word.partition("=")[2] for word in plan if word.startswith("-compile-opts="))
    table = offbin.extract(offbin.split(tmp_path / "k.o", libraries=[]), tmp_path / "images")
    offbin.wrap(table, tmp_path / "device.o")
    assert [image.compile_options for image in offbin.open(tmp_path / "device.o").images] == [stock]
