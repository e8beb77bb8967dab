"""The load-time half: binding a kernel, building it for a live device, and launching it.

bindings     what a user binds late, checked and brought into one form
pipeline     binding in LLVM IR
ready        binding in code that is past LLVM IR
link         the bound code as an image
load         programs, and their cache in memory
stored       built kernels in the disk cache
arguments    the arguments of a launch, checked against the kernel
captures     a kernel's parameters as the source has them
accessors    an array as the four arguments of an accessor
source_call  arguments by name or with accessors, as the list that the code takes
variables    device_globals, read and written from Python
spirv_kernel the parameters and variables of SPIR-V that goes to the driver as it is
plans        the steps of a launch, worked out once for the types of its arguments
pending      the memory of launches that have not ended
parameters   the arguments in C's form
dlpack       arrays that other libraries export through DLPack
buffers      the checks of extent, of element types and of read-only buffers
ranges       the range and work-group size of a launch
supervised   a launch in its own process, which reports overruns and crashes
trial        building what `resolve` chose without a launch, for `resolve --build`
fresh        a new process for those two, where this one has loaded a driver
fences       buffers placed against unmapped memory, for `supervised`
backends     the protocol of the back ends, their table, and the live devices
loaded       the protocol of a kernel that a back end has loaded
host         the back end that runs on this CPU through llvmlite's JIT
opencl       the back end for OpenCL devices
cuda         the back end for NVIDIA GPUs
ptx          IR into PTX, for `cuda`

Each back end launches in its `_launch` module, and has its other parts under the same prefix.
"""
