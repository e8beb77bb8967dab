"""`split` beside sycl-post-link and llvm-split, on icpx's IR of templated kernels."""

import shutil
from functools import partial

from harness import OFFBIN, ROOT, Dpcpp, compare, find, measure, python

PER_SOURCE = 250
SOURCE = """
#include <sycl/sycl.hpp>
#include <utility>
template <int N> __attribute__((noinline)) float shared(float x) {
  return sycl::sqrt(x * N) + sycl::exp(x) / (N + 1);
}
template <int N> class Kernel;
#if OWN_CALLEES
template <int N> struct Op {
  __attribute__((noinline)) float operator()(float a, float b) const {
    return shared<N % 16>(a) * N + b;
  }
};
template <int N> void launch(sycl::queue &q, float *out, const float *in, int n) {
  q.submit([&](sycl::handler &h) {
    sycl::local_accessor<float> tile(64, h);
    h.parallel_for<Kernel<N>>(sycl::nd_range<1>(n, 64), [=](sycl::nd_item<1> item) {
      size_t i = item.get_global_id(0), l = item.get_local_id(0);
      tile[l] = Op<N>()(in[i], shared<(N + 5) % 16>(in[i + 1]));
      for (size_t step = 32; step; step /= 2) {
        sycl::group_barrier(item.get_group());
        if (l < step) tile[l] = Op<N>()(tile[l], tile[l + step]);
      }
      if (l == 0) out[item.get_group(0)] = tile[0];
    });
  });
}
#else
template <int N> void launch(sycl::queue &q, float *out, const float *in, int n) {
  q.parallel_for<Kernel<N>>(sycl::nd_range<1>(n, 64), [=](sycl::nd_item<1> item) {
    size_t i = item.get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n % (N % 7 + 2); ++k) sum += shared<N % 16>(in[i + k]) * (N + k);
    out[i] = sum + shared<(N + 5) % 16>(sum);
  });
}
#endif
template <int... I>
void all(sycl::queue &q, float *o, float *i, int n, std::integer_sequence<int, I...>) {
  int each[] = {(launch<FIRST + I>(q, o, i, n), 0)...};
}
void ENTRY(sycl::queue &q, float *o, float *i, int n) {
  all(q, o, i, n, std::make_integer_sequence<int, COUNT>());
}
"""
POST_LINK = """-O2 -device-globals -properties -spec-const=native -emit-only-kernels-as-entry-points
    -emit-param-info -symbols -emit-exported-symbols -emit-imported-symbols -split-esimd
    -lower-esimd
"""
# What no way through text can avoid. The parts are cut beforehand, and nothing is written.
LLVMLITE_ALONE = """
import os, sys
import llvmlite.binding as llvm
module = llvm.parse_bitcode(open(sys.argv[1], "rb").read())
str(module)
cores = len(os.sched_getaffinity(0))
names = sorted(name for name in os.listdir("text") if name.endswith(".ll"))
for core in range(cores):
    if not os.fork():
        for name in names[core::cores]:
            text = open(f"text/{name}").read().replace("@llvm.", "@llvm$")
            with llvm.create_context() as context, llvm.parse_assembly(text, context) as part:
                part.as_bitcode()
        os._exit(0)
os._exit(any([os.wait()[1] for _ in range(cores)]))
"""


def make_ir(dpcpp, shape, kernels, debug):
    """Compiling takes minutes, so the IR is kept."""
    folder = ROOT / "benchmark-ir" / shape
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernels.cpp").write_text(SOURCE)
    flag = "-g" if debug else "-g0"
    units = []
    for first in range(0, kernels, PER_SOURCE):
        units.append(unit := folder / f"unit{first}{flag}.bc")
        if not unit.exists():
            shutil.copy(folder / "kernels.cpp", source := unit.with_suffix(".cpp"))
            macros = [f"-DFIRST={first}", f"-DCOUNT={PER_SOURCE}", f"-DENTRY=unit{first}"]
            macros.append(f"-DOWN_CALLEES={int(shape == 'reduction')}")
            dpcpp.run(
                "icpx", "-fsycl", "-fsycl-device-only", "-O2", flag, *macros, source, "-o", unit
            )
    dpcpp.run(dpcpp.tool("llvm-link"), *units, "-o", linked := folder / f"{kernels}{flag}.bc")
    return linked


def empty_folder(scratch):
    shutil.rmtree(scratch / "out", ignore_errors=True)
    (scratch / "out").mkdir()


def post_link(dpcpp, ir, by):
    options = [f"-split={by}", *POST_LINK.split()]
    return [dpcpp.tool("sycl-post-link"), *options, "-o", "out/p.table", ir]


def split(inputs, by, folder="out/images", emit="bitcode"):
    return [OFFBIN, "split", *inputs, "--by", by, "--emit", emit, "-o", folder]


def beside_post_link(dpcpp, scratch, shape, kernels, by, debug=False):
    ir = make_ir(dpcpp, shape, kernels, debug)
    contenders = {"sycl-post-link": [post_link(dpcpp, ir, by)]}
    if by == "kernel" and kernels == 2000:  # it cannot tell icpx's sources apart
        contenders["llvm-split"] = [
            [find("llvm-split-22"), "-split-by-category=kernel", ir, "-o", "out/p"]
        ]
    contenders["offbin split"] = [split([ir], by)]
    if kernels == 2000 or by == "source":
        call = f"import offbin; offbin.extract(offbin.split('{ir}', '{by}'), 'out/images')"
        contenders["offbin.split(), extract()"] = [python(call)]
    if not debug:
        measure([split([ir], by, "text", emit="text")], scratch)
        contenders["llvmlite alone"] = [[*python(LLVMLITE_ALONE), ir]]
    job = f"split {kernels:,} {shape} kernels by {by}" + ", -g" * debug
    runs = 1 if by == "kernel" and (debug or kernels > 500) else 3
    compare(job, contenders, scratch, runs=runs, before=partial(empty_folder, scratch))


def growth_with_debug_information(dpcpp, scratch):
    contenders = {
        f"offbin split, {kernels:,}": [split([make_ir(dpcpp, "loop", kernels, True)], "kernel")]
        for kernels in (250, 2500)
    }
    job = "split loop kernels by kernel, -g"
    compare(job, contenders, scratch, runs=1, before=partial(empty_folder, scratch))


def many_inputs(dpcpp, scratch):
    """llvmlite's linker looks through all that it has linked, for each further input."""
    measure([split([make_ir(dpcpp, "loop", 2000, False)], "kernel", "inputs")], scratch)
    for count in (100, 1000):
        inputs = sorted(scratch.glob("inputs/*.bc"))[:count]
        link = [dpcpp.tool("llvm-link"), *inputs, "-o", "out/all.bc"]
        contenders = {
            "llvm-link, sycl-post-link": [link, post_link(dpcpp, "out/all.bc", "kernel")],
            "offbin split": [split(inputs, "kernel")],
        }
        job = f"link and split {count:,} inputs of one kernel"
        compare(job, contenders, scratch, runs=1, before=partial(empty_folder, scratch))


def run(scratch):
    dpcpp = Dpcpp()
    for shape in ("reduction", "loop"):
        for kernels in (500, 2000, 5000):
            beside_post_link(dpcpp, scratch, shape, kernels, "kernel")
        beside_post_link(dpcpp, scratch, shape, 500, "kernel", debug=True)
        beside_post_link(dpcpp, scratch, shape, 5000, "source")
    growth_with_debug_information(dpcpp, scratch)
    many_inputs(dpcpp, scratch)
