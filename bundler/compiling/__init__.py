"""Making device code with the installed SYCL compiler.

compile           source text into images, through the disk cache
compile_command   one run of the compiler, and the split of its IR
compile_options   the compiler options that are refused
compile_job       what a build is asked to do, and its error
compile_sources   the files that the compiler is given
compile_inputs    the record of what a build read, which tells when it is outdated
folders           where build systems find the headers and the CMake package
cc/               ordinary compile and link commands, with add-on images
cmake/            the CMake package
include/          the C++ headers for conditional calls, and the source of the selector
"""
