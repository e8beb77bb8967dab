"""64-bit little-endian ELF, as the System V gABI and the x86-64 and AArch64 psABIs define it.

structs    the layouts and constants
file       headers, sections and segments
memory     addresses and relocated pointers
dynamic    needed libraries
machines   what differs between hosts
writer     relocatable objects
"""
