"""Changing the device code of a file, linked or not.

The operations decide on `Changes`:

changes                    what is to become of each image, and what a planner is
prune, compress            for some devices only; in a form that the runtime reads
edit                       chosen images, with `edit_values` (properties, constants), `edit_checks`

`apply` carries them out, in these steps:

plan                       their new bytes; `wheels` does a wheel's members and RECORD
readback                   checking the result, with `streams` to read pieces in step
publish                    giving it its name

The planners:

cuda, bundle               fatbins and Clang's bundles. They share `packing` (containers into a
                           section), `recoding` (new bytes) and `runtimes` (which compression)
sycl                       descriptors, with `sycl_forms` (compression and sharing), `sycl_pool`
                           (a section's content), `sycl_properties` and `sycl_records` (tables)
object_bundle, offload_binary, openmp, hcf
"""
