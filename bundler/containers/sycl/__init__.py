"""The SYCL descriptors of DPC++ and of upstream LLVM.

read, write, edit   descriptors into images; images into an object; changing a finished file
details             `SyclRecord`: the declared format and the manifest
abi_choice          which SYCL ABI to write
compression         which images the runtime can use in compressed form
forms               for `edit`: whether each payload is stored plain, compressed or shared
pool                for `edit`: the new content of a section of payloads
properties          for `edit`: rewriting the property tables
records             for `edit`: overwriting the records, word by word
"""
