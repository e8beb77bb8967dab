"""Fat binaries, files, containers and images. All are immutable.

file, image, payload          what `open` gives, from the tree of files down to an image's bytes
details                       what a container states about an image
identify, abi                 what the code shows of its target; the SYCL ABIs
builds                        the processors that an image has code for
kernels, survey               images kernel by kernel; reading from every image, on all cores
resources, signatures         what kernels take of a GPU; the types in a mangled name
filters, kernel_names         choosing images; the meaning of `--kernel`
release_marks                 what changes in a file's path with each release
names, demangler, expansion   source names; the demangler, and the bound that keeps it safe
describe                      property sets as plain data
compress                      compressed payloads
changes                       what an edit is to make of each image
notes                         what an edit tells its user, with the cause
constants, values             specialization constants by name; Python values as bytes
holders                       finding a few kernels without demangling every name
salvage                       going on with a job when some members are damaged
"""
