"""The code inside an image: telling its kinds apart, and reading each.

kinds            what kind some bytes are, and the table of readers for each kind
extents          where code ends when other data follows it
kernel_code      the bytes of each kernel's own function
undefined        the symbols that code uses, and that neither it nor a driver defines
behaviour        digests that tell whether two SPIR-V kernels do the same
interface        the arguments and variables that CUDA and HIP host code relies on
usage            the types of a kernel's resources, parameters and source location
resources        reading those from any kind of code
dwarf            source lines and parameter names in machine code
declared         the parameters and device variables that code records of its source
linkage          what relocatable PTX and cubins give to a device link, and take from it
dlpack           the records in which array libraries describe a kernel's buffers
build_marks      the numbers in names that change with each build
scalars          the types of kernel parameters and constants
evidence         what a kernel's uses of a pointer show of its buffer

spirv            SPIR-V's instructions and kernel names
spirv_module     SPIR-V decoded far enough to launch kernels and to set constants
spirv_accesses   following a SPIR-V kernel's pointers, to gather `evidence`
spirv_kernels    the resources and declarations of its kernels
ptx, cubin       NVIDIA's text and machine code
ptx_kernels, cubin_info   the resources and parameters of their kernels
nvvm             the header of LTO IR and OptiX IR
fatbin           a CUDA fatbin that is itself one image
amdgpu           AMD's code objects and assembly
amdgpu_metadata  the note that describes their kernels
intel_gpu        Intel's ahead-of-time GPU images
ze_info          the section that describes their kernels
cpu_image        images for a CPU, of OpenMP and of OpenCL
cubin_calls      which of a cubin's functions call which
cubin_outline    a cubin's symbols, from its first bytes
ptx_statements   the part of PTX that one kernel needs
intel_isa        the instructions of one kernel for an Intel GPU
listings         cutting assembly text down to one kernel
uses             where functions use an aspect, in terms common to SPIR-V and IR
spirv_functions  a module's functions, each decoded on demand
spirv_uses       their calls, and their uses of aspects
spirv_places     their lines in the source
"""
