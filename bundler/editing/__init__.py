"""Changing the device code of a file, linked or not.

prune, compress                    the operations, which decide on `Changes`
apply      carries them out, in the steps `tree`, `plan`, `readback` and `publish`
wheels     a wheel's new members, and its RECORD
streams    pieces, read in step
object_bundle, offload_binary, openmp, hcf     the planners of those formats
changes    what is to become of each image, and what a planner is
cuda       the planner of CUDA fatbins
bundle     the planner of Clang's offload bundles
packing    their containers into a section, around those that cannot move
recoding   their checks of a replacement, and compression on several cores
runtimes   which compression a file's CUDA or HIP runtime reads
sycl       the planner of SYCL descriptors, with `sycl_forms` (compression and sharing), `sycl_pool`
           (a section's content), `sycl_properties` (their tables) and `sycl_records` (overwriting)
edit       the operation on chosen images, with `edit_values` (properties, constants), `edit_checks`
"""
