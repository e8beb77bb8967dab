"""64-bit little-endian ELF, as the System V gABI and the x86-64 and AArch64 psABIs define it.

structs    the layouts and constants
file       headers, sections and segments
symbols    a device image's symbols and single sections, decoded on demand
memory     addresses and relocated pointers
dynamic    needed libraries
machines   what differs between hosts
writer     relocatable objects
sections   adding sections to an existing file, and removing them

Changing the size of a section in a finished x86-64 file, where no code or data may move:

edits            what is asked for
mentions         the addresses that linked code names
distances        tables of distances, which need no relocation
references       who uses a section
rewrite          the checks, and the steps in order
relocations      finding relocations and symbols
placement        new addresses and loadable segments
program_headers  room for more of these
moves            where old offsets went; symbols
slots            pointers
relocation_edits the RELA and RELR tables
patches          small changes over the mapped file
layout           new file offsets
"""
