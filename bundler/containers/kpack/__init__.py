"""ROCm's kpack archives, which hold the HIP code of libraries in a file for each GPU.

read      an archive into containers; a library's reference into a mark for missing code
search    the archives that a reference leads to, on disk or among the members of a package
join      putting the code that is found in the place of each mark, and back for an edit
edit      an archive with fewer entries, or in the other scheme of compression
details   `KpackEntry`: an image's key, and where its library looks for archives
"""
