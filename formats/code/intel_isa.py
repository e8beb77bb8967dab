"""The instructions of one kernel in an Intel GPU binary, and the instruction set that they are in.

The numbers of products and cores are those of igfxfmid.h in intel/intel-graphics-compiler.
"""

from collections.abc import Iterator

from ..base.errors import UnsupportedError
from ..base.graph import reached
from ..base.region import Region
from ..elf import notes
from ..elf.file import SectionTable
from ..elf.references import Extent, References
from . import intel_gpu

_NT_PRODUCT_FAMILY, _NT_CORE_FAMILY = 1, 2
# Each instruction set as iga64 names it, with its cores and its products.
_PLATFORMS = {
    "8": ((11,), (16,)),
    "9": ((12,), (18, 19, 20, 22, 23)),
    "11": ((15, 16), (26, 27, 28)),
    "xe": ((17, 18), (29, 30, 31, 32, 33, 1210)),
    "xehp": ((0xC05,), (1250,)),
    "xehpg": ((0xC07,), (1270, 1272, 1273)),
    "xehpc": ((0xC08,), (1271,)),
    "xe2": ((0xC09,), (1274, 1275)),
    "xe3": ((0x1E00,), (1300,)),
}


def platform(binary: Region) -> str:
    """Return the instruction set of a binary, by the name that iga64 has for it."""
    if program := SectionTable(binary).of_type(intel_gpu.SHT_OPENCL_DEV_BINARY):
        core, product = intel_gpu.PROGRAM_HEADER.parse(program).Device, 0
    else:
        section = SectionTable(binary).named(".note.intelgt.compat") or Region(b"")
        values = {type_: content for _, type_, content in notes.parse(section)}
        core, product = (
            intel_gpu.PRODUCT_CONFIG.parse(values[note]).value if note in values else 0
            for note in (_NT_CORE_FAMILY, _NT_PRODUCT_FAMILY)
        )
    for name, (cores, products) in _PLATFORMS.items():
        if core in cores or product in products:
            return name
    raise UnsupportedError(f"the instruction set of product {product}, core {core:#x} is not known")


def functions(binary: Region, kernel: str) -> Iterator[tuple[str, Region]]:
    """Yield the name and the instructions of a kernel, and of each function that it calls.

    The patch-token format keeps the functions of all its kernels in one piece, which comes whole.
    """
    if program := SectionTable(binary).of_type(intel_gpu.SHT_OPENCL_DEV_BINARY):
        heaps = dict(intel_gpu.kernel_heaps(program))
        names = (kernel, intel_gpu.EXTERNAL_FUNCTIONS) if kernel in heaps else ()
        yield from ((name, heaps[name]) for name in names if name in heaps)
        return
    sections = SectionTable(binary)
    home = next((n for n, name in enumerate(sections.names()) if name == f".text.{kernel}"), None)
    if home is None:
        return
    code, references = sections.content(home), References(binary)
    yield kernel, code
    for one in reached([Extent(home, 0, len(code), 0, True)], references.referred_to):
        if one.is_code and one.section != home:
            name = references.name(one)
            yield name, sections.content(one.section).slice(one.start, one.size, name)
