"""Fuses the operators named on the command line into one kernel, and runs it on a library's arrays.

python fuse.py cupy twice add_one relu cube negate
"""

import argparse
from pathlib import Path

import numpy

import offbin

SOURCE = Path(__file__).with_name("operators.cpp")


def operators(bitcode=None):
    """Return the images of operators.cpp. Without its bitcode, this needs icpx on PATH."""
    if bitcode:
        return offbin.FatBinary.of(offbin.split(bitcode, imports=True))
    return offbin.compile(SOURCE.read_text(), options=["-fp-model=precise"], name=SOURCE.name)


def fuse(images, device, chain):
    """Return a program whose `launch(n, x, y)` sets y to x after each operator of the chain."""
    choice = offbin.resolve(images, device, "__sycl_kernel_fused")
    return offbin.load(choice, functions={"chain": list(chain)})


def on_numpy(images, chain, values):
    y = numpy.empty_like(values)
    fuse(images, "host", chain).launch(len(values), values, y)
    return y


def on_pyopencl(images, chain, values):
    import pyopencl.array

    device = next(one for platform in pyopencl.get_platforms() for one in platform.get_devices())
    context = pyopencl.Context([device])
    x = pyopencl.array.to_device(pyopencl.CommandQueue(context), values)
    y = pyopencl.array.empty_like(x)
    fuse(images, "opencl:0", chain).launch(len(x), x, y)
    return y.get()


def on_torch(images, chain, values):
    import torch

    x = torch.from_numpy(values).cuda()
    y = torch.empty_like(x)
    fuse(images, "cuda:0", chain).launch(len(x), x, y)
    return y.cpu().numpy()


def on_cupy(images, chain, values):
    import cupy

    x = cupy.asarray(values)
    y = cupy.empty_like(x)
    fuse(images, "cuda:0", chain).launch(len(x), x, y)
    return y.get()


LIBRARIES = {"numpy": on_numpy, "pyopencl": on_pyopencl, "torch": on_torch, "cupy": on_cupy}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("chain", nargs="*", metavar="operator", help="a function of operators.cpp")
    parser.add_argument("--bitcode", help="operators.cpp as bitcode, where there is no icpx")
    given = parser.parse_args()
    values = numpy.array([-1.5, 0.0, 1.0, 1.2], numpy.float32)
    try:
        print(*LIBRARIES[given.library](operators(given.bitcode), given.chain, values))
    except offbin.OffbinError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
