"""Intel DPC++'s formats. The upstream files named are in github.com/intel/llvm.

structs                  the binary layouts (sycl/source/detail/compiler.hpp)
descriptor, builder      finding and reading descriptors; building them
wrapper, wrapper_ir      descriptors in an ELF object; in a module of LLVM IR
properties               raw property sets and their text form (llvm/lib/Support/PropertySetIO.cpp)
set_names, values        the known sets, and each key's encoding (sycl/doc/design/PropertySets.md)
sets, known              all the sets of an image, and typed views of them
conditions, logic        the conditions of add-on images (sycl/doc/design/DeviceIf.md)
aspects, architectures   the enumerations (aspects.def, device_architecture.def)
file_table               file tables (llvm/lib/Support/SimpleTable.cpp)
symbol_list              the .sym files that file tables name
syclbin                  device code for loading at run time (sycl/doc/design/SYCLBINDesign.md)
"""
