"""Add-on images beside the same program with its conditions fixed at compile time."""

import shutil

from harness import OFFBIN, Dpcpp, compare

import offbin

PROGRAM = """
#include <sycl/sycl.hpp>
#include <offbin/if_device_has.hpp>
using sycl::aspect;

#ifdef FIXED // as the CPU device answers
template <int N, class Fn> void clause(Fn fn) { if constexpr (N % 2 == 0) fn(); }
template <class Fn, class Other> void choose(Fn fn, Other) { fn(); }
#else
// Each N has a condition of its own, and so a pair. The odd ones hold on no CPU.
template <int N, class Fn> void clause(Fn fn) {
  constexpr aspect first = aspect(40 + N / 10), second = aspect(62 + N % 10);
  if constexpr (N % 2) offbin::if_device_has<aspect::gpu, first, second>(fn);
  else decltype(offbin::if_device_has<aspect::gpu, first, second>(fn)){}.otherwise(fn);
}
template <class Fn, class Other> void choose(Fn fn, Other other) {
  offbin::if_device_has<aspect::cpu>(fn).otherwise(other);
}
#endif

template <int... N> void clauses(float &x, std::integer_sequence<int, N...>) {
  (clause<N>([&] { x = x * 0.5f + N; }), ...);
}

int main(int, char **argv) {
  const int launches = std::atoi(argv[1]), items = std::atoi(argv[2]), steps = std::atoi(argv[3]);
  sycl::queue q(sycl::property::queue::in_order{});
  float *data = sycl::malloc_shared<float>(items, q);
  q.fill(data, 1.0f, items);
  for (int launch = 0; launch < launches; ++launch)
    q.parallel_for(items, [=](sycl::id<1> i) {
      float x = data[i];
      clauses(x, std::make_integer_sequence<int, CLAUSES>{});
      for (int step = 0; step < steps; ++step)
        choose([&] { x = sycl::sqrt(x * x + 1.0f); }, [&] { x += 1.0f; });
      data[i] = x;
    });
  q.wait();
}
"""

KERNELS = """
#include <sycl/sycl.hpp>
#include <offbin/if_device_has.hpp>

template <int N> void launch(sycl::queue &q, float *x) {
  q.single_task([=] {
    *x += N == 50 ? EDIT : N;
    auto precise = [&] { *x = double(*x) / (N == 50 ? EDIT : N + 3); };
#ifdef FIXED
    precise();
#else
    offbin::if_device_has<sycl::aspect::fp64>(precise).otherwise([&] { *x /= N + 3; });
#endif
  });
}

int main() {
  sycl::queue q;
  float *x = sycl::malloc_shared<float>(1, q);
  [&]<int... N>(std::integer_sequence<int, N...>) {
    (launch<N>(q, x), ...);
  }(std::make_integer_sequence<int, 100>{});
  q.wait();
}
"""


def run(scratch):
    dpcpp = Dpcpp()
    dpcpp.env["OFFBIN_CACHE"] = str(scratch / "cache")
    (scratch / "app.cpp").write_text(PROGRAM)

    def build(pairs):
        clauses = pairs - 2  # `choose` makes two
        for name, flags in (("fixed", ["-DFIXED"]), ("add-ons", [])):
            dpcpp.cc("-O2", f"-DCLAUSES={clauses}", *flags, "-c", "app.cpp", cwd=scratch)
            dpcpp.cc("app.o", "-o", name, cwd=scratch)
            (scratch / "app.o").rename(scratch / f"{name}.o")
        assert len(offbin.open(scratch / "add-ons").images) == 1 + 2 * pairs

    def link_both(job, cached, *flags, linked="add-ons.o"):
        """Time the link, from a cache that has seen the link of the object `cached`, if any."""
        link, cache, start = (
            ["icpx", "-fsycl", *flags, "-o", "linked"],
            scratch / "cache",
            scratch / "start",
        )
        for folder in (cache, start):
            shutil.rmtree(folder, ignore_errors=True)
        cache.mkdir()
        if cached:
            dpcpp.cc(*flags, cached, "-o", "linked", cwd=scratch)
        cache.rename(start)

        def restore():
            shutil.rmtree(cache, ignore_errors=True)
            shutil.copytree(start, cache)

        contenders = {
            "icpx, conditions fixed": [[*link, "fixed.o"]],
            "offbin cc": [[OFFBIN, "cc", *link, linked]],
        }
        compare(job, contenders, scratch, runs=3, env=dpcpp.env, before=restore)

    def run_both(job, *arguments, env=dpcpp.env):
        contenders = {
            "conditions fixed": [["./fixed", *arguments]],
            "offbin cc": [["./add-ons", *arguments]],
        }
        compare(job, contenders, scratch, runs=15, env=env)

    cached = {**dpcpp.env, "SYCL_CACHE_PERSISTENT": "1", "SYCL_CACHE_DIR": str(scratch / "jit")}
    build(2)
    run_both("run, a clause in the inner loop", 10, 1 << 18, 500)
    run_both("run, 20,000 small launches", 20_000, 16, 1)
    run_both("start and one launch, 2 pairs", 1, 16, 1)
    link_both("first link, 2 pairs: compiles the selector", None)
    shutil.copy(scratch / "add-ons.o", scratch / "small.o")  # its link caches the selector
    for pairs in (25, 200):
        build(pairs)
        link_both(f"link {pairs} pairs, cold", "small.o")
        link_both("the same again", "add-ons.o")
        run_both(f"start and one launch, {pairs} pairs", 1, 16, 1)
        run_both("the same from the persistent cache", 1, 16, 1, env=cached)

    (scratch / "kernels.cpp").write_text(KERNELS)
    variants = {"fixed": ["-DEDIT=1", "-DFIXED"], "add-ons": ["-DEDIT=1"], "edited": ["-DEDIT=7"]}
    for name, flags in variants.items():
        dpcpp.cc("-std=c++20", "-O2", *flags, "-c", "kernels.cpp", "-o", f"{name}.o", cwd=scratch)
    split = "-fsycl-device-code-split=per_kernel"
    link_both("link 100 kernels of 2 pairs each, cold", "small.o", split)
    link_both("the same, one kernel changed", "add-ons.o", split, linked="edited.o")
