"""The commands. Each declares its options, calls the library, and renders the answer.

main, about   the entry point, which lists the commands; what runs when none is named
help          the layout of `--help`
commands/     one module a command
dropin/       the stand-ins for the native tools
options/      the options that commands share
render/       printing
process       how a program starts and ends
"""
