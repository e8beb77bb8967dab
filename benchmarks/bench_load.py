"""Loading on `host`: the caches against a build, and a dynamic function against inline code."""

import os
import random
import statistics
import subprocess
import sys
import time
import timeit
from functools import partial
from unittest.mock import patch

import numpy as np
from harness import FIXTURES

import offbin

# `choice` has imported the back end already, so the time is that of the load alone.
_FIRST_LOAD = """
import sys, time, timeit, offbin
choice, load = offbin.resolve(offbin.open(sys.argv[1]), "host", "Nested"), offbin.load
started = time.perf_counter()
load(choice)
print(time.perf_counter() - started, min(timeit.repeat(lambda: load(choice), number=200)) / 200)
"""
_KERNEL = """
target triple = "spir64-unknown-unknown"
@__spirv_BuiltInGlobalInvocationId = external addrspace(1) constant <3 x i64>
declare spir_func float @shade(float)
define spir_kernel void @k(ptr addrspace(1) align 4 %data) {{
  %i = load i64, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId
  %p = getelementptr float, ptr addrspace(1) %data, i64 %i
  %x = load float, ptr addrspace(1) %p
  {}
  store float %y, ptr addrspace(1) %p
  ret void
}}
"""
_BODY = "%h = fmul float %x, 0.5\n  %y = fadd float %h, 1.0"
_ITEMS = 1 << 20


def _rows(job, seconds):
    baseline = next(iter(seconds.values()))
    for name, taken in seconds.items():
        print(f"| {job} | {name} | {taken:.6f} | {baseline / taken:.2f}x | |", flush=True)
        job = ""


def _in_new_process(file, cache):
    env = {**os.environ, "OFFBIN_CACHE": str(cache)}
    printed = subprocess.check_output([sys.executable, "-c", _FIRST_LOAD, file], env=env)
    return list(map(float, printed.split()))


def _caches(scratch):
    file = scratch / "nested.o"
    offbin.wrap(offbin.split(FIXTURES / "conditional/nested.O2.bc"), file, sycl_abi=8)
    runs = []
    for number in range(7):
        first, repeated = _in_new_process(file, scratch / str(number))
        runs.append((first, _in_new_process(file, scratch / str(number))[0], repeated))
    names = ("first load", "from the disk cache", "again in one process")
    medians = map(statistics.median, zip(*runs, strict=True))
    _rows("load a kernel and its add-ons", dict(zip(names, medians, strict=True)))


def _program(line, **bindings):
    images = offbin.split(_KERNEL.format(line).encode(), imports=True)
    return offbin.load(offbin.resolve(offbin.FatBinary.of(images), "host"), **bindings)


def _keep_the_call(module):
    for function in module.functions:
        if not function.is_declaration and function.name != "k":
            function.add_function_attribute("noinline")


def _dynamic_function():
    call = "%y = call spir_func float @shade(float %x)"
    plug_in = f"define float @shade(float %x) {{\n  {_BODY}\n  ret float %y\n}}"
    functions = {"shade": offbin.Definition(plug_in.encode())}
    programs = {
        "written inline": _program(_BODY),
        "defined at load time": _program(call, functions=functions),
        "left as a call": _program(call, functions=functions, transform=_keep_the_call),
    }
    data = np.ones(_ITEMS, np.float32)
    times = {name: [] for name in programs}
    for _ in range(200):
        # Each leaves the processor in a state that affects the next, so the order varies.
        for name in random.sample(list(programs), len(programs)):
            launch = partial(programs[name].launch, _ITEMS, data)
            times[name].append(timeit.timeit(launch, timer=time.thread_time, number=10) / 10)
    _rows(f"a function on {_ITEMS:,} floats", {n: statistics.median(t) for n, t in times.items()})


def run(scratch):
    _caches(scratch)
    with patch.dict(os.environ, OFFBIN_CACHE=str(scratch / "cache")):
        _dynamic_function()
