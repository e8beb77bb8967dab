"""Launches on pyopencl arrays, against pyopencl's own call of the same kernel."""

import random
import statistics
import subprocess
import sys
import time

from harness import Dpcpp

_KERNEL = b"""
target triple = "spir64-unknown-unknown"
@__spirv_BuiltInGlobalInvocationId = external addrspace(1) constant <3 x i64>
define spir_kernel void @k(ptr addrspace(1) align 4 %out, ptr addrspace(1) align 4 %in, float %a) {
  %ids = load <3 x i64>, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId
  %i = extractelement <3 x i64> %ids, i32 0
  %from = getelementptr float, ptr addrspace(1) %in, i64 %i
  %to = getelementptr float, ptr addrspace(1) %out, i64 %i
  %x = load float, ptr addrspace(1) %from
  %y = fmul float %x, %a
  store float %y, ptr addrspace(1) %to
  ret void
}
"""


def _compare(program, queue, items, launches, rounds):
    """Each time is that of one launch in a batch, with its share of the wait for the batch."""
    import numpy as np
    from pyopencl import array

    source = array.to_device(queue, np.ones(items, np.float32))
    out, factor = array.empty_like(source), np.float32(2)
    program.launch(items, out, source, factor)
    function = program.function
    contenders = {
        "pyopencl": lambda: function(queue, (items,), None, out.data, source.data, factor),
        "offbin": lambda: program.launch(items, out, source, factor),
    }
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name in random.sample(list(contenders), len(contenders)):
            started = time.perf_counter()
            for _ in range(launches):
                contenders[name]()
            queue.finish()
            times[name].append((time.perf_counter() - started) / launches)
    assert (out.get() == 2).all()
    job, baseline = f"an OpenCL launch on {items:,} floats", statistics.median(times["pyopencl"])
    for name, taken in times.items():
        seconds = statistics.median(taken)
        print(f"| {job} | {name} | {seconds:.7f} | {baseline / seconds:.2f}x | |", flush=True)
        job = ""


def _main():
    import pyopencl as cl

    import offbin

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    choice = offbin.resolve(offbin.FatBinary.of(offbin.split(_KERNEL)), "opencl:0")
    program, queue = offbin.load(choice), cl.CommandQueue(context)
    _compare(program, queue, 256, launches=200, rounds=200)
    _compare(program, queue, 1 << 24, launches=2, rounds=100)


def run(scratch):
    """The driver is found through the environment, so the launches get a process of their own."""
    env = {**Dpcpp().env, "OFFBIN_CACHE": str(scratch / "cache")}
    subprocess.run([sys.executable, __file__], env=env, check=True)


if __name__ == "__main__":
    _main()
