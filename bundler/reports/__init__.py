"""Answers to questions about fat binaries, as values.

check, verify       whether every kernel has code for some devices; whether a file is sound
size, diff          where the bytes go; what changed
contents            what those two need of each image's code
report, page_data   the HTML page and its data; `page/` has its markup and scripts
"""
