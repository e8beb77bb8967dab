"""Finding, adding and removing sections of an existing file (the gABI's "Sections").

No section changes its index.
"""

from collections.abc import Sequence

from ..base.errors import FormatError
from ..base.pieces import Piece
from ..base.region import Region, align, encode_name
from . import structs as elf
from .file import ElfFile, SectionTable, parse_header

SHF_EXCLUDE = 0x80000000
_MAX_FILE_ALIGNMENT = 4096


def with_prefix(data: Region, prefix: str) -> list[tuple[str, Region]]:
    """Return the name and the bytes of each section whose name starts with `prefix`.

    The other sections are not decoded, which saves much time in a large archive.
    """
    header = parse_header(data)
    if not header.e_shoff:
        ElfFile(data)  # raises unless it is a sound linked file, which needs no sections
        return []
    return SectionTable(data, header).with_prefix(prefix)


def rewrite(data: Region, removed: str, added: Sequence[tuple[str, Piece, bool]]) -> list[Piece]:
    """Return the file with some sections that are not loaded removed, and others added.

    Those whose names start with `removed` go. Each item of `added` is a name, a content, and
    whether the linker is to drop the section.
    """
    file = ElfFile(data)
    if not file.sections:
        raise FormatError("ELF header: no sections")
    headers, contents = _kept(file, removed)
    names_index = SectionTable(data, file.header).names_index
    names = file.sections[names_index].data.read()
    for name, content, excluded in added:
        flags = SHF_EXCLUDE if excluded else 0
        contents[len(headers)] = content
        headers.append(_header(sh_name=len(names), sh_flags=flags))
        names += encode_name(name) + b"\0"
    contents[names_index] = names

    # Segments pin what they hold, so a linked file keeps its bytes and only grows.
    position = len(data) if file.segments else elf.EHDR.size
    pieces: list[Piece] = [data.slice(elf.EHDR.size, position - elf.EHDR.size, "ELF file")]
    for index, content in contents.items():
        header = headers[index]
        start = align(position, min(header["sh_addralign"], _MAX_FILE_ALIGNMENT) or 1)
        header["sh_offset"] = start
        if header["sh_type"] != elf.SHT_NOBITS:
            header["sh_size"] = len(content)
        pieces += [bytes(start - position), content]
        position = start + len(content)

    extended = len(headers) >= elf.SHN_LORESERVE
    headers[0]["sh_size"] = len(headers) if extended else 0
    table = align(position, 8)
    first = file.header._replace(e_shoff=table, e_shnum=0 if extended else len(headers))
    rows = b"".join([elf.SHDR.build(**header) for header in headers])
    return [elf.EHDR.pack(*first), *pieces, bytes(table - position), rows]


def _header(**fields: int) -> dict[str, int]:
    return {"sh_type": elf.SHT_PROGBITS, "sh_addralign": 1, **fields}


def _kept(file: ElfFile, removed: str) -> tuple[list[dict[str, int]], dict[int, Piece]]:
    """Return the headers that stay and, by index, the contents that get a new place.

    A removed section that others follow, or that a symbol names, as after `ld -r`, stays as an
    empty and nameless one.
    """
    gone = {
        index
        for index, (name, header, _) in enumerate(file.sections)
        if name.startswith(removed)
        and header.sh_type == elf.SHT_PROGBITS
        and not header.sh_flags & elf.SHF_ALLOC
    }
    count = len(file.sections)
    named = set()
    for _, header, table in file.sections if gone else ():
        if header.sh_type == elf.SHT_SYMTAB:
            named |= set(elf.SYM.column(table, "st_shndx"))
        elif header.sh_type == elf.SHT_SYMTAB_SHNDX:
            named |= set(elf.SHNDX.column(table, "shndx"))
    while count > 1 and count - 1 in gone and count - 1 not in named:
        count -= 1
    headers, contents = [], dict[int, Piece]()
    for index, (_, header, content) in enumerate(file.sections[:count]):
        headers.append(_header(sh_flags=SHF_EXCLUDE) if index in gone else header._asdict())
        if index in gone:
            contents[index] = b""
        elif not file.segments and header.sh_type != elf.SHT_NULL:
            contents[index] = content
    return headers, contents
