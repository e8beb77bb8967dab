"""The descriptors through which an OpenMP program hands its images to the runtime.

read    the images that only a descriptor leads to, as Intel's compilers and LLVM 14 link them
intel   the images in Intel's container
edit    repointing the descriptors when offload binaries move
"""
