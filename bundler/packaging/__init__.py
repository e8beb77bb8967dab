"""Images into new files: `wrap` and `extract`.

wrap           images into one container
inputs         what a user hands to `wrap`, as one list of images
outputs        the formats that `wrap` writes
registering    objects that register their images with the HIP, CUDA or OpenMP runtime
host_objects   what a program's host objects need of such an object
extract        images as files, with a table that `wrap` takes back
"""
