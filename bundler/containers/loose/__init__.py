"""Images that are in no container: files of their own, and the file tables that list them.

image      one image's file
edit       changing it, if it is one of Intel's multi-device archives
sidecars   the .prop and .sym files beside it
table      reading and writing a file table
fields     the table's `Fields` column
unlisted   kernels that a .sym file leaves out
"""
