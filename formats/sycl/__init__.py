"""Intel DPC++'s formats. The upstream files named are in github.com/intel/llvm.

structs        the binary layouts (sycl/source/detail/compiler.hpp)
descriptor     finding and reading descriptors
builder        building them; wrapper puts them in an ELF object
properties     raw property sets and their text form (llvm/lib/Support/PropertySetIO.cpp)
values         the encoding of each known property (sycl/doc/design/PropertySets.md)
sets, known    all the sets of an image, and typed views of them
conditions, logic   the conditions of add-on images (sycl/doc/design/DeviceIf.md)
aspects, architectures   the enumerations (aspects.def, device_architecture.def)
file_table     file tables and symbol lists (llvm/lib/Support/SimpleTable.cpp)
"""
