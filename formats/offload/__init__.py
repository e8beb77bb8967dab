"""The containers of CUDA, HIP, OpenMP and AdaptiveCpp, and the records that register them.

bundle               Clang's offload bundles, binary and text
bundle_id            the IDs of a bundle's entries, and which serves which request
compressed           compressed bundles
offload_binary       the container of LLVM's new driver
dense_map            the order in which LLVM stores that container's keys
cuda_fatbin          reading NVIDIA's fatbins
cuda_fatbin_writer   building them
hcf                  AdaptiveCpp's container
openmp               OpenMP descriptors
intel_openmp         the ELF file around Intel's OpenMP images
gcc                  the records of GCC's OpenMP and OpenACC code
kpack                ROCm's archives of code objects, and the references to them
entries              the records by which host code names kernels and variables
register_calls       the calls by which it registers them, found without symbols
runtimes             where the HIP, CUDA and OpenMP runtimes expect their containers
registration         objects that hand a container to one of those runtimes
"""
