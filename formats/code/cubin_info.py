"""The attributes in a cubin's `.nv.info` sections: each kernel's resources and parameters.

NVIDIA publishes no layout. This one is from nvcc's output, and agrees with `cuobjdump -elf`.
"""

from collections.abc import Container, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from construct import Int8ul, Int16ul, Int32ul, Struct

from ..base.errors import FormatError, within
from ..base.layout import Layout, Number, RawLayout
from ..base.region import Region
from ..elf.file import SectionTable
from ..elf.symbols import SymbolTable
from .cubin_calls import CallGraph
from .usage import Parameter, Resources, most_threads, shape

_ATTRIBUTE = RawLayout(
    "attribute", Struct("format" / Int8ul, "attribute" / Int8ul, "size" / Int16ul)
)
_WORD = Layout("attribute value", Number, Struct("value" / Int32ul))
_FIGURE = RawLayout("function attribute", Struct("symbol" / Int32ul, "value" / Int32ul))
_WHOLE_FIGURE = RawLayout("function attribute", _ATTRIBUTE.schema + _FIGURE.schema)
_ANNOTATION = RawLayout("annotation", Struct("kind" / Int32ul, "offset" / Int32ul))


class _ParameterInfo(NamedTuple):
    cbank_index: int
    ordinal: int
    offset: int
    flags: int


_PARAMETER = Layout(
    "parameter attribute",
    _ParameterInfo,
    Struct("cbank_index" / Int32ul, "ordinal" / Int16ul, "offset" / Int16ul, "flags" / Int32ul),
)

_EIFMT_SVAL = 4  # data follow; in the other formats, `size` is itself the value
_MAX_THREADS, _REQNTID, _MAXREG_COUNT, _CUDA_API_VERSION, _ANNOTATIONS = 5, 0x10, 0x1B, 0x37, 0x55
_FRAME_SIZE, _MIN_STACK_SIZE, _REGCOUNT = 0x11, 0x12, 0x2F
_KPARAM_INFO, _KPARAM_INFO_V2 = 0x17, 0x45
_OF_KERNEL = frozenset((_MAX_THREADS, _REQNTID, _MAXREG_COUNT, _CUDA_API_VERSION, _ANNOTATIONS))
_SPILL_REFILL = 1
_FIRST_TO_MARK_SPILLS = 126  # CUDA 12.6
_UNBOUNDED, _NO_REGISTER_LIMIT = 0xFFFFFFFF, 0xFF
_STO_CUDA_ENTRY = 0x10
_INFO, _SHARED, _TEXT = ".nv.info", ".nv.shared.", ".text."


def resources(code: Region) -> dict[str, Resources]:
    """Return each kernel's resources, as `cuobjdump -res-usage` counts them."""
    kernels = list(SymbolTable(code).defined(_STO_CUDA_ENTRY, functions=True))
    if not kernels:
        return {}
    sections = SectionTable(code)
    infos = dict(sections.with_prefix(_INFO))
    shared = sections.by_name(_SHARED, "sh_size")
    nothing = Region(b"")
    registers, frames, stacks = _figures(infos.get(_INFO, nothing))
    if any(kernel.row not in registers for kernel in kernels):
        # Older tools state them only in the header of the kernel's code.
        headers = sections.by_name(_TEXT, "sh_info")
        counts = ((row, headers.get(_TEXT + name, 0) >> 24) for name, _, _, row in kernels)
        registers = {row: count for row, count in counts if count} | registers
    graph, is_linked = sections.named(".nv.callgraph"), bool(stacks)
    calls = CallGraph(graph or nothing, len(code))
    if graph and not is_linked:
        # Before the device link, only a kernel that calls nothing has a known stack.
        stacks = {row: frame for row, frame in frames.items() if row not in calls.callers}
    functions = SymbolTable(code).defined(functions=True) if calls.callers else ()
    names = {function.row: function.name for function in functions}

    @cache
    def spills_of(row: int) -> int | None:
        """Count the spills of a function that has its own section, as those of `-rdc` have."""
        if row not in names:  # linked code calls only the driver's functions, such as vprintf
            return 0 if is_linked else None
        info = infos.get(f"{_INFO}.{names[row]}")
        return _spills(dict(_attributes(info, _OF_KERNEL)), frames.get(row)) if info else 0

    found = {}
    try:
        for name, _, _, row in kernels:
            own = dict(_attributes(infos.get(f"{_INFO}.{name}", nothing), _OF_KERNEL))
            stack, spills = stacks.get(row), _spills(own, frames.get(row))
            if row in calls.callers and stack != 0:
                spills = _total([spills, *map(spills_of, calls.callees(row))])
            found[name] = _resources(
                registers.get(row),
                shared.get(_SHARED + name, 0),
                None if stack == _UNBOUNDED else stack,
                spills,
                *map(own.get, (_REQNTID, _MAX_THREADS, _MAXREG_COUNT)),
            )
    except FormatError as error:
        raise error.at(name) from None
    return found


