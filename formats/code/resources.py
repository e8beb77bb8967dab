"""The resources of each kernel, for every kind of code that states them."""

from ..base.region import Region
from . import kinds
from .usage import Resources


def of_code(kind: kinds.Code, code: Region) -> dict[str, Resources]:
    """Return what code for one processor states, by kernel. Kernels may be missing."""
    if kind is kinds.CUBIN:
        from . import cubin_info

        return cubin_info.resources(code)
    return {}
