"""The whole SYCL link through `offbin cc`, beside the stock driver using all cores."""

import os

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

    def build(source, output, device_edit=0, host_edit=0):
        macros = {"SOURCE": source, "RUN": f"run{source}", "KERNELS": kernels}
        macros |= {"DEVICE_EDIT": device_edit, "HOST_EDIT": 100 + host_edit}
        flags = ["-O2", "-fPIC", *options, *(f"-D{key}={value}" for key, value in macros.items())]
        (folder / f"{source}.cpp").write_text(SOURCE)
        dpcpp.cc(*flags, "-c", f"{source}.cpp", "-o", output, cwd=folder)
        return output

    first, *others = (build(source, f"{source}.o") for source in range(sources))
    link = ["icpx", "-fsycl", *options, "-shared", "-o", "library.so", *others]
    jobs = f"-fsycl-max-parallel-link-jobs={len(os.sched_getaffinity(0))}"
    # The turns come in this order, so each edit meets a cache that has seen only the cold link.
    contenders = {
        "icpx": [[*link, first, jobs]],
        "offbin cc, cold": [["rm", "-rf", "cache"], [OFFBIN, "cc", *link, first]],
        "only host code changed": [[OFFBIN, "cc", *link, build(0, "host.o", host_edit=1)]],
        "one kernel changed": [[OFFBIN, "cc", *link, build(0, "kernel.o", device_edit=1)]],
    }
    compare(f"link {name}", contenders, folder, runs=3, env=dpcpp.env)
