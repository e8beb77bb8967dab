"""Resolving one kernel, after the first call, in a small and in a large file."""

import time
import timeit
from functools import partial

from bench_wrap import make_images

import offbin


def run(scratch):
    device = offbin.Device.named("intel_gpu_pvc")
    for count in (50, 5000):
        make_images(scratch / str(count), count, 4000)
        offbin.wrap(scratch / f"{count}/images.table", scratch / "w.o", sycl_abi=8)
        fat = offbin.open(scratch / "w.o")
        call = partial(offbin.resolve, fat, device, "_ZTSN5bench6KernelILi42ELi3EEE")
        started = time.perf_counter()
        call()
        first = time.perf_counter() - started
        later = min(timeit.repeat(call, number=1000, repeat=7)) / 1000
        print(f"| resolve in {count:,} images | first call | {first:.3f} | | |")
        print(f"| | each later call | {later:.6f} | | |")
