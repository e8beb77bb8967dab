"""Compiling a source again, against DPC++'s run-time compiler, whose time has the device build."""

import os
import statistics
import time
import timeit
from unittest import mock

from harness import FIXTURES, OFFBIN, Dpcpp, compare, python

import offbin

SAMPLE = FIXTURES / "ir/kernel_compiler"
SOURCE, HEADER = SAMPLE / "source.cpp", SAMPLE / "inc/util/bias.h"
KERNEL = "geo::scale<float, 3>"
VENDOR = """
#include <chrono>
#include <iostream>
#include <sycl/sycl.hpp>
namespace ex = sycl::ext::oneapi::experimental;
int main(int, char **argv) {
  sycl::queue queue;
  for (int left = std::stoi(argv[1]); left; --left) {
    auto started = std::chrono::steady_clock::now();
    auto source = ex::create_kernel_bundle_from_source(
        queue.get_context(), ex::source_language::sycl, R"~(%s)~",
        ex::properties{ex::include_files{"util/bias.h", R"~(%s)~"}});
    ex::build(source, ex::properties{ex::build_options{"-DSCALE=2"}, ex::registered_names{"%s"}});
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
    std::cout << taken.count() << "\\n";
  }
}
"""


def run(scratch):
    dpcpp, source, header = Dpcpp(), SOURCE.read_text(), HEADER.read_text()
    (scratch / "vendor.cpp").write_text(VENDOR % (source, header, KERNEL))
    dpcpp.run("icpx", "-fsycl", "vendor.cpp", "-o", "vendor", cwd=scratch)
    # The run-time compiler does not read icpx's configuration, which says where the headers are.
    cpp = next(dpcpp.prefix.glob("lib/gcc/*/*/include/c++"))
    triple = cpp.parents[2].name
    folders = [cpp, cpp / triple, dpcpp.prefix / triple / "sysroot/usr/include"]
    env = {**dpcpp.env, "OFFBIN_CACHE": str(scratch / "cache")}
    env["CPLUS_INCLUDE_PATH"] = os.pathsep.join(map(str, folders))
    arguments = {"includes": {"util/bias.h": header}, "options": ["-DSCALE=2"]}
    arguments["registered"] = [KERNEL]

    first, *later = map(float, dpcpp.run(scratch / "vendor", 6, env=env).stdout.split())
    with mock.patch.dict(os.environ, env):
        started = time.perf_counter()
        offbin.compile(source, **arguments)
        our_first = time.perf_counter() - started
        ours = timeit.repeat(lambda: offbin.compile(source, **arguments), number=1, repeat=50)
    for job, theirs, our in [
        ("compile a source for the first time", first, our_first),
        ("compile it again in one process", statistics.median(later), statistics.median(ours)),
    ]:
        print(f"| {job} | DPC++ kernel_compiler | {theirs:.3f} | 1.00x | |")
        print(f"| | offbin.compile | {our:.3f} | {theirs / our:.2f}x | |")

    command = [OFFBIN, "compile", SOURCE, "--include", f"util/bias.h={HEADER}", "-o", "out"]
    command += ["--option", "-DSCALE=2", "--register", KERNEL]
    dpcpp.run(*command, env=env, cwd=scratch)
    contenders = {
        "DPC++ kernel_compiler": [[scratch / "vendor", 1]],
        "offbin.compile": [python(f"import offbin; offbin.compile({source!r}, **{arguments!r})")],
        "offbin compile": [command],
    }
    compare("compile it again in a new process", contenders, scratch, env=env)
