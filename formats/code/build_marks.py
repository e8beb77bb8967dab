"""The numbers that compilers put into names, and that change with the build folder or the run."""

import re
from collections.abc import Iterator

from ..base.region import Region
from ..elf import structs as elf
from ..elf.file import ElfFile

# What comes before the number, and the number.
_MARKS = [
    (rb"_GLOBAL__N__", rb"[0-9a-f]{8}(?=_\d)"),  # nvcc: a hash of the source's path
    (rb"_INTERNAL_", rb"[0-9a-f]{8}(?=_\d)"),
    (rb"__nv_static_", rb"\d+__[0-9a-f]{8}(?=_\d)"),
    (rb"__hip_cuid_", rb"[0-9a-f]{8,16}"),  # clang: a hash of the path and the options
    (rb"__omp_offloading_", rb"[0-9a-f]+_[0-9a-f]+(?=_)"),  # the source's device and inode
    (rb"uid", rb"[0-9a-f]{16}(?=___)"),  # DPC++: random
]
_PATTERNS = [(re.compile(before + number), before) for before, number in _MARKS]
_MANGLED = 3  # so many of the first marks stand within mangled names, whose lengths must stay
_STARTS = [before.decode() for before, _ in _MARKS]
# The sections whose order and content follow from the hashes of the names.
_OF_NAMES = (elf.SHT_HASH, elf.SHT_GNU_HASH, elf.SHT_DYNSYM, elf.SHT_SYMTAB, elf.SHT_STRTAB)


def unmarked_name(name: str) -> str:
    """Return the name with each mark set to zero. A mangled name still demangles."""
    if not any(start in name for start in _STARTS):
        return name
    text = name.encode(errors="surrogateescape")
    for pattern, _ in _PATTERNS[:_MANGLED]:
        text = pattern.sub(lambda found: found[0][:-8] + b"0" * 8, text)
    return _unmarked(text, _MANGLED).decode(errors="surrogateescape")


def _unmarked(data: bytes, first: int = 0) -> bytes:
    for pattern, before in _PATTERNS[first:]:
        data = pattern.sub(before + b"0", data)
    return data


def unmarked_code(data: Region) -> Iterator[bytes]:
    """Yield bytes that are equal for two images if only their marks differ."""
    if data.head(len(elf.MAGIC)) != elf.MAGIC or not _has_hashed_marks(data):
        yield _unmarked(data.read())
        return
    file, own = ElfFile(data), elf.EHDR.parse(data)
    yield repr((data.head(16), own.e_machine, own.e_flags)).encode()
    for name, header, content in file.sections:
        yield repr((unmarked_name(name), header.sh_type, header.sh_flags)).encode()
        if header.sh_type not in _OF_NAMES:
            yield b"%d:" % header.sh_size + _unmarked(content.read())
        elif header.sh_type in (elf.SHT_DYNSYM, elf.SHT_SYMTAB):
            yield b"".join(sorted(_symbols(content, file.sections[header.sh_link].data)))


def _has_hashed_marks(data: Region) -> bool:
    linked = elf.EHDR.parse(data).e_type == elf.ET_DYN
    return linked and any(data.find(mark) >= 0 for mark in (b"__hip_cuid_", b"__omp_offloading_"))


def _symbols(table: Region, names: Region) -> Iterator[bytes]:
    fields = ("st_name", "st_info", "st_other", "st_shndx", "st_value", "st_size")
    strings = names.read()
    marks = [(pattern, before) for pattern, before in _PATTERNS if pattern.search(strings)]
    for start, *rest in zip(*(elf.SYM.column(table, field) for field in fields), strict=True):
        name = strings[start : strings.find(b"\0", start)]
        for pattern, before in marks:
            name = pattern.sub(before + b"0", name) if before in name else name
        yield name + b"\0%d %d %d %d %d\0" % tuple(rest)
