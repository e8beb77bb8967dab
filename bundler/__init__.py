"""Images, whatever holds them. Every job reads images, changes the list, and writes images.

model, payload, target, device   what everything else speaks
scan, members, hosts             opening a file, and descending into it
containers/                      one module a format
wrap, extract, compress          writing; `output` puts the pieces on disk
resolve                          what loads on a device, with `symbols`, `fit`, `linking`, `stock`
filters, kernels, describe       views for people
toolchain                        the one door to other programs
"""
