"""The whole SYCL link through `offbin cc`, beside the stock driver using all cores."""

import itertools
import os
import shutil

from harness import OFFBIN, Dpcpp, compare

SOURCE = """
#include <sycl/sycl.hpp>
template <int Source, int N> struct Kernel;

template <int N> void submit(sycl::queue &q, float *data, int steps) {
  q.parallel_for<Kernel<SOURCE, N>>(sycl::nd_range<1>(1024, 64), [=](sycl::nd_item<1> item) {
    float x = data[item.get_global_id(0)];
    for (int step = 0; step < steps; ++step)
      x = sycl::sin(x) * (SOURCE * 1000 + N) + sycl::exp(x / (step + 1 + (N ? 0 : DEVICE_EDIT)));
    data[item.get_global_id(0)] = x;
  });
}
template <int... N> void all(sycl::queue &q, float *data, std::integer_sequence<int, N...>) {
  (submit<N>(q, data, HOST_EDIT), ...);
}
void RUN(sycl::queue &q, float *data) { all(q, data, std::make_integer_sequence<int, KERNELS>{}); }
"""
CPU = "-fsycl-targets=spir64_x86_64"
# Each is a name, sources, kernels in a source, and options.
PROJECTS = (
    ("96 kernels for the CPU, per kernel", 4, 24, [CPU, "-fsycl-device-code-split=per_kernel"]),
    ("400 kernels for the CPU, by source", 16, 25, [CPU, "-fsycl-device-code-split=per_source"]),
    ("96 kernels for JIT, per kernel", 4, 24, ["-fsycl-device-code-split=per_kernel"]),
    ("1 kernel for JIT", 1, 1, []),
)


def run(scratch):
    for number, project in enumerate(PROJECTS):
        (folder := scratch / str(number)).mkdir()
        _measure(folder, *project)


def _measure(folder, name, sources, kernels, options):
    dpcpp = Dpcpp()
    dpcpp.env["OFFBIN_CACHE"] = str(folder / "cache")
    edits = itertools.count(1)

    def build(source, device_edit=0, host_edit=0):
        macros = {"SOURCE": source, "RUN": f"run{source}", "KERNELS": kernels}
        macros |= {"DEVICE_EDIT": device_edit, "HOST_EDIT": 100 + host_edit}
        defined = [f"-D{macro}={value}" for macro, value in macros.items()]
        (folder / f"{source}.cpp").write_text(SOURCE)
        dpcpp.cc("-O2", "-fPIC", *options, *defined, "-c", f"{source}.cpp", cwd=folder)

    def time_link(job, before):
        link = ["icpx", "-fsycl", *options, "-shared", *(f"{n}.o" for n in range(sources))]
        jobs = f"-fsycl-max-parallel-link-jobs={len(os.sched_getaffinity(0))}"
        contenders = {
            "icpx": [[*link, jobs, "-o", "stock.so"]],
            "offbin cc": [[OFFBIN, "cc", *link, "-o", "ours.so"]],
        }
        compare(job, contenders, folder, runs=3, env=dpcpp.env, before=before)

    for source in range(sources):
        build(source)
    time_link(f"link {name}, cold", lambda: shutil.rmtree(folder / "cache", ignore_errors=True))
    time_link("only host code changed", lambda: build(0, host_edit=next(edits)))
    time_link("one kernel changed", lambda: build(0, device_edit=next(edits)))
