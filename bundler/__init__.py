"""Images, whatever holds them. Every job reads images, changes the list, and writes images.

model, payload, target, device    what everything else speaks; `profiles/` has the known devices
code_fields                       what an image stops saying when its code is replaced

Reading:

scan, members, hosts              opening a file, and descending into it
containers/                       one module a format
strays, sidecars                  device code that no reader reached; .prop and .sym files
survey                            something from every image, on all cores
filters, kernels, describe        views for people
names, demangler                  source names; the latter keeps the demangler within limits

Writing:

wrap, inputs, abi                 images into a container: from which files, for which SYCL ABI
unlisted, sycl_compression        kernels that a .sym file hides; the SYCL images to leave plain
extract, compress                 images as files; zstd on all cores
editing/                          changing a finished file: prune, compress and edit

Choosing for a device:

resolve, resolution, loaded       what loads for a kernel; the answer; all that a device may need
symbols, unlinked                 where each kernel is; those that no device link reached
fit, linking, stock               SYCL: one image; add-ons and imports; what DPC++'s runtime does
native, processors                CUDA, HIP and OpenMP
reports/                          check, size, diff, verify and the HTML page

Building and running:

ir/, runtime/                     device IR into images; compile, link, load and launch
cc/, include/                     ordinary SYCL programs with add-on images, and their C++ headers

The jobs of the native tools, for the drop-ins:

bundling/, packager               clang-offload-bundler; llvm-offload-binary
wrap_ir, tform                    clang-offload-wrapper; file-table-tform

The system:

files, mapping                    inputs, and noticing that one has been overwritten
output, staging, signals          outputs: written, then named all or none, despite signals
spool, cache                      temporary bytes; built code
threads, isolate                  work on all cores: in threads, and in forked processes
toolchain                         the one door to compilers and their tools
"""
