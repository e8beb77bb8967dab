"""The files other than ELF that hold containers, or hold files that do.

coff            the sections of COFF objects and PE files
coff_memory     their loaded data, by address
pe_imports      the DLLs that a PE file needs
coff_sections   adding sections to a COFF object, and removing them
archive         reading and building `ar` archives
archive_edit    giving an archive's members other contents
zip             reading and writing zip files, such as wheels and .conda packages
stream          bytes that are read forwards, and the entries of a package
compression     unpacking gzip, bzip2, xz and zstd files
xz_blocks       the parts of an xz file that unpack side by side
tar, cpio       the entries of these archives
deb, rpm        where these packages keep their files
oci             the manifests of saved container images
"""

import re

# Here, so that telling a file's kind imports none of the codecs.
ARCHIVE_MAGIC, THIN_ARCHIVE_MAGIC = b"!<arch>\n", b"!<thin>\n"
ZIP_MAGIC, ZIP_END_MAGIC = b"PK\x03\x04", b"PK\x05\x06"
ZIP_END_REACH = 22 + 0xFFFF  # from the file's end: the last record, and the longest comment
DEB_MAGIC, RPM_MAGIC = ARCHIVE_MAGIC + b"debian-binary", b"\xed\xab\xee\xdb"
OCI_MARKER, DOCKER_MANIFEST = "oci-layout", "manifest.json"
_COMPRESSIONS = {
    "gzip": (b"\x1f\x8b\x08",),
    "bzip2": tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)),
    "xz": (b"\xfd7zXZ\0",),
    # A frame, or one of the sixteen that are skipped.
    "zstd": (b"\x28\xb5\x2f\xfd", *(b"%c\x2a\x4d\x18" % (0x50 + n) for n in range(16))),
}
# The oldest tar files have no magic number, and show only in their octal fields.
_TAR_START = re.compile(rb"(?s).{257}ustar(\0|  \0)|[^\0].{98}\0([ 0-7]{7}[\0 ]){3}[ 0-7]{11}")


def compression_of(head: bytes) -> str | None:
    """Return the name of the compression that a file starts with, or None."""
    for name, magics in _COMPRESSIONS.items():
        if head.startswith(magics):
            return name
    return None


def is_tar(head: bytes) -> bool:
    """Return whether a file that starts so is a tar file."""
    return bool(_TAR_START.match(head))
