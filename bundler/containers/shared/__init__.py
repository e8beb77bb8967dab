"""What several formats use.

conversion    for writers: what to fill in and refuse when an image changes its format
json_values   for details: checking the values of a file table's `Fields`
packing       for editors: laying containers out in their section again
program       for readers: a host file's data as its loader would leave it
recoding      for editors: giving a CUDA or HIP image other bytes
records       the pointers by which a host file hands containers to their runtime
runtimes      which compression a CUDA or HIP runtime reads
wrapping      the details of images that load only from within a wrapping
"""
