"""Devices, the targets that code is built for, and which of those run on which.

target               the types: `Kind`, `Target`, and `Vendor`, the rules that each vendor gives
nvidia, amd, intel   one vendor each
vendors              their table, and the parsing of names by it
device               a device as plain data; `profiles/` has the known ones
spelling             the other names that people type for a device
releases             the versions of the runtimes
"""
