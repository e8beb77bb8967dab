"""Making images of device IR, and binding it late.

split             the public operation, step by step
inputs            reading and linking the IR, with its device libraries
plan              deciding the parts of a module
features          what attributes and metadata say of a function or variable
graph             what each function or variable needs beside it
groups            the entry points, and which of them share an image
sizes             kernels whose required sizes one image cannot record
runnable          leaving out the entry points that one device cannot run
checks            what must be refused
warning           the warning for what is only doubtful
parts             cutting a group out of the module
sites             finding conditional calls
add_ons           deferring conditional calls to load time
ahead             settling conditional calls for one device
plain             the add-on images in which sycl-post-link has nothing to lower
constants         specialization constants
image_properties  the property sets of a part
emit              a part as bitcode, text or SPIR-V
bind              late binding: constants, dynamic functions and kernel arguments
defaults          whether a placeholder's default body can be replaced
device_globals    the memory of a loaded kernel's device_globals
device_libraries  the libraries that the SYCL runtime must link for a part
kernel_usage      what an image of IR states of its kernels
module/           the only code that uses llvmlite or reads IR text
listing           one kernel and what it needs, as text
uses              where an image uses aspects
"""
