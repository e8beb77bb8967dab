"""What loads for a kernel on a device. `check`, `prune`, `report` and the loaders all ask here.

resolve               the two public questions, and the choice of a SYCL kernel's main image
resolution, problem   the answer; why a kernel does not run
index, tables         where each kernel, export and add-on pair is; a look-up in many files
fit, linking, stock   SYCL: one image; all that it is linked with; what DPC++'s own runtime does
load_order            SYCL: the order in which libraries register their images
linked                SYCL: the verdict on such a link
shortcuts             SYCL: the verdicts on many images, without the whole link of each
local_memory          SYCL: what a kernel declares, against what the device has
virtual_sets, clashes SYCL: how sets of virtual functions are found; names in two libraries
symbols               what the code leaves undefined, or defines twice
native                CUDA, HIP and OpenMP
relinking             the link that a CUDA driver makes of relocatable code
definitions           the same, for a file with variables or functions but no kernels
needs                 the oldest driver or runtime that loads an image
host_loaded           the images that a file's own code loads
loaded                every image that a program may ask for on a device
per_gpu               files that hold one GPU's build each
spare_files           those of them that no named device loads
sources, specialized  a source's targets and kernels; what shows that it is meant for other GPUs
intent, evidence      those verdicts for whole libraries; the images that `prune` keeps for them
coverage              what must have code for a device, and the images that show a lack
"""
