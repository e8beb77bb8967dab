"""One kernel of PyTorch's CUDA library as text, beside cuobjdump."""

import os

from harness import OFFBIN, compare, wheel

import offbin


def run(scratch):
    library = wheel("torch==2.14.1", "libtorch_cuda.so")
    cuobjdump = wheel("nvidia-cuda-cuobjdump==13.5.76", "bin/cuobjdump")
    nvdisasm = wheel("nvidia-cuda-nvdisasm==13.5.76", "bin/nvdisasm")
    for tool in (cuobjdump, nvdisasm):
        tool.chmod(0o755)
    env = {**os.environ, "PATH": f"{nvdisasm.parent}:{os.environ['PATH']}"}
    with offbin.open(library) as fat:
        (kernel,) = offbin.kernels(
            fat.images, "*nll_loss_forward_reduce_cuda_kernel_1d<float, long*"
        )
    dump = [OFFBIN, "dump", library, "--kernel", kernel.name]
    contenders = {
        "cuobjdump": [[cuobjdump, "-sass", "-arch", "sm_90", "-fun", kernel.name, library]],
        "offbin dump": [[*dump, "--target", "sm_90"]],
        "offbin dump, all six targets": [dump],
    }
    compare("dump one kernel of libtorch_cuda for sm_90", contenders, scratch, runs=3, env=env)
