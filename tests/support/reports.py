"""Inputs for the tests of the report."""

import shutil

import offbin
from offbin.bundler.model.salvage import salvaging

from . import FIXTURES
from .samples import native_image

CUDA = FIXTURES / "cuda"


def sources(*given):
    """A CUDA library. Each source is (targets, kernel, ...), where `80` is sm_80."""
    return offbin.FatBinary.of(
        native_image(f"sm_{word}", *kernels, group=number)
        for number, (targets, *kernels) in enumerate(given)
        for word in targets.split()
    )


def folder(parent):
    """A folder in which two libraries have `axpy`, one of them without sm_75, beside HIP code."""
    (path := parent / "libraries").mkdir()
    shutil.copy(CUDA / "axpy_sm80.cubin", path / "one.cubin")
    shutil.copy(CUDA / "two_tus.so", path / "two.so")
    shutil.copy(FIXTURES / "llvm/hip22_three_tus.so", path / "hip.so")
    return path


def salvaged(parent):
    """A folder without its first member, whose damage shows only when its code is unpacked."""
    (path := parent / "damaged").mkdir()
    data = (CUDA / "zstd.fatbin").read_bytes()
    (path / "a.fatbin").write_bytes(data.replace(b"\x28\xb5\x2f\xfd", b"\x28\xb5\x2f\x00"))
    (path / "b.fatbin").write_bytes(data)
    return salvaging(offbin.open(path), offbin.size)[0]
