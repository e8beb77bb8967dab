"""Clang's offload bundles entry by entry, with the host's, as a compiler driver needs them.

bundles    the bundles in some bytes, plain or compressed
content    the entries of one compressed stream, at a linear cost in any order
objects    entries as sections of an ELF or COFF object
targets    what clang-offload-bundler accepts as a target, and how it stores it
jobs       bundling, listing and unbundling a file
archives   unbundling the members of an archive
"""
