"""`dump` says so if a kernel calls through a pointer, in the code of each real compiler."""

import subprocess

import pytest

import offbin
from support.toolchains import find

SOURCE = """
#ifdef __HIP__
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#endif
__device__ __attribute__((noinline)) float twice(float x) { return x * 2; }
extern "C" __global__ void choose(float (**f)(float)) { *f = twice; }
extern "C" __global__ void indirect(float *p, float (**f)(float)) { *p = (*f)(*p); }
extern "C" __global__ void direct(float *p) { *p = twice(*p); }
"""
HIP = "clang-22 -x hip --offload-arch=gfx906 -nogpulib -nogpuinc -O2 --offload-device-only"
BUILDS = {
    "ptx": "nvcc -arch=sm_90 -ptx",
    "cubin": "nvcc -arch=sm_90 -cubin",
    "relocatable cubin": "nvcc -arch=sm_90 -cubin -rdc=true",
    "code object": f"{HIP} --no-gpu-bundle-output -c",
    "assembly": f"{HIP} --no-gpu-bundle-output -S",
    "ir": f"{HIP} --no-gpu-bundle-output -S -emit-llvm",
}


@pytest.mark.parametrize("build", BUILDS)
def test_only_a_call_through_a_pointer_gets_the_comment(build, tmp_path):
    compiler, *flags = BUILDS[build].split()
    (tmp_path / "k.cu").write_text(SOURCE)
    subprocess.run([find(compiler), *flags, "k.cu", "-o", "code"], cwd=tmp_path, check=True)
    (image,) = offbin.open(tmp_path / "code").images
    assert "may call through a pointer" in offbin.dump(image, "indirect").splitlines()[0]
    assert "may call through a pointer" not in offbin.dump(image, "direct")
