"""Choosing the SYCL ABI to write. The wrong one crashes the program, so it is never guessed."""

import os
import re
from collections.abc import Sequence

from ..formats.errors import UsageError, within
from ..formats.sycl import aspects
from ..formats.sycl.structs import VERSION_OF_ABI
from .files import read_file
from .model import Image

_CHOICES = (
    "pass --sycl-abi 8 for libsycl.so.8 (DPC++ 2025 and older) "
    "or --sycl-abi 9 for libsycl.so.9 (DPC++ 2026)"
)
# Also libsycl-preview, and the name with a hash that a wheel gives its copy.
_LIBSYCL = r"libsycl(?:-preview)?(?:-[0-9a-f]{6,})?\.so\.([0-9]{1,3})\b"
_DRIVER = r"(.*?)/bin/(?:compiler/)?(?:clang(?:\+\+|-\d+)?|icpx|icx|dpcpp|llvm-foreach)"


def checked_abi(abi: int) -> int:
    if abi not in VERSION_OF_ABI:
        raise UsageError(f"there is no SYCL ABI {abi}; {_CHOICES}")
    return abi


def libsycl_major(library: str) -> int | None:
    """Return the major version in a name such as `libsycl.so.8`; None for any other library."""
    match = re.match(_LIBSYCL, library)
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


def choose_abi(requested: int | None, images: Sequence[Image], compressing: bool = False) -> int:
    """Return the ABI asked for, else the images' own, else that of the compiler on PATH.

    With `compressing`, a compiler that decides the ABI must have a runtime that decompresses.
    """
    if requested is not None:
        return checked_abi(requested)
    recorded = {image.sycl_abi: str(image.origin.file) for image in images}
    witnesses = {name: abi for abi, name in recorded.items() if abi is not None}
    if len(recorded.keys() - {None}) > 1:
        raise UsageError(f"the inputs record both SYCL ABIs; {_CHOICES}")
    for image in images if witnesses else ():
        if image.sycl_abi is None and any(
            map(aspects.meanings, image.properties.requirements.aspects)
        ):
            raise UsageError(
                f"{image.origin} does not record its SYCL ABI, and its aspects depend on it; "
                + _CHOICES
            )
    if not witnesses:
        from .toolchain import libsycl_versions

        majors = libsycl_versions()
        witnesses = {name: abi_of_libsycl(major) for name, major in majors.items()}
        if compressing:
            from .sycl_compression import refuse_old_runtime

            for name, major in majors.items():
                with within(name):
                    refuse_old_runtime((), [f"libsycl.so.{major}"])
    if not witnesses:
        raise UsageError(
            f"{recorded[None]} does not record its SYCL ABI, and no SYCL compiler is on PATH; "
            + _CHOICES
        )
    abi, *others = set(witnesses.values())
    if others or abi not in VERSION_OF_ABI:
        found = ", ".join(f"{name} uses libsycl.so.{abi}" for name, abi in witnesses.items())
        raise UsageError(f"{found}; {_CHOICES}")
    return abi
