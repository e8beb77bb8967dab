"""What PTX, a cubin or a fatbin states about a kernel.

Drivers tell a kernel's parameters only from CUDA 12.4 on, and never their types or the block that
the kernel requires. So offbin reads all this from the code.
"""

from types import ModuleType

from ...formats.base.errors import UnsupportedError
from ...formats.base.region import Region
from ...formats.code import cubin_info, fatbin, kinds, ptx_kernels
from ...formats.code.scalars import FLOAT, INTEGER, UNTYPED, Slot
from ...formats.code.usage import Parameter
from ...formats.elf.file import parse_header

# A 64-bit integer may be a pointer, and bits such as `b32` may be anything.
_KINDS = {
    **dict.fromkeys(("f32", "f64"), FLOAT),
    **dict.fromkeys(("u8", "s8", "u16", "s16", "u32", "s32"), INTEGER),
}


def parameters(code: bytes, kernel: str) -> list[Slot]:
    """Return the size of each of the kernel's parameters, and its type where PTX shows it."""
    for reader, part in _parts(code):
        if (found := reader.parameters(part).get(kernel)) is not None:
            return list(map(_slot, found))
    raise UnsupportedError("has no PTX or cubin that states the kernel's parameters")


def required_block(code: bytes, kernel: str) -> tuple[int, ...] | None:
    """Return the only block that the kernel may have, as (x, y, z); None if it is free.

    It is None too if the entries of a fatbin differ, as the driver chooses among them.
    """
    stated = (reader.resources(part).get(kernel) for reader, part in _parts(code))
    blocks = {resources.required_threads for resources in stated if resources}
    return blocks.pop() if len(blocks) == 1 else None


def check_whole(code: bytes) -> None:
    """Refuse a cubin that is cut short. The driver is told no size, so it would read on.

    A cubin ends with its two tables. Sections of shared memory state sizes that they do not store.
    """
    for reader, part in _parts(code):
        if reader is cubin_info:
            header = parse_header(part)
            part.slice(header.e_shoff, header.e_shnum * header.e_shentsize, "section table")
            part.slice(header.e_phoff, header.e_phnum * header.e_phentsize, "segment table")


def _parts(code: bytes) -> list[tuple[ModuleType, Region]]:
    """Return each PTX text and then each cubin in the code, after the module that reads it."""
    data = Region(code)
    kind = kinds.identify(code[: kinds.HEAD_SIZE])
    entries = fatbin.codes(data) if kind is kinds.FATBIN else [(kind is not kinds.CUBIN, data)]
    ordered = sorted(entries, key=lambda entry: not entry[0])
    return [(ptx_kernels if is_ptx else cubin_info, part) for is_ptx, part in ordered]


def _slot(parameter: Parameter) -> Slot:
    return Slot(_KINDS.get(parameter.type or "", UNTYPED), parameter.size)
