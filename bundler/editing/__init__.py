"""Changing the device code of a file, linked or not.

changes    what is to become of each image, and what a planner is
cuda       the planner of CUDA fatbins
bundle     the planner of Clang's offload bundles
packing    their containers into a section, around those that cannot move
recoding   their checks of a replacement, and compression on several cores
runtimes   which compression a file's CUDA or HIP runtime reads
"""
