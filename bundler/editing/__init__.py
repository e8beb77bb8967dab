"""Changing the device code of a finished file, linked or not.

The operations decide what becomes of each image:

prune, compress   keep it for some devices only; store it in a form that the runtime reads
whole_files       the files that `prune` can delete: `companions` has those without readable code,
                  and `kpack_archives` those that hold their neighbours' code
lacking           what `prune` says of kernels without code
each              prunes for each device; `labels` gives a wheel its new version
several           runs an operation on several inputs, with the results in one folder
intel_members     what `prune` keeps inside Intel's multi-device images
higher_level      what `compress` would gain at a higher level
edit              change chosen images: `replacement` (code), `edit_values` (properties and
                  constants), `edit_checks` (what must not be removed)

`apply` carries that out, in these steps:

fixed             the images that never change
deleting          the whole files that go
emptying          the libraries that would lose all their code
custody           finds the containers that must not change; `provenance`, those registered by hand
libraries         does those of a folder or a wheel on all cores, with their `plan`
plan              has each format's editor make the new bytes; `wheels` does a wheel's members
deflating         packs those members on all cores, and what several wheels share only once
read_only         the packages and damaged archives that stay whole; `unpack_commands` opens them
later_gpus        the note that PTX went
record            the hashes and sizes that a wheel or an installed distribution lists
installed         finds the RECORDs of an installed environment, and their new rows
readback          reads the result back, before it takes its name
outcome           what the caller is told
"""
