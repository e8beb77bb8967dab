"""The table of formats. Each part of a format is imported by a function, when it is needed."""

from ...formats.base.region import Region
from ..model.details import Details
from ..model.file import Container, File
from .format import Compression, Editor, Format, Reader, Writer


def _object_bundle_reader() -> Reader:
    from .object_bundle import read

    return read


def _bare_editor() -> Editor:
    from .loose import edit

    return edit


def _object_bundle_editor() -> Editor:
    from .object_bundle import edit

    return edit


def _sycl_reader() -> Reader:
    from .sycl import read

    return read


def _sycl_writer() -> Writer:
    from .sycl import write

    return write


def _sycl_editor() -> Editor:
    from .sycl import edit

    return edit


def _sycl_details() -> type[Details]:
    from .sycl.details import SyclRecord

    return SyclRecord


def _bundle_reader() -> Reader:
    from .bundle import read

    return read


def _bundle_writer() -> Writer:
    from .bundle import write

    return write


def _bundle_editor() -> Editor:
    from .bundle import edit

    return edit


def _bundle_details() -> type[Details]:
    from .bundle.details import BundleEntry

    return BundleEntry


def _first_bundle(data: Region) -> object:
    from .bundle.bundles import in_a_row

    return next(in_a_row(data))


def _offload_binary_reader() -> Reader:
    from .offload_binary import read

    return read


def _offload_binary_writer() -> Writer:
    from .offload_binary import write

    return write


def _offload_binary_editor() -> Editor:
    from .offload_binary import edit

    return edit


def _offload_binary_details() -> type[Details]:
    from .offload_binary.details import OffloadEntry

    return OffloadEntry


def _first_offload_binary(data: Region) -> object:
    from ...formats.offload.offload_binary import parse

    return next(parse(data))


def _openmp_reader() -> Reader:
    from .openmp import read

    return read


def _openmp_editor() -> Editor:
    from .openmp import edit

    return edit


def _wrapping() -> type[Details]:
    from .shared.wrapping import Wrapping

    return Wrapping


def _gcc_reader() -> Reader:
    from .gcc import read

    return read


def _kpack_reader() -> Reader:
    from .kpack import read

    return read


def _kpack_editor() -> Editor:
    from .kpack import edit

    return edit


def _kpack_details() -> type[Details]:
    from .kpack.details import KpackEntry

    return KpackEntry


def _cuda_reader() -> Reader:
    from .cuda import read

    return read


def _cuda_writer() -> Writer:
    from .cuda import write

    return write


def _cuda_editor() -> Editor:
    from .cuda import edit

    return edit


def _cuda_details() -> type[Details]:
    from .cuda.details import FatbinEntry

    return FatbinEntry


def _first_fatbin(data: Region) -> object:
    from ...formats.offload.cuda_fatbin import parse_all

    return next(parse_all(data))


def _syclbin_writer() -> Writer:
    from .syclbin import write

    return write


def _syclbin_details() -> type[Details]:
    from .syclbin.details import SyclbinImage

    return SyclbinImage


def _hcf_reader() -> Reader:
    from .hcf import read

    return read


def _hcf_writer() -> Writer:
    from .hcf import write

    return write


def _hcf_editor() -> Editor:
    from .hcf import edit

    return edit


def _hcf_details() -> type[Details]:
    from .hcf.details import HcfBlob

    return HcfBlob


# These hold no container. `reading` turns to them when no other format fits.
BARE_IMAGE = Format("image", ("image",), editor=_bare_editor)
FILE_TABLE = Format("table", ("table",))
_UNKNOWN = Format("unknown")

# These are only read. The reader of `openmp` finds the first, whose details serve every wrapping.
INTEL_OPENMP = Format("intel openmp", ("intel openmp",), details=_wrapping, fields=("wrapping",))
GCC = Format(
    "gcc",
    ("gcc",),
    reader=_gcc_reader,
    signs=(".gnu.offload_",),
    symbols=(b"GOMP_offload_register",),
)
KPACK = Format(
    "kpack",
    ("kpack",),
    reader=_kpack_reader,
    editor=_kpack_editor,
    details=_kpack_details,
    start=rb"KPAK[^\0]\0\0\0",
    signs=(".hipFatBinSegment",),
    fields=("kpack",),
    compression=Compression.IMAGES,
)

