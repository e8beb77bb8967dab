"""LLVM bitcode and IR text, read without loading LLVM.

bitstream       the blocks and records that bitcode is made of
module          the global values, names and constants of bitcode, of old and new LLVM
annotations     the kernels that NVIDIA's metadata names
bitcode         a module's triple, processor, kernels and embedded data
ir_text         the triple, processor and kernels of printed IR, and its escapes
local_memory    the size of the variables in local memory
definitions     the symbols that a module or an ELF file defines, for an archive's index
debug_records   making LLVM 22's debug records readable by LLVM 21
"""