@lru_cache(maxsize=1 << 12)  # thousands of kernels have equal figures, and then share one value
def _resources(
    registers: int | None,
    shared: int,
    stack: int | None,
    spills: int | None,
    required: bytes | None,
    most: bytes | None,
    limit: bytes | None,
) -> Resources:
    return Resources(
        registers=registers,
        shared_bytes=shared,
        stack_bytes=stack,
        spill_instructions=spills,
        max_threads=most_threads(_shape(required), _shape(most)),
        required_threads=_shape(required),
        max_registers=None if _number(limit) == _NO_REGISTER_LIMIT else _number(limit),
    )


def parameters(code: Region) -> dict[str, list[Parameter]]:
    """Return the offsets and sizes of each function's parameters."""
    found = {}
    for section, content in SectionTable(code).with_prefix(f"{_INFO}."):
        name, by_position = section.removeprefix(f"{_INFO}."), {}
        with within(name):
            for attribute, data in _attributes(content, (_KPARAM_INFO, _KPARAM_INFO_V2)):
                info = _PARAMETER.parse(Region(data))
                # The second form is for arguments beyond 4 KiB.
                size = info.flags >> 18 if attribute == _KPARAM_INFO else info.flags & 0xFFFF
                by_position[info.ordinal] = Parameter(size=size, offset=info.offset)
        found[name] = [by_position[position] for position in sorted(by_position)]
    return found


def _attributes(section: Region, wanted: Container[int]) -> Iterator[tuple[int, bytes]]:
    """Yield the wanted attributes with their data, or with the two bytes of a short value."""
    data, unpack, header = section.read(), _ATTRIBUTE.unpack_from, _ATTRIBUTE.size
    at, last = 0, len(data) - header
    while at <= last:
        form, attribute, size = unpack(data, at)
        start = at + header
        at = start + size if form == _EIFMT_SVAL else start
        if attribute in wanted and at <= len(data):
            yield attribute, data[start:at] if form == _EIFMT_SVAL else data[start - 2 : start]
    if at != len(data):
        raise FormatError("an attribute is cut short")


def _figures(section: Region) -> list[dict[int, int]]:
    """Return the registers, the own frames and the whole stacks of the functions, by symbol."""
    tables: dict[int, dict[int, int]] = {_REGCOUNT: {}, _FRAME_SIZE: {}, _MIN_STACK_SIZE: {}}
    if _has_only_figures(section):
        columns = (_WHOLE_FIGURE.column(section, f) for f in ("attribute", "symbol", "value"))
        for attribute, symbol, value in zip(*columns, strict=True):
            if attribute in tables:
                tables[attribute][symbol] = value
        return list(tables.values())
    with within(_INFO):
        for attribute, data in _attributes(section, tables):
            if len(data) != _FIGURE.size:
                raise FormatError(f"the attribute {attribute:#x} has {len(data)} bytes")
            symbol, value = _FIGURE.unpack_from(data)
            tables[attribute][symbol] = value
    return list(tables.values())


def _has_only_figures(section: Region) -> bool:
    """Return whether all attributes have that one form, as is usual, and so make a table."""
    return not len(section) % _WHOLE_FIGURE.size and all(
        set(_WHOLE_FIGURE.column(section, field)) == {value}
        for field, value in (("format", _EIFMT_SVAL), ("size", _FIGURE.size))
    )


def _spills(attributes: dict[int, bytes], frame: int | None) -> int | None:
    """Count the instructions that are marked as spills or refills.

    A stack frame alone proves nothing, as arrays live there too. Older compilers mark nothing, so
    their code is known only if it has no frame.
    """
    if marks := attributes.get(_ANNOTATIONS):
        return _count_spills(marks)
    version = _number(attributes.get(_CUDA_API_VERSION)) or 0
    return 0 if frame == 0 or version >= _FIRST_TO_MARK_SPILLS else None


def _total(counts: list[int | None]) -> int | None:
    """Add up the known counts. Their sum is unknown if it is 0 and one of them is unknown."""
    return sum(filter(None, counts)) or (None if None in counts else 0)


def _count_spills(marks: bytes) -> int | None:
    """Return None if another kind of annotation is among them, as its size is not known."""
    if len(marks) % _ANNOTATION.size:
        return None
    kinds = _ANNOTATION.column(Region(marks), "kind")
    return len(kinds) if set(kinds) == {_SPILL_REFILL} else None


def _number(data: bytes | None) -> int | None:
    return None if data is None else int.from_bytes(data[: _WORD.size], "little")


def _shape(data: bytes | None) -> tuple[int, ...] | None:
    return shape(_WORD.column(Region(data), "value")) if data else None
