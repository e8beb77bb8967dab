"""Choosing the SYCL ABI to write. The wrong one crashes the program, so it is never guessed."""

from collections.abc import Sequence

from ....formats.base.errors import UsageError, within
from ....formats.sycl import aspects
from ....formats.sycl.structs import VERSION_OF_ABI
from ...model.abi import CHOICES, abi_of_libsycl, checked_abi
from ...model.image import Image
from .compression import refuse_old_runtime


def choose_abi(requested: int | None, images: Sequence[Image], compressing: bool = False) -> int:
    """Return the ABI asked for, else the images' own, else that of the compiler on PATH.

    With `compressing`, a compiler that decides the ABI must have a runtime that decompresses.
    """
    if requested is not None:
        return checked_abi(requested)
    recorded = {image.sycl_abi: str(image.origin.file) for image in images}
    witnesses = {name: abi for abi, name in recorded.items() if abi is not None}
    if len(recorded.keys() - {None}) > 1:
        raise UsageError(f"the inputs record both SYCL ABIs; {CHOICES}")
    for image in images if witnesses else ():
        if image.sycl_abi is None and any(
            map(aspects.meanings, image.properties.requirements.aspects)
        ):
            raise UsageError(
                f"{image.origin} does not record its SYCL ABI, and its aspects depend on it; "
                + CHOICES
            )
    if not witnesses:
        from ...system.toolchain import libsycl_versions

        majors = libsycl_versions()
        witnesses = {name: abi_of_libsycl(major) for name, major in majors.items()}
        if compressing:
            for name, major in majors.items():
                with within(name):
                    refuse_old_runtime((), [f"libsycl.so.{major}"])
    if not witnesses:
        raise UsageError(
            f"{recorded[None]} does not record its SYCL ABI, and no SYCL compiler is on PATH; "
            + CHOICES
        )
    abi, *others = set(witnesses.values())
    if others or abi not in VERSION_OF_ABI:
        found = ", ".join(f"{name} uses libsycl.so.{abi}" for name, abi in witnesses.items())
        raise UsageError(f"{found}; {CHOICES}")
    return abi
