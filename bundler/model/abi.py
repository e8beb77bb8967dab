"""The SYCL ABIs, and how a library or a compiler shows which one it has."""

import os
import re

from ...formats.base.errors import UsageError
from ...formats.sycl.structs import VERSION_OF_ABI
from ..system.files import read_file

CHOICES = (
    "pass --sycl-abi 8 for libsycl.so.8 (DPC++ 2025 and older) "
    "or --sycl-abi 9 for libsycl.so.9 (DPC++ 2026)"
)
# Also libsycl-preview, and the name with a hash that a wheel gives its copy.
_LIBSYCL = r"libsycl(?:-preview)?(?:-[0-9a-f]{6,})?\.so\.([0-9]{1,3})\b"
# On Windows, a `d` marks the debug build.
_SYCL_DLL = r"(?i)sycl([0-9]{1,3})(?:-preview)?d?(?:-[0-9a-f]{6,})?\.dll$"
_DRIVER = r"(.*?)/bin/(?:compiler/)?(?:clang(?:\+\+|-\d+)?|icpx|icx|dpcpp|llvm-foreach)"


def checked_abi(abi: int) -> int:
    """Return `abi`, or raise a `UsageError` if there is no such SYCL ABI."""
    if abi not in VERSION_OF_ABI:
        raise UsageError(f"there is no SYCL ABI {abi}; {CHOICES}")
    return abi


def libsycl_major(library: str) -> int | None:
    """Return the major version in `libsycl.so.8` or `sycl8.dll`; None for any other library."""
    match = re.match(_LIBSYCL, library) or re.match(_SYCL_DLL, library)
    return int(match[1]) if match else None


def abi_of_libsycl(major: int) -> int:
    """Return the SYCL ABI of a major version of libsycl. Those before 8 share its layout."""
    return max(major, min(VERSION_OF_ABI))


def abi_of_caller() -> int | None:
    """Return the SYCL ABI of the DPC++ driver that started this process, or None if none did."""
    try:
        driver = re.fullmatch(_DRIVER, os.readlink(f"/proc/{os.getppid()}/exe"))
        header = read_file(f"{driver[1]}/include/sycl/version.hpp") if driver else b""
    except OSError:
        return None
    major = re.search(rb"#define __LIBSYCL_MAJOR_VERSION (\d+)", header)
    return checked_abi(abi_of_libsycl(int(major[1]))) if major else None
