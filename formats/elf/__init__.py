"""64-bit little-endian ELF, as the System V gABI defines it.

structs       the layouts and constants
file          the header, the segments, and the one reader of the section table
symbols       a device image's symbols, decoded on demand
references    what its functions and variables refer to
debug_sections  its debug sections, relocated
notes         reading and building notes
memory        addresses and relocated pointers
dynamic       the libraries that a file needs
unwind        where its functions end, and where exceptions enter them
cross_check   a second reading by pyelftools, for `verify`
writer        relocatable objects
sections      adding sections that are not loaded to an existing file, and removing them
machines/     all that differs between host machines
rewrite/      changing the size of a loaded section in a finished file
"""
