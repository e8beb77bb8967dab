"""One module for each command, named after it, with a function `command` that typer calls.

Only the module of the command that runs is imported.
"""
