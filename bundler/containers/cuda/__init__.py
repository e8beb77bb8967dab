"""CUDA fatbins.

read, write, edit   fatbins into images; images into fatbins; changing a finished file
details             `FatbinEntry`: the code's version, and what is unusual about the entry
"""
