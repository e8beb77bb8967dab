"""The host files of Windows, and those of the machines and formats that are not read."""

import re

from ...formats.base.region import Region
from ..containers.rows import DEVICE_SECTIONS, FORMATS
from ..model.file import Host, HostSection

# The starts of PE files, and of AMD64, ARM64, ARM64EC, ARM64X and extended COFF objects.
WINDOWS_MAGICS = (b"MZ", b"\x64\x86", b"\x64\xaa", b"\x41\xa6", b"\x4e\xa6", b"\0\0\xff\xff")
# A linked PE file has only eight bytes of each name.
_PE_NAMES = {name[:8]: name for row in FORMATS for name in row.sections + row.signs}

# It names one function of a DLL, and has no code or data.
_SHORT_IMPORT = b"\0\0\xff\xff\0\0"
# Sound files of host code whose sections are not read.
_UNREAD = {
    rb"\x7fELF(\x01[\x01\x02]|\x02\x02)\x01": "a 32-bit or big-endian ELF file",
    rb"[\xce\xcf]\xfa\xed\xfe": "a Mach-O file",
    # It counts its machines where a Java class has its version, which is at least 45.
    rb"\xca\xfe\xba[\xbe\xbf]\0\0\0[\0-\x2c]": "a Mach-O file",
    rb"\0asm": "a WebAssembly file",
    rb"go object ": "an object of Go's compiler",
    # By their class id.
    rb"(?s)\0\0\xff\xff[^\0]\0.{6}\x38\xfe\xb3\x0c": "an object of MSVC's /GL",
    # For x86, for 32-bit Arm, and for any machine. The first section's name follows the header.
    rb"(?s)(\x4c\x01|\xc4\x01|\0\0).{14}\0\0..[./]": "a COFF object for another machine",
}
_UNREAD_STARTS = [(re.compile(start), kind) for start, kind in _UNREAD.items()]
# What a file with device code names, be it in a table of symbols or of sections.
_SIGNS = (
    *("__sycl_register_lib", "__tgt_register_lib", "GOMP_offload_register"),
    *("__cudaRegisterFatBinary", "__cudaRegisterLinkedBinary", "__hipRegisterFatBinary"),
    *DEVICE_SECTIONS,
)
_LLVM = b"llvm.global_ctors"  # a program built on LLVM has those names only to write them


def windows(data: Region) -> Host | None:
    """Return the sections of a COFF object or a PE file; None for other bytes."""
    head = data.head(64)
    if not head.startswith(WINDOWS_MAGICS):
        return None
    from ...formats.hosts import coff

    if not (coff.pe_header_offset(data) or re.match(coff.OBJECT_START, head)):
        return None
    file = coff.CoffFile(data, _PE_NAMES)
    return Host([HostSection(*section) for section in file.sections], coff=file)


def unread_kind(head: bytes) -> str:
    """Return what a file that starts so is, if it is host code whose sections are not read."""
    return next((kind for start, kind in _UNREAD_STARTS if start.match(head)), "")


def unread(data: Region) -> Host | None:
    """Return the host for a sound file of a kind whose sections are not read; else None.

    Packages hold many, such as the launchers for other machines. Only one that shows a sign of
    registered code says that it is unread. Any other is one nameless section, to be searched.
    """
    head = data.head(64)
    if head.startswith(_SHORT_IMPORT):
        return Host([])
    if not (kind := unread_kind(head)):
        return None
    sign = next((sign for sign in _SIGNS if data.find(sign.encode()) >= 0), None)
    if sign and data.find(_LLVM) < 0:
        return Host([], unread=f"it names {sign}, but {kind} cannot be read")
    return Host([HostSection("", data, loaded=True)])
