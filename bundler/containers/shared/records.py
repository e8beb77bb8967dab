"""The pointers by which a host file hands the containers of a section to their runtime."""

from collections.abc import Iterator
from typing import NamedTuple

from ....formats.base.memory import WORD
from ....formats.elf.file import ElfFile
from ....formats.elf.memory import loaded_sections, memory_of, pointer_areas, section_address
from ....formats.elf.rewrite.references import references
from ....formats.elf.rewrite.relocations import Relocations
from ....formats.offload import openmp
from ....formats.offload.runtimes import CUDA, FATBIN_RECORD, HIP, OPENMP, Runtime
from ....formats.sycl import descriptor
from ....formats.sycl import structs as sycl
from ..rows import DEVICE_SECTIONS
from ..sycl.records import pointer_slots

# The stub of a CUDA device link itself reads these fatbins' records, to list them for the runtime.
_RELOCATABLE = "__nv_relfatbin"
_RUNTIMES = {CUDA.code_section: CUDA, _RELOCATABLE: CUDA, HIP.code_section: HIP}
_DATA = FATBIN_RECORD.offsets["data"]


class Slots(NamedTuple):
    """Addresses of pointers."""

    known: set[int]  # all that lie in the runtime's records
    registering: set[int]  # those of them that hand a container over
    read: set[int]  # those of them that the program also reads by itself


def of_section(file: ElfFile, index: int) -> Slots:
    """Return the slots of the records that can lead into a section of device code."""
    name = file.sections[index].name
    if name in _RUNTIMES:
        return _fatbin_slots(file, _RUNTIMES[name], is_read_by_stub=name == _RELOCATABLE)
    slots = Slots(set(), set(), set())
    _add_sycl_slots(file, slots)
    if name.startswith(OPENMP.code_section):
        _add_openmp_slots(file, slots)
    return slots


def fatbin_records(file: ElfFile, runtime: Runtime) -> Iterator[tuple[int, list[int]]]:
    """Yield the index of each section of CUDA or HIP records, and the offsets of these."""
    for index, (name, _, data) in enumerate(file.sections):
        if name == runtime.record_section:
            offsets = range(0, len(data) - FATBIN_RECORD.size + 1, WORD)
            yield index, [n for n in offsets if FATBIN_RECORD.parse(data, n).magic == runtime.magic]


def _fatbin_slots(file: ElfFile, runtime: Runtime, is_read_by_stub: bool) -> Slots:
    """Return the slots of CUDA or HIP records.

    A record registers only if the file can reach the runtime, and something takes the record's
    address, as that call must.
    """
    slots = Slots(set(), set(), set())
    can_register = _reaches_runtime(file, runtime)
    for index, offsets in fatbin_records(file, runtime):
        users = references(file, index, {*offsets, *(offset + _DATA for offset in offsets)})
        taken = {user.offset for user in users if user.kind != "load"}
        read = {user.offset for user in users if user.kind in ("load", "code", "immediate")}
        # A compiler gives each record a symbol of its own. An array of them can be indexed.
        for symbol in Relocations(file).symbols(index):
            if symbol.size > FATBIN_RECORD.size:
                read.update(n + _DATA for n in offsets if 0 <= n - symbol.offset < symbol.size)
        for offset in offsets:
            slot, is_read = section_address(file, index) + offset + _DATA, offset + _DATA in read
            slots.known.add(slot)
            if can_register and (offset in taken or (is_read and is_read_by_stub)):
                slots.registering.add(slot)
            if is_read and not is_read_by_stub:
                slots.read.add(slot)
    return slots


def _reaches_runtime(file: ElfFile, runtime: Runtime) -> bool:
    """Return whether the file names the runtime's functions, or has that of CUDA built in."""
    signs = {".dynstr": f"__{runtime.name}Register", ".strtab": f"__{runtime.name}Register"}
    if runtime is CUDA:
        signs[".rodata"] = "libcuda.so"  # by this name, a static runtime opens the driver
    return any(
        section.data.find(sign.encode()) >= 0
        for name, sign in signs.items()
        for section in file.sections
        if section.name == name
    )


def _add_sycl_slots(file: ElfFile, slots: Slots) -> None:
    memory = memory_of(file)
    for found in descriptor.find(memory, pointer_areas(file, DEVICE_SECTIONS)):
        layout = sycl.IMAGE[found.abi]
        table = memory.record(sycl.DESCRIPTOR, found.address).DeviceBinaries
        end = table + len(found.images) * layout.size
        for _, first in pointer_slots(layout, table):
            slots.known.update(range(first, end, layout.size))
        slots.registering.update(range(table + layout.offsets["BinaryStart"], end, layout.size))
    for section, (address, data) in loaded_sections(file):
        if section.name == sycl.PAYLOAD_INDEX_SECTION:
            slots.known.update(range(address, address + len(data), WORD))


def _add_openmp_slots(file: ElfFile, slots: Slots) -> None:
    for found in openmp.find(memory_of(file), pointer_areas(file, DEVICE_SECTIONS)):
        for number in range(len(found.images)):
            record = found.table + number * openmp.IMAGE.size
            start, end = (record + openmp.IMAGE.offsets[n] for n in ("ImageStart", "ImageEnd"))
            slots.known.update((start, end))
            slots.registering.add(start)
