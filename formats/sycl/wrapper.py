"""The wrapper object: descriptors in an ELF object that registers them when it is loaded.

It does the job of clang/tools/clang-offload-wrapper/ClangOffloadWrapper.cpp.
"""

from ..base.block import TABLES
from ..base.pieces import Piece
from ..elf import structs as elf
from ..elf.machines.machine import Machine
from ..elf.writer import Call, LocalSymbol, ObjectWriter
from .builder import Built
from .structs import DESCRIPTOR

# Before any constructor of the program, which may already launch kernels.
PRIORITY = 1


def build(built: Built, machine: Machine) -> list[Piece]:
    """Return the pieces of the object."""
    writer = ObjectWriter(machine)
    for block, flags in (
        *((payloads, 0) for payloads in built.payloads),
        # Nothing refers to the index, so --gc-sections would drop it.
        (built.payload_index, elf.SHF_WRITE | elf.SHF_GNU_RETAIN),
        (built.constants, 0),
        (built.tables, elf.SHF_WRITE),
    ):
        writer.add_data(block.name, flags, block.pieces, block.pointers)
    writer.symbols += [
        LocalSymbol(".sycl_offloading.descriptor", elf.STT_OBJECT, TABLES, offset, DESCRIPTOR.size)
        for offset in built.descriptors
    ]
    writer.add_calls(
        [Call("sycl.descriptor_reg", "__sycl_register_lib", TABLES, d) for d in built.descriptors],
        [
            Call("sycl.descriptor_unreg", "__sycl_unregister_lib", TABLES, d)
            for d in built.descriptors
        ],
        PRIORITY,
    )
    return writer.build()
