"""The options that commands share.

common    files, filters, devices and `--json`
binding   the late binding of `link` and `run`
editing   the options of the commands that change a file
gate      the rules of `check` and `report`
plain     passing plain words and numbers on, without typer's converters
values    the numbers, buffers and ranges that options spell
"""
