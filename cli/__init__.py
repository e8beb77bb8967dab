"""The commands. Each module declares its options, calls the library, and renders the answer.

A command has the module of its name, and `main` lists them. The others are:

main, about, process                     the entry point; no command; how a program starts and ends
options, binding_options, edit_options   the options that commands share
values                                   the numbers, buffers and ranges that options spell
terminal, property_text, outcome         printing: in general; property sets; a changed file
dropin/                                  the stand-ins for the native tools
"""
