"""The load-time half: bind, build, launch.

bindings, constants   what a user binds late, and the values of specialization constants
values                Python values as bytes
pipeline, ready       binding in LLVM IR, and in code that is already built
link                  the bound code as an image
load, arguments       cached programs, and the checks of a launch
buffers               the checks of element types and of read-only buffers
supervised, fences    a launch that reports overruns and crashes
backends              the protocol; `host`, `opencl` and `cuda` (with `ptx`) follow it
compile               SYCL source into images, with `compile_command` and `compile_inputs`
"""
