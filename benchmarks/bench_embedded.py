"""Searching data sections: where they hold all the code, some of it, or none."""

import sys

from harness import OFFBIN, compare, wheel

# The same listing with the search left out, which is what it is measured against.
WITHOUT_SEARCH = """
from offbin.bundler.containers.embedded import search
from offbin.cli.main import main
search.read_host = lambda *_, **__: []
main()
"""
LIBRARIES = {
    "libtorch_cuda, no code in its data": ("torch==2.14.1", "libtorch_cuda.so"),
    "llvmlite, host code only": ("llvmlite==0.50.0", "libllvmlite.so"),
    "cuFFT, 18,236 images in its data": ("nvidia-cufft==12.5.0.65", "libcufft.so.*"),
    "cuBLASLt, 708 images in its data": ("nvidia-cublas==13.11.0.59", "libcublasLt.so.*"),
}


def run(scratch):
    for name, (requirement, pattern) in LIBRARIES.items():
        library = wheel(requirement, pattern)
        contenders = {
            "without the search": [[sys.executable, "-c", WITHOUT_SEARCH, "ls", library]],
            "offbin ls": [[OFFBIN, "ls", library]],
        }
        compare(f"list {name}", contenders, scratch)
