"""The OpenMP and OpenACC code that GCC links into a program, for libgomp. It is only read.

read   the PTX modules and AMD code objects of linked files; a mark for objects
"""
