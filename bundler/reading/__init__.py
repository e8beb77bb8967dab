"""Opening a path, into a tree of files with their containers.

scan       `open`: telling a file's format, and descending into collections
members    the members of archives, wheels and folders
hosts      the sections of objects, executables and libraries, and the containers in them
strays     device code in a host file that no reader reached
unlinked   kernels and images that no device link reached
"""
