"""The options that commands share.

common    files, filters, devices and `--json`
binding   the late binding of `link` and `run`
editing   the options of the commands that change a file
values    the numbers, buffers and ranges that options spell
"""
