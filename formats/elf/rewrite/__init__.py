"""Changing the size of a section in a finished ELF file, where no code or other data may move.

A planner learns from `references` who uses a section, fills in an `Edit`, and calls
`steps.rewrite`. What depends on the host machine comes from `elf.machines`.

edits              what a planner asks for
references         who uses a section
mentions           the addresses that linked code names
distances          tables of distances, which need no relocation
steps              the checks, and the steps of a rewrite in order
relocations        finding relocations and symbols
relr               the packed form of relative relocations
placement          new addresses and loadable segments
program_headers    room for more program headers
moves              where old offsets went, and the symbols that follow them
slots              giving pointers new targets
relocation_edits   changing the RELA and RELR tables
patches            small changes laid over the mapped file
layout             new file offsets
"""
