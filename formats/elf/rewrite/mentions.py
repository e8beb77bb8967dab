"""The addresses that the code of a linked x86-64 file names, where no relocation shows them.

The code is searched for the bytes of such instructions, and is not decoded. So no instruction of
these forms is missed, but a hit may be a part of another instruction.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...base.memory import Mapping
from ...base.region import CHUNK
from .. import structs as elf
from ..file import ElfFile
from ..memory import loaded_sections

NUMBER_SIZE = 4
# A ModRM byte that says "relative to the next instruction", and the distance. The opcode before it
# is that of lea, or of a load: mov, movzx, movsx, movups, movaps, movq or movdqu.
_RELATIVE = re.compile(
    rb"[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?<=[\x8d\x8a\x8b\xb6\xb7\x63\x10\x28\x7e\x6f].)(?=....)",
    re.DOTALL,
)
_LEA, _WIDE_PREFIXES = 0x8D, (0x48, 0x4C)
# movabs and a distance of less than 1 TiB, after one of two prefixes.
_MOVABS = re.compile(rb"[\xb8-\xbf](?<=[\x48\x49].)(?=(.{5}(?:\0\0\0|\xff\xff\xff)))", re.DOTALL)
_MOV_IMMEDIATE = re.compile(rb"[\xb8-\xbf](?=(....))", re.DOTALL)
_LONGEST = 10  # movabs
_NEAR = 128  # code of the large model takes its own address, and adds the distance to the GOT
_GOT_SECTIONS = (".got", ".got.plt")


class Mentions(NamedTuple):
    """Addresses of data, each with the address of one instruction that names it."""

    taken: dict[int, int]  # by a 64-bit lea, a form that seldom arises by chance
    formed: dict[int, int]  # by a number: a distance from the GOT, or a fixed address
    read: dict[int, int]
    numbers: dict[int, int]  # at a fixed address, any four bytes that lie in the range of the data


_found: WeakKeyDictionary[ElfFile, Mentions] = WeakKeyDictionary()


def mentions(file: ElfFile) -> Mentions:
    """Return what the file's code names. Each file is searched once."""
    if file not in _found:
        _found[file] = _search(file)
    return _found[file]


def windows(areas: Iterable[Mapping], overlap: int) -> Iterator[tuple[int, bytes]]:
    """Yield copies of a few megabytes, so that the pages of a large file do not stay resident."""
    for address, data in areas:
        for offset in range(0, len(data), CHUNK):
            size = min(CHUNK + overlap, len(data) - offset)
            yield address + offset, data.slice(offset, size, "section").read()
            if len(data) >= CHUNK:
                data.release()


def _search(file: ElfFile) -> Mentions:
    code, bounds = [], []
    for section, mapping in loaded_sections(file):
        if section.header.sh_flags & elf.SHF_EXECINSTR:
            code.append(mapping)
        elif section.header.sh_type == elf.SHT_PROGBITS and section.name != ".interp":
            bounds += [mapping.address, mapping.address + len(mapping.data)]
    data = range(min(bounds, default=0), max(bounds, default=0) + 1)
    # Linkers differ in where the GOT's base is. Code that counts from it has to find it first.
    bases = {
        header.sh_addr + end
        for name, header, _ in file.sections
        if name in _GOT_SECTIONS
        for end in (0, header.sh_size)
    }
    found, is_fixed = Mentions({}, {}, {}, {}), file.header.e_type == elf.ET_EXEC
    for address, window in windows(code, _LONGEST):
        _note_relative(address, window, data, found)
        if is_fixed:
            _note_fixed(address, window, data, found)
    if is_fixed or _finds_the_got(code, found.taken, bases):
        origins = bases | {0} if is_fixed else bases
        for address, window in windows(code, _LONGEST):
            for match in _MOVABS.finditer(window):
                distance = int.from_bytes(match[1], "little", signed=True)
                found.formed.update((at + distance, address + match.start()) for at in origins)
    return found


def _finds_the_got(code: Sequence[Mapping], taken: dict[int, int], bases: set[int]) -> bool:
    if not bases.isdisjoint(taken):
        return True
    for address, data in code:
        for target, instruction in taken.items():
            if 0 <= instruction - target < _NEAR and 0 <= (offset := target - address) < len(data):
                start = max(offset - _NEAR, 0)
                near = data.slice(start, min(3 * _NEAR, len(data) - start), "code").read()
                if any(elf.XWORD.pack((base - target) % (1 << 64)) in near for base in bases):
                    return True
    return False


def _note_relative(address: int, window: bytes, data: range, found: Mentions) -> None:
    for match in _RELATIVE.finditer(window):
        at = match.end()
        distance = int.from_bytes(window[at : at + NUMBER_SIZE], "little", signed=True)
        target = address + at + NUMBER_SIZE + distance
        if window[at - 2] == _LEA and window[at - 3] in _WIDE_PREFIXES:
            found.taken[target] = address + at - 2
        elif target in data:
            found.read[target] = address + at - 2


def _note_fixed(address: int, window: bytes, data: range, found: Mentions) -> None:
    for match in _MOV_IMMEDIATE.finditer(window):
        if (value := int.from_bytes(match[1], "little")) in data:
            found.formed[value] = address + match.start()
    for first in range(NUMBER_SIZE):
        view = memoryview(window)[first:]
        values = view[: len(view) - len(view) % NUMBER_SIZE].cast("I")
        start = address + first
        places = range(start, start + len(view), NUMBER_SIZE)
        found.numbers.update(pair for pair in zip(values, places, strict=False) if pair[0] in data)
