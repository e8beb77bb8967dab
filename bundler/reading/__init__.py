"""Opening a path, into a tree of files with their containers.

scan        `open`: telling a file's format, and descending into collections
members     the members of archives, and what all collections have in common
folders     the files of a folder
zips        the members of wheels and other zip files
packages    reading a tar file, .conda, .deb, .rpm or image layer in one pass
installing  the files that such a package installs, and those of saved container images
tree        entries installed over one another: links, replaced files and whiteouts
unpacking   keeping the members that can hold device code, within the limits
meter       the progress of unpacking
hosts       the sections of objects, executables and libraries, and the containers in them
other_hosts Windows' host files, and those of the formats that are not read
strays      device code in a host file that no reader reached
registered the kernels that the host code registers
unlinked    kernels and images that no device link reached
"""
