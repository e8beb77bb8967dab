"""Listing every kernel's resources, beside the vendors' tools, whose figures must be the same."""

import subprocess
import sys
from collections import Counter

from bench_bundle import rocsparse
from harness import OFFBIN, compare, find, wheel

import offbin
from support import resource_judges as judges

_CUDA_LIBRARIES = {
    "cuRAND": ("nvidia-curand==10.4.5.76", "libcurand.so.*"),
    "cuBLASLt": ("nvidia-cublas==13.11.0.59", "libcublasLt.so.*"),
    "libtorch_cuda": ("torch==2.14.1", "libtorch_cuda.so"),
}


def run(scratch):
    cuobjdump = wheel("nvidia-cuda-cuobjdump==13.5.76", "bin/cuobjdump")
    cuobjdump.chmod(0o755)
    for name, source in _CUDA_LIBRARIES.items():
        library = wheel(*source)
        images, theirs = offbin.open(library).images, judges.by_cuobjdump(cuobjdump, library)
        seen = [image for image in images if not image.loaded_by_host]  # cuobjdump finds no others
        _agree(name, ours := judges.ours(seen, judges.CUDA_FIELDS), theirs)
        contenders = {
            "cuobjdump -res-usage": [[cuobjdump, "-res-usage", library]],
            "offbin kernels --resources": [[OFFBIN, "kernels", "--resources", library]],
        }
        compare(f"resources of {ours.total():,} builds in {name}", contenders, scratch, runs=3)
    _rocsparse(scratch)
    _bitsandbytes(scratch)


def _agree(name, ours, theirs):
    if not ours or ours != theirs:
        only_ours, only_theirs = list(ours - theirs)[:3], list(theirs - ours)[:3]
        sys.exit(f"{name}: offbin alone has {only_ours}, and its judge {only_theirs}")


def _rocsparse(scratch):
    library = rocsparse()
    images, readelf = offbin.open(library).images, find("llvm-readelf-22")
    ours = judges.ours(images, judges.AMD_FIELDS)
    theirs = Counter()
    for image in images:
        (scratch / "image").write_bytes(image.payload.read())
        theirs.update(judges.by_readelf(readelf, [scratch / "image"]))
    _agree("rocSPARSE", ours, theirs)
    contenders = {"offbin kernels --resources": [[OFFBIN, "kernels", "--resources", library]]}
    compare(f"resources of {ours.total():,} builds in rocSPARSE", contenders, scratch, runs=3)


def _bitsandbytes(scratch):
    library = wheel("bitsandbytes==0.51.0", "libbitsandbytes_xpu2026.so")
    images = [one for one in offbin.open(library).images if one.code == "archive"]
    for image in images:
        (folder := scratch / f"archive{image.index}").mkdir()
        (folder / "all.ar").write_bytes(image.payload.read())
        subprocess.run([find("ar"), "x", "all.ar"], cwd=folder, check=True)
    ours = judges.ours(images, judges.INTEL_FIELDS)
    _agree("bitsandbytes", ours, judges.by_pyyaml(scratch.glob("archive*/64.*")))
    contenders = {"offbin kernels --resources": [[OFFBIN, "kernels", "--resources", library]]}
    compare(f"resources of {ours.total():,} builds in bitsandbytes for XPU", contenders, scratch)
