"""A CUDA fatbin that is itself one image, as in SYCL programs. `cuda_fatbin` has its layout."""

from collections.abc import Iterator

from ..base import limits
from ..base.region import Region
from ..offload.cuda_fatbin import KIND_CUBIN, KIND_PTX, parse_all, unpack
from . import cubin, ptx


def kernels(data: Region) -> list[str]:
    """Return the kernels of all its entries, each once."""
    names = (n for is_ptx, code in codes(data) for n in (ptx if is_ptx else cubin).kernels(code))
    return list(dict.fromkeys(names))


def codes(data: Region) -> Iterator[tuple[bool, Region]]:
    """Yield the unpacked code of each entry that can be read, after whether it is PTX."""
    return ((is_ptx, code) for is_ptx, code in all_codes(data) if code is not None)


def all_codes(data: Region) -> Iterator[tuple[bool, Region | None]]:
    """Yield what `codes` does, but with None for an entry that cannot be read."""
    entries = [entry for fatbin in parse_all(data) for entry in fatbin.entries]
    limits.packing(len(data)).spend(sum(entry.header.unpacked_size for entry in entries))
    for entry in entries:
        code = None
        if entry.header.kind in (KIND_PTX, KIND_CUBIN) and not entry.header.is_opaque:
            code = Region(b"".join(unpack(entry))) if entry.header.compression else entry.stored
        yield entry.header.kind == KIND_PTX, code


def processors(data: Region) -> list[str]:
    """Return the processors of all its entries, each once."""
    found = (entry.header.processor for fatbin in parse_all(data) for entry in fatbin.entries)
    return list(dict.fromkeys(found))
