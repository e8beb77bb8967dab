"""What CUDA and HIP host code relies on in an image: the kernels' arguments, and the variables.

The layout of a cubin's attributes is from nvcc's output, and agrees with `cuobjdump -elf`. AMD's
metadata is in llvm/docs/AMDGPUUsage.rst, and PTX in NVIDIA's "Parallel Thread Execution ISA".
"""

import re
from typing import NamedTuple

from construct import (
    Bytes,
    ConstructError,
    GreedyRange,
    If,
    Int8ul,
    Int16ul,
    Int32ul,
    Struct,
    Terminated,
    this,
)

from ..base.errors import FormatError
from ..base.region import Region, decode_name
from ..elf import notes
from ..elf import structs as elf
from ..elf.file import SectionTable
from ..elf.symbols import SymbolTable
from . import kinds, ptx

_EIFMT_SVAL, _EIATTR_KPARAM_INFO, _EIATTR_KPARAM_INFO_V2 = 4, 0x17, 0x45
_ATTRIBUTE = Struct(
    "format" / Int8ul,
    "attribute" / Int8ul,
    "value" / Int16ul,
    "data" / If(this.format == _EIFMT_SVAL, Bytes(this.value)),
)
_ATTRIBUTES = Struct("attributes" / GreedyRange(_ATTRIBUTE), Terminated)
_PARAMETER = Struct("index" / Int32ul, "ordinal" / Int16ul, "offset" / Int16ul, "flags" / Int32ul)
_KERNEL_INFO = ".nv.info."
_NT_AMDGPU_METADATA = 32
_GENERATED = re.compile(r"^(__|[.$]|_ZL)|_INTERNAL_|\.kd$")  # by the compiler, or by a header
_PTX_PARAMETER = rb"\.param\b[^,)]*?\.[bsuf](\d{1,3})\b[^,)\[]*(?:\[(\d{1,9})\])?"
_PTX_VARIABLE = rb"(?m)^\s*(?:\.visible\s+|\.weak\s+)?\.(?:global|const)\s[^;=]*?([\w$]+)\s*[\[=;]"


class Interface(NamedTuple):
    """What one image offers.

    Attributes:
        arguments: the size of each argument in bytes, by kernel.
        variables: the names of the program's own variables.
    """

    arguments: dict[str, list[int]]
    variables: list[str]


def is_generated(symbol: str) -> bool:
    """Return whether a compiler or its headers made the symbol, so that no program asks for it."""
    return bool(_GENERATED.search(symbol))


def of_code(kind: kinds.Code, data: Region) -> Interface | None:
    """Return the interface of a cubin, of PTX or of an AMD code object; None for other code."""
    if kind is kinds.PTX:
        arguments, names = (
            _ptx_arguments(data),
            map(decode_name, re.findall(_PTX_VARIABLE, data.read())),
        )
        return Interface(arguments, [name for name in names if not is_generated(name)])
    if kind not in (kinds.CUBIN, kinds.AMDGPU):
        return None
    objects = (symbol for symbol in SymbolTable(data).defined() if symbol.type == elf.STT_OBJECT)
    variables = [symbol.name for symbol in objects if not is_generated(symbol.name)]
    read_arguments = _cubin_arguments if kind is kinds.CUBIN else _amdgpu_arguments
    return Interface(read_arguments(data), variables)


def _ptx_arguments(data: Region) -> dict[str, list[int]]:
    sizes = {}
    for kernel, body in ptx.bodies(data).items():
        declared = re.findall(_PTX_PARAMETER, body.read().partition(b"{")[0])
        sizes[kernel] = [int(bits) // 8 * int(count or 1) for bits, count in declared]
    return sizes


def _cubin_arguments(data: Region) -> dict[str, list[int]]:
    sizes = {}
    for kernel, content in SectionTable(data).with_prefix(_KERNEL_INFO):
        try:
            sizes[kernel.removeprefix(_KERNEL_INFO)] = _parameter_sizes(content.read())
        except ConstructError:
            raise FormatError(f"an attribute of {kernel} is cut short") from None
    return sizes


def _parameter_sizes(attributes: bytes) -> list[int]:
    """Return the sizes in order of position. The second form is for arguments beyond 4 KiB."""
    sizes = {}
    for one in _ATTRIBUTES.parse(attributes).attributes:
        if one.attribute in (_EIATTR_KPARAM_INFO, _EIATTR_KPARAM_INFO_V2) and one.data:
            parameter = _PARAMETER.parse(one.data)
            is_first_form = one.attribute == _EIATTR_KPARAM_INFO
            size = parameter.flags >> 18 if is_first_form else parameter.flags & 0xFFFF
            sizes[parameter.ordinal] = size
    return [size for _, size in sorted(sizes.items())]


def _amdgpu_arguments(data: Region) -> dict[str, list[int]]:
    """Return the sizes of the explicit arguments. The runtime fills in the hidden ones."""
    import msgpack

    section = SectionTable(data).named(".note")
    found = [
        note
        for _, type_, note in notes.parse(section or Region(b""))
        if type_ == _NT_AMDGPU_METADATA
    ]
    try:
        return {
            kernel[".name"]: [
                argument[".size"]
                for argument in kernel.get(".args", ())
                if not argument[".value_kind"].startswith("hidden_")
            ]
            for note in found
            for kernel in msgpack.unpackb(note.read())["amdhsa.kernels"]
        }
    except (ValueError, KeyError, TypeError, AttributeError, msgpack.UnpackException):
        raise FormatError("the kernels' metadata is damaged") from None
