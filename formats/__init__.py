"""Each format in its own words: Construct schemas, parsers and builders. No paths, no printing.

A package imports only those listed above it. Each has a map of its own.

base      what every codec stands on: errors, the checked slice, layouts, pieces of output
elf       ELF files: reading, writing and rewriting them, and the host machines
hosts     the other files that hold containers: COFF, `ar` and zip
llvm      LLVM bitcode and IR text, read without LLVM
offload   the containers of CUDA, HIP, OpenMP and AdaptiveCpp
sycl      DPC++'s descriptors, property sets, conditions, file tables and SYCLBIN
code      what is inside an image: its kind, its processors and its kernels
"""
