"""What device code records of the source: its kernels' parameters, and its device variables."""

import re
from typing import NamedTuple

from .scalars import Slot

_RANGE_TYPE = re.compile(r"\bsycl::(\w+::)?(range|id)\b(?!::)")
# A variable whose symbol starts so stays visible in built code. It is a valid mangled name.
VARIABLE_PREFIX = "_ZN15offbin_variable"


class Declared(NamedTuple):
    """What the code records of one of a kernel's parameters, beyond its kind and size."""

    name: str = ""  # as in the code, such as `_arg_out`
    is_accessor: bool = False  # it is marked as the pointer of an accessor
    is_range: bool = False  # a sycl::range or a sycl::id, whose types a linker may merge
    element: int | None = None  # the size of what a pointer points to


class Storage(NamedTuple):
    """Where a device_global's value lies in built code."""

    name: str  # the unique name that the image's properties have
    symbol: str  # what the back end knows its memory by
    size: int
    numbers: tuple[Slot, ...]  # each type of number that it holds
    is_constant: bool


def is_range_type(name: str) -> bool:
    """Return whether a structure's name in IR or SPIR-V is that of sycl::range or sycl::id."""
    return bool(_RANGE_TYPE.search(name))
