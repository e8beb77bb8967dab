"""`split` beside sycl-post-link and llvm-split, on icpx's IR of templated kernels."""

import shutil

from harness import OFFBIN, ROOT, Dpcpp, compare, find, python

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


def run(scratch):
    dpcpp = Dpcpp()

    def empty_folder():
        shutil.rmtree(scratch / "out", ignore_errors=True)
        (scratch / "out").mkdir()

    for shape, kernels, by, debug in (
        ("reduction", 500, "kernel", False),
        ("reduction", 2000, "kernel", False),
        ("reduction", 5000, "kernel", False),
        ("reduction", 500, "kernel", True),
        ("reduction", 5000, "source", False),
        ("loop", 500, "kernel", False),
        ("loop", 2000, "kernel", False),
        ("loop", 5000, "kernel", False),
        ("loop", 500, "kernel", True),
        ("loop", 5000, "source", False),
    ):
        ir = make_ir(dpcpp, shape, kernels, debug)
        post_link = [dpcpp.tool("sycl-post-link"), f"-split={by}", *POST_LINK.split()]
        contenders = {"sycl-post-link": [[*post_link, "-o", "out/p.table", ir]]}
        if by == "kernel" and kernels == 2000:  # it cannot tell icpx's sources apart
            contenders["llvm-split"] = [
                [find("llvm-split-22"), "-split-by-category=kernel", ir, "-o", "out/p"]
            ]
        contenders["offbin split"] = [[OFFBIN, "split", ir, "--by", by, "-o", "out/images"]]
        call = f"import offbin; offbin.extract(offbin.split('{ir}', '{by}'), 'out/images')"
        if kernels == 2000:
            contenders["offbin.split(), extract()"] = [python(call)]
        job = f"split {kernels:,} {shape} kernels by {by}" + ", -g" * debug
        compare(
            job,
            contenders,
            scratch,
            runs=1 if by == "kernel" and (debug or kernels > 500) else 3,
            before=empty_folder,
        )
