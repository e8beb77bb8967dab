"""The header of NVIDIA's LTO IR and OptiX IR. The IR behind it is encoded, and cannot be read.

No specification is public. The fields are those in which the outputs of nvcc 13 differ.
"""

from typing import NamedTuple

from construct import Int16ul, Int32ul, Padding, Struct

from ..base.layout import Layout
from ..base.region import Region


class _Header(NamedTuple):
    fields_start: int
    fields_end: int


class _Field(NamedTuple):
    tag: int
    value: int


_HEADER = Layout(
    "NVVM header",
    _Header,
    Struct(Padding(12), "fields_start" / Int16ul, Padding(2), "fields_end" / Int32ul),
)
_FIELD = Layout("NVVM field", _Field, Struct("tag" / Int16ul, "value" / Int16ul))
_PROCESSOR, _IS_SPECIFIC = 1, 32


def processor(data: Region) -> str:
    """Return the processor that the IR was compiled for, such as `sm_90a`, or ""."""
    start, end = _HEADER.parse(data)
    fields = dict(_FIELD.parse_table(data.slice(start, end - start, "NVVM fields").view()))
    if _PROCESSOR not in fields:
        return ""
    return f"sm_{fields[_PROCESSOR] // 10}{'a' if fields.get(_IS_SPECIFIC) else ''}"
