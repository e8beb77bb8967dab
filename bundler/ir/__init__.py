"""Device IR into images.

module/          the one door to llvmlite and to IR text
split, plan      the steps, in order
inputs           reading and linking; device libraries
groups, graph    which entry points share an image, and what each reaches
sites            conditional calls; `add_ons` defers them to load time, `ahead` settles them now
constants        specialization constants
image_properties the property sets of a part
bind             late binding: constants, dynamic functions and kernel arguments
emit             a part as bitcode, text or SPIR-V
"""
