"""Answers to questions about fat binaries, as values.

check, verify       whether every kernel has code for some devices; whether a file is sound
check_*             its findings; its verdict on one library; what it asks `resolve`
gate                `check` under a project's `rules`, and against its `baseline`
verify_links        what `verify` finds by `resolve`'s rules
targets             each library's code for each GPU; `columns` chooses the GPUs
size, diff          where the bytes go; what changed
size_files          each file's and package's size
diff_*              its two sides; what their containers list; kernels of one name in several
                    sources; its summary; regressions of resources; one kernel's changed code
releases            which library of one release is which of the next
contents            what `size` and `diff` need of each image's code
dump, dump_*        one kernel's code as text; each kind of code through its disassembler;
                    the note on calls through pointers
explain, explain_*  why a kernel needs an aspect; the search through its calls
resources           kernels build by build; `resource_query` chooses among them
report, page_data   the HTML page and its data; `page/` has its markup and scripts
page_kernels, page_verdicts   the rows of its table; what `check` says of each
"""
