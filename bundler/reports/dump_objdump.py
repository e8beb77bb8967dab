"""A kernel and its callees in AMD's or a CPU's machine code, through llvm-objdump.

A linked file has no relocations for its calls, so they are followed in the tool's own text.
"""

import re
from collections.abc import Iterator

from ...formats.base.errors import FormatError
from ...formats.base.graph import reached
from ...formats.base.region import Region
from ...formats.code import amdgpu
from ...formats.elf import structs as elf
from ...formats.elf.references import Extent, References
from ..system.disassemblers import INPUT, LLVM_OBJDUMP, holding

_WINDOW = 32 << 10  # so many bytes take no longer than starting the tool again for a neighbour
_SECTION = re.compile(r"^Disassembly of section (.*):$", re.MULTILINE)
_ADDRESS = re.compile(r"([0-9a-f]{16}) <|\s*([0-9a-f]+):\s|.*// ([0-9A-F]{12}):")
_TARGET = re.compile(r"\s0x([0-9a-f]+) <(.*)>$", re.MULTILINE)
# AMD's code takes the address of its next instruction, and adds the distance to the target.
_PC_RELATIVE = re.compile(
    r"s_get_?pc_[bi]64 s\[(\d+):\d+\]\s*// ([0-9A-F]+):.*\n(?:.*\n){0,3}?"
    r"\s*s_add\w*_u(?:32|64) s\[?\1\b[^,]*, [^,]*, (?:lit\w*\()?(-?(?:0x[0-9a-f]+|\d+))"
)
_INSTRUCTION, _POINTER = 4, 8


def kernel_text(code: Region, kernel: str) -> str:
    """Return the tool's lines for a kernel and for all that it calls; "" if it is not there."""
    references = References(code)
    if not (root := references.named(kernel)):
        return ""
    with holding(code) as folder:
        listing = _Listing(code, references, folder)
        # Functions without symbols last up to the next one, so the first of a run holds the rest.
        by_end: dict[tuple[int, int], Extent] = {}
        for one in reached([root], listing.referred_to):
            end = one.section, one.start + one.size
            by_end[end] = min(one, by_end.get(end, one))
        return "\n".join(listing.text(one) for one in by_end.values() if one.is_code)


class _Listing:
    """The text of an image's functions, which is asked of the tool a stretch at a time."""

    def __init__(self, code: Region, references: References, folder: str) -> None:
        self._references, self._folder = references, folder
        self._section_names = list(references.sections.names())
        self._stretches: list[tuple[int, range, list[tuple[int, str]]]] = []
        self._options = ["--disassemble", "--disassemble-zeroes", "--reloc"]
        if references.sections.file_header.e_machine == elf.EM_AMDGPU:
            # With this, a copy that is too old for the processor fails, and does not guess.
            processor = amdgpu.processor(code).partition(":")[0]
            self._options += [f"--mcpu={processor}"] if processor else []

    def text(self, function: Extent) -> str:
        """Return the lines of one function."""
        start, end = function.start, function.start + function.size
        for section, addresses, lines in self._stretches:  # noqa: B007 - used after the loop
            if section == function.section and start in addresses and end <= addresses.stop:
                break
        else:
            addresses = range(start, max(end, start + _WINDOW))
            lines = list(self._lines(function.section, addresses))
            self._stretches.append((function.section, addresses, lines))
        if text := "".join(f"{line}\n" for address, line in lines if start <= address < end):
            return text
        raise FormatError(f"llvm-objdump finds no code at {start:#x}")

    def _lines(self, section: int, addresses: range) -> Iterator[tuple[int, str]]:
        # Addresses choose the code, as a name from the file must not become an argument.
        limits = [f"--start-address={addresses.start}", f"--stop-address={addresses.stop}"]
        output = LLVM_OBJDUMP.run([*self._options, *limits, INPUT], self._folder)
        _, *pieces = _SECTION.split(output)
        text = dict(zip(pieces[::2], pieces[1::2], strict=True)).get(self._section_names[section])
        address = -1
        for line in filter(None, (text or "").split("\n")):
            if found := _ADDRESS.match(line):
                address = int(found[1] or found[2] or found[3], 16)
            yield address, line

    def referred_to(self, one: Extent) -> Iterator[Extent]:
        """Yield the functions and variables that a function or a variable names."""
        references = self._references
        yield from references.referred_to(one)
        if not one.is_code:
            return
        text = self.text(one)
        targets = list(_pc_relative(text))
        for address, name in _TARGET.findall(text):
            if name.endswith("@plt"):
                yield from filter(None, [references.named(name.removesuffix("@plt"))])
            else:
                targets.append(int(address, 16))
        for target in targets:
            section = references.section_at(target) if references.is_linked else one.section
            if section == one.section and one.start <= target < one.start + one.size:
                continue
            if found := references.holding(section, target):
                yield found
            elif references.is_linked and section:
                yield references.unnamed(section, target, _POINTER)


def _pc_relative(text: str) -> Iterator[int]:
    for _, address, literal in _PC_RELATIVE.findall(text):
        distance = (int(literal, 0) + (1 << 31)) % (1 << 32) - (1 << 31)
        yield int(address, 16) + _INSTRUCTION + distance
