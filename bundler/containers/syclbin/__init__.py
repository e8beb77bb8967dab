"""SYCLBIN files. Each lies inside an offload binary, whose reader and editor call these modules.

read, write   a SYCLBIN into images, and back
details       `SyclbinImage`: the bundle's state, and the image's module
"""