# The images of a host file are numbered in this order.
FORMATS = (
    Format(
        "object bundle",
        ("object bundle",),
        reader=_object_bundle_reader,
        editor=_object_bundle_editor,
        sections=("__CLANG_OFFLOAD_BUNDLE__",),
        section_per_target=True,
    ),
    Format(
        "sycl",
        ("sycl", "llvm sycl"),
        reader=_sycl_reader,
        writer=_sycl_writer,
        editor=_sycl_editor,
        details=_sycl_details,
        signs=("",),  # every file, as a stripped one shows no sign of its descriptors
        fields=("format", "manifest"),
        runtime="dpcpp",
        compression=Compression.IMAGES,
        records_payloads=True,
    ),
    Format(
        "bundle",
        ("bundle", "compressed bundle"),
        reader=_bundle_reader,
        writer=_bundle_writer,
        editor=_bundle_editor,
        details=_bundle_details,
        start=rb"__CLANG_OFFLOAD_BUNDLE__|CCOB|\s*(//|#|;) __CLANG_OFFLOAD_BUNDLE____START__",
        sections=(".hip_fatbin",),
        signs=(".hipFatBinSegment",),
        magics=(b"__CL", b"CCOB"),
        probe=_first_bundle,
        fields=("bundle_id", "bundle_host", "bundle_version"),
        runtime="rocm",
        compression=Compression.CONTAINER,
        packs_around=True,
        padded_magic=b"__CLANG_OFFLOAD_BUNDLE__",
    ),
    Format(
        "offload-binary",
        ("offload binary",),
        reader=_offload_binary_reader,
        writer=_offload_binary_writer,
        editor=_offload_binary_editor,
        details=_offload_binary_details,
        start=rb"\x10\xff\x10\xad",
        sections=(".llvm.offloading", ".sycl_fatbin"),
        magics=(b"\x10\xff\x10\xad",),
        probe=_first_offload_binary,
        fields=("offload_binary",),
        one_image_each=True,
    ),
    Format(
        "openmp",
        ("openmp",),
        reader=_openmp_reader,
        editor=_openmp_editor,
        # Intel's container is an ELF file of no type, and LLVM's a library for Intel's GPUs.
        start=rb"(?s)\x7fELF\x02\x01.{10}(\0\0|\x03\0\xcd\0)",
        signs=("omp_offloading_entries",),
        symbols=(b"__tgt_register_lib",),
    ),
    INTEL_OPENMP,
    GCC,
    KPACK,
    Format(
        "fatbin",
        ("fatbin",),
        reader=_cuda_reader,
        writer=_cuda_writer,
        editor=_cuda_editor,
        details=_cuda_details,
        start=rb"\x50\xed\x55\xba",
        sections=(".nv_fatbin", "__nv_relfatbin"),
        signs=(".nvFatBinSegment",),
        symbols=(b"cuModuleLoad", b"cuLibraryLoad", b"libcuda.so"),
        magics=(b"\x50\xed\x55\xba",),
        probe=_first_fatbin,
        fields=(
            *("code_version", "entry_kind", "entry_flags", "identifier"),
            *("attributes", "key", "unpacked_size", "lz4"),
        ),
        runtime="cuda",
        compression=Compression.IMAGES,
        packs_around=True,
        padded_magic=b"\x50\xed\x55\xba",
    ),
    Format(
        "syclbin",
        ("syclbin",),
        writer=_syclbin_writer,
        details=_syclbin_details,
        editor=_offload_binary_editor,  # it lies inside one, whose reader finds it too
        fields=("syclbin",),
    ),
    Format(
        "hcf",
        ("hcf",),
        reader=_hcf_reader,
        writer=_hcf_writer,
        editor=_hcf_editor,
        details=_hcf_details,
        start=rb"\s*(object-id=|generator=|\{\.)",
        symbols=(b"__acpp_", b"__hipsycl_"),
        fields=("hcf",),
    ),
    BARE_IMAGE,
    FILE_TABLE,
)

# The prefixes of the sections that hold only device code, and so need no search for anything else.
DEVICE_SECTIONS = tuple(prefix for row in FORMATS for prefix in row.sections)
_BY_LABEL = {label: row for row in FORMATS for label in row.labels}


def format_of(container: Container) -> Format:
    """Return the row of a container's format; an empty row for damaged or stray code."""
    return _BY_LABEL.get(container.format, _UNKNOWN)


def is_bare(file: File) -> bool:
    """Return whether the file is an image in no container, such as a cubin."""
    return any(format_of(container) is BARE_IMAGE for container in file.containers)
