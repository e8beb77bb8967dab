"""The descriptors through which an OpenMP program hands its images to the runtime.

read   the images that only a descriptor leads to, as LLVM 14 and older link them
edit   repointing the descriptors when offload binaries move
"""
