"""One module a container format, turning a codec's values into `Image`s and back, and their table.

A module has those of these functions that its row calls for:

read_file(source) -> list[Container] | None     a file of its own; None if it is not one after all
read_host(host, source) -> list[Container]      inside an object, executable or library
write(images, settings) -> list[Piece]          under each name in WRITERS

sycl, sycl_object, syclbin   reading descriptors; writing them; SYCLBIN
bundle, object_bundle        Clang's bundles, and fat objects from before the device link
offload_binary, openmp       LLVM's new driver; the images of older OpenMP descriptors
cuda, cuda_writer, hcf       fatbins; AdaptiveCpp
table, loose                 file tables; an image that is a file of its own
registering, host_objects    objects for the HIP, CUDA and OpenMP runtimes; what their hosts need
foreign                      what to fill in and refuse when an image changes its format
"""

from collections.abc import Iterator
from typing import NamedTuple

from ...formats.base.limits import Allowance
from ...formats.base.region import Region
from ...formats.elf.machines import Machine
from ..model import Origin


class Source(NamedTuple):
    """Bytes to read containers from."""

    data: Region
    origin: Origin
    numbers: Iterator[int]  # for images, counted through the whole file
    paths: tuple[str, ...]  # the files on disk that hold the bytes, outermost first
    unzipped: Allowance | None = None  # shared by a zip file and those inside it


class Settings(NamedTuple):
    """What a writer is told. None keeps what each image has."""

    machine: Machine
    compress: bool | None = None
    level: int | None = None
    sycl_abi: int | None = None
    dpcpp: tuple[int, ...] = ()  # the oldest release of DPC++ that must load the result
    host_objects: tuple[str, ...] = ()  # those that a registering object will be linked with


class Reader(NamedTuple):
    """A module is imported only when one of these matches."""

    module: str
    start: bytes = b""  # a pattern for the first bytes of a file of its own
    sections: tuple[str, ...] = ()  # prefixes of section names
    symbols: tuple[bytes, ...] = ()  # parts of symbol names in an ELF file


# The prefixes of the sections that hold only device code, and so need no search for anything else.
DEVICE_SECTIONS = (
    "__CLANG_OFFLOAD_BUNDLE__",
    ".hip_fatbin",
    ".nv_fatbin",
    "__nv_relfatbin",
    ".llvm.offloading",
)

READERS = (
    Reader("object_bundle", sections=("__CLANG_OFFLOAD_BUNDLE__",)),
    Reader("sycl", sections=("",)),  # a stripped file shows no sign of its descriptors
    Reader(
        "bundle",
        start=rb"__CLANG_OFFLOAD_BUNDLE__|CCOB|\s*(//|#|;) __CLANG_OFFLOAD_BUNDLE____START__",
        sections=(".hip_fatbin", ".hipFatBinSegment", ".rocm_kpack_ref"),
    ),
    # Also SYCLBIN, which is inside one.
    Reader("offload_binary", start=rb"\x10\xff\x10\xad", sections=(".llvm.offloading",)),
    Reader("openmp", symbols=(b"__tgt_register_lib",)),
    Reader(
        "cuda",
        start=rb"\x50\xed\x55\xba",
        sections=(".nv_fatbin", "__nv_relfatbin", ".nvFatBinSegment"),
        symbols=(b"cuModuleLoad", b"cuLibraryLoad", b"libcuda.so"),
    ),
    Reader("hcf", start=rb"\s*(object-id=|generator=|\{\.)", symbols=(b"__acpp_", b"__hipsycl_")),
)

# The formats of `wrap`: the module, and its function.
WRITERS = {
    "sycl": ("containers.sycl.write", "write"),
    "bundle": ("containers.bundle.read", "write"),
    "offload-binary": ("containers.offload_binary.read", "write"),
    "fatbin": ("containers.cuda.read", "write"),
    "syclbin": ("containers.syclbin.read", "write"),
    "hcf": ("containers.hcf.read", "write"),
    "hip": ("packaging.registering", "write_hip"),
    "cuda": ("packaging.registering", "write_cuda"),
    "openmp": ("packaging.registering", "write_openmp"),
}
