"""AdaptiveCpp's heterogeneous container format, HCF.

read, write, edit   an HCF into images; images into an HCF; changing a file of its own
details             `HcfBlob`: the tree that describes the image, and its place there
"""
