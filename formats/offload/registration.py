"""What hands HIP, CUDA and OpenMP containers to their runtimes, as LLVM's OffloadWrapper.cpp does.

The kernels and variables to register are not in the container. The program's own objects list them
in a section, whose ends the linker marks. HIP objects from Clang's old driver instead register
their own, and need only symbols for the container and its handle.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..base.block import TABLES, Block
from ..base.memory import WORD
from ..base.pieces import Piece, Pointers, total_size
from ..base.region import Region
from ..elf import structs as elf
from ..elf.file import ElfFile
from ..elf.machines.machine import Machine
from ..elf.writer import HIDDEN, WEAK, LocalSymbol, ObjectWriter, Relocations, Section
from . import openmp
from .runtimes import FATBIN_RECORD, OPENMP, Runtime

HANDLE = ".data"  # a word for what the runtime returns
_TEXT = ".text.startup"
# Linkers name this function when they miss the entries, so its name gives the remedy.
_NEEDS_ENTRIES = "needs_offload_entries.else_give_wrap_the_host_objects"
_PRIORITY = 101  # the first that is not the C library's


class Needs(NamedTuple):
    """What the host objects need of the object that holds their device code."""

    entries: bool = True  # that it registers the entries which they list
    container_symbols: Sequence[str] = ()
    handle_symbols: Sequence[str] = ()
    entry_symbols: Sequence[str] = ()  # of their entries, which the linker must not drop
    entries_optional: bool = False  # if not, a link without any entries fails


class Place(NamedTuple):
    """The place of an image in the block with this name."""

    block: str
    start: int
    size: int


def bounds(section: str) -> tuple[str, str]:
    """Return the symbols by which the linker marks the start and the end of a section."""
    return f"__start_{section}", f"__stop_{section}"


def openmp_tables(images: Sequence[Place], entry_section: str) -> Block:
    """Return a block with an OpenMP descriptor, followed by the records of its images."""
    tables, (begin, end) = Block(TABLES), bounds(entry_section)
    tables.add_table(
        openmp.DESCRIPTOR,
        1,
        {
            "DeviceImages": (TABLES, [openmp.DESCRIPTOR.size]),
            "HostEntriesBegin": (begin, [0]),
            "HostEntriesEnd": (end, [0]),
        },
        NumDeviceImages=len(images),
    )
    blocks, zeros = [image.block for image in images], [0] * len(images)
    tables.add_table(
        openmp.IMAGE,
        len(images),
        {
            "ImageStart": (blocks, [image.start for image in images]),
            "ImageEnd": (blocks, [image.start + image.size for image in images]),
            "EntriesBegin": (begin, zeros),
            "EntriesEnd": (end, zeros),
        },
    )
    return tables


def fatbin_record(runtime: Runtime) -> Block:
    """Return a block with the record that points the CUDA or HIP runtime at its container."""
    block = Block(runtime.record_section)
    data = {"data": (runtime.code_section, [0])}
    block.add_table(FATBIN_RECORD, 1, data, magic=runtime.magic, version=1)
    return block


def build(
    runtime: Runtime,
    container: Sequence[Piece],
    record: Block,
    code: bytes | None,
    machine: Machine,
    needs: Needs,
) -> list[Piece]:
    """Return the pieces of the object.

    `code` is an object with the constructor, which names our sections as its symbols. It is None
    where the host objects register the container themselves.
    """
    writer = ObjectWriter(machine)
    writer.add_data(runtime.code_section, 0, container, alignment=runtime.alignment)
    if runtime is not OPENMP:
        # Our constructor's handle, then the one that the host objects share.
        writer.add_data(HANDLE, elf.SHF_WRITE, [bytes(2 * WORD)], alignment=WORD)
    for name in needs.container_symbols:
        symbol = LocalSymbol(name, elf.STT_OBJECT, runtime.code_section, 0, total_size(container))
        writer.hidden_symbols.append(symbol)
    for name in needs.handle_symbols:
        writer.hidden_symbols.append(LocalSymbol(name, elf.STT_OBJECT, HANDLE, WORD, WORD))
    if code is None:
        return writer.build()
    writer.add_data(record.name, elf.SHF_WRITE, record.pieces, record.pointers, WORD)
    if runtime is OPENMP:
        name, size = ".omp_offloading.descriptor", openmp.DESCRIPTOR.size
        writer.symbols.append(LocalSymbol(name, elf.STT_OBJECT, record.name, 0, size))
    # The linker marks the ends only of a section that exists. Where there are kernels, we leave
    # that to the host objects, so that a link in which nothing lists them fails.
    entries = openmp.LONG_ENTRY_SECTION
    if needs.entries_optional:
        writer.add_data(entries, elf.SHF_WRITE | elf.SHF_GNU_RETAIN, [], alignment=WORD)
    writer.bindings |= dict.fromkeys(bounds(entries), HIDDEN)
    writer.bindings |= dict.fromkeys(needs.entry_symbols, WEAK)
    start = Pointers(_TEXT, [0], [_add_code(writer, ElfFile(Region(code)), needs.entry_symbols)])
    table = f".init_array.{_PRIORITY}"
    writer.add_data(table, elf.SHF_WRITE, [bytes(WORD)], [start], WORD, elf.SHT_INIT_ARRAY)
    return writer.build()


def _add_code(writer: ObjectWriter, compiled: ElfFile, kept: Sequence[str]) -> int:
    """Copy the functions as local ones, and return the offset of the only one that was global.

    The code also refers to the symbols `kept`, as lld's --gc-sections drops entries otherwise.
    """
    sections = {section.name: section for section in compiled.sections}
    symbols = elf.SYM.parse_table(sections[".symtab"].data.view())
    names = [sections[".strtab"].data.string(symbol.st_name, "symbol") for symbol in symbols]
    relocations = [Relocations(elf.R_NONE, name, [0], [0]) for name in kept]
    for rela in elf.RELA.parse_table(sections[".rela.text"].data.view()):
        symbol, name = symbols[rela.r_sym], names[rela.r_sym]
        if symbol.st_shndx:
            name = _TEXT
        else:
            writer.bindings[name] = symbol.st_info, symbol.st_other
        addend = symbol.st_value + rela.r_addend
        relocations.append(Relocations(rela.r_type, name, [rela.r_offset], [addend]))
    flags = elf.SHF_ALLOC | elf.SHF_EXECINSTR
    writer.sections.append(Section(_TEXT, flags, 16, [sections[".text"].data], relocations))
    offsets = {}
    for name, symbol in zip(names, symbols, strict=True):
        binding, st_type = divmod(symbol.st_info, 16)
        if st_type == elf.STT_FUNC and symbol.st_shndx:
            offsets[binding] = symbol.st_value
            if binding == elf.STB_GLOBAL:
                name = name.replace(".", f".{_NEEDS_ENTRIES}.", 1)
            writer.symbols.append(
                LocalSymbol(name, st_type, _TEXT, symbol.st_value, symbol.st_size)
            )
    return offsets[elf.STB_GLOBAL]
