"""The container formats: one folder and one row of `FORMATS` each.

A folder's `read`, `write` and `edit` modules load separately, so a listing never pays for a
writer or an editor. Its `details` module has what only that format says about an image.

rows                    the table, `FORMATS`
format                  what a row holds, and the protocols of the three modules
sycl/, syclbin/         SYCL descriptors; SYCLBIN files
bundle/                 Clang's bundles
object_bundle/          fat objects from before the device link
offload_binary/         LLVM's new driver
openmp/                 the images that only an OpenMP descriptor leads to
gcc/                    GCC's OpenMP and OpenACC code
kpack/                  ROCm's archives, and the libraries that lead to them
cuda/, hcf/             fatbins; AdaptiveCpp
embedded/               code among a host file's ordinary data
loose/                  images that are files of their own, and file tables
shared/                 what several formats use
"""
