"""The offload binaries of LLVM's new driver.

read, write, edit   binaries into images; images into a row of binaries; changing a finished file
details             `OffloadEntry`: the image kind, flags and strings
"""
