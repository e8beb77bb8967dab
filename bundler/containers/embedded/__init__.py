"""Device code among a host file's ordinary data, which the host's own code hands to a driver.

It has no section or record of its own, so it is found by its magic number and believed by its
structure. It is only read: the host may have its address, length or checksum compiled in.

search      the ranges that no other reader took, and the magic numbers in them
read        from a magic number to a container, or to nothing
"""
