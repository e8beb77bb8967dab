"""Each format in its own words: Construct schemas, parsers and builders. No paths, no printing.

What every codec stands on:

errors, limits          the exceptions, and how much work a file may ask for
region, layout, memory  the checked slice; records from one schema; addresses and pointers
pieces, text, scalars   what writers return; lines as people save them; the types of arguments

Host files:

elf/                    objects and linked files
coff, coff_sections     COFF and PE; adding and removing sections
archive, archive_edit   `ar`; giving members other contents
zip                     writing wheels
definitions             the symbols for a linker's index

Containers:

sycl/                   DPC++ descriptors, property sets, conditions, file tables and SYCLBIN
bundle, bundle_id       Clang's offload bundles, and their ids
compressed, zstd        compressed bundles; single frames
offload_binary          LLVM's new driver, with `dense_map` for the order of its keys
cuda_fatbin, hcf        NVIDIA's and AdaptiveCpp's
openmp, intel_openmp    OpenMP descriptors; the ELF file around Intel's images
registration            objects that hand a container to the HIP, CUDA or OpenMP runtime

What is inside an image:

code, kernel_code       telling the kinds below apart; each kernel's own bytes
build_marks             the numbers in names that change with each build
spirv, spirv_module     names only; decoded far enough to launch
evidence                what a kernel's buffers hold; `spirv_accesses` gathers it from SPIR-V
bitstream, bitcode      LLVM bitcode, with `bitcode_attributes` and `debug_records`
ir_text, ptx            code as text
cubin, amdgpu, intel_gpu, cpu_image    native code
"""
