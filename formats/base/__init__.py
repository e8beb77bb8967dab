"""What every codec stands on. Nothing here knows a particular container or kind of code.

errors   the exceptions
limits   how much work a file may ask for
region   the checked slice of a file
layout   typed records and tables from one Construct schema
memory   a program's data by address, with its pointers relocated
pieces   what writers return
block    a section of output while it is built, with its pointers
text     the lines of a text file
yaml_text  the YAML of kernel metadata
lazy     attributes that are computed on first use
locator  the section in which some bytes of a host file lie
graph    walking a graph
zstd     Zstandard frames
lz4_block  LZ4 blocks
"""
