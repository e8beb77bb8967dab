"""Device IR into images.

module/           the one door to llvmlite and to IR text
split, plan       the steps, in order
inputs            reading and linking; device libraries
features, checks  what attributes and metadata say; what must be refused
groups, graph     which entry points share an image, and what each reaches
sizes             kernels whose required sizes one image cannot record
parts             cutting a group out of the module
sites             conditional calls; `add_ons` defers them to load time, `ahead` settles them now
constants         specialization constants
image_properties  the property sets of a part
emit              a part as bitcode, text or SPIR-V
bind              late binding: constants, dynamic functions and kernel arguments
"""
