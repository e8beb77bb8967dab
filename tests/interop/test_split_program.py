"""An ordinary program, from icpx's default options to the documented link lines."""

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
