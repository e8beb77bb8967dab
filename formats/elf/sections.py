"""Finding, adding and removing sections of an existing file. No section changes its index."""

from collections.abc import Sequence

from ..base import limits
from ..base.errors import FormatError
from ..base.pieces import Piece
from ..base.region import Region, align, decode_name, encode_name
from . import structs as elf
from .file import ElfFile

SHF_EXCLUDE = 0x80000000
_MAX_FILE_ALIGNMENT = 4096


def with_prefix(data: Region, prefix: str) -> list[tuple[str, Region]]:
    """The sections so named. The others are not decoded, which tells in a large archive."""
    header = elf.EHDR.parse(data)
    usual = (header.ei_class, header.ei_data, header.e_shentsize)
    if usual != (elf.ELFCLASS64, elf.ELFDATA2LSB, elf.SHDR.size) or not (
        0 < header.e_shstrndx < header.e_shnum
    ):
        return [(n, d) for n, _, d in ElfFile(data).sections if n.startswith(prefix)]
    table = data.slice(header.e_shoff, header.e_shnum * elf.SHDR.size, "section header table")

    def content(index: int, what: str) -> Region:
        entry = elf.SHDR.parse(table, index * elf.SHDR.size)
        return data.slice(entry.sh_offset, entry.sh_size, what)

    names, wanted = content(header.e_shstrndx, "section name table").read(), encode_name(prefix)
    starts = elf.SHDR.column(table, "sh_name")
    if max(starts) > names.rfind(b"\0"):
        raise FormatError("a section name runs past the end of its table")
    found, allowance = [], limits.sharing(len(data), "its sections")
    for index in [n for n, start in enumerate(starts) if names.startswith(wanted, start)]:
        name = decode_name(names[starts[index] : names.index(b"\0", starts[index])])
        section = content(index, f"section {name}")
        allowance.spend(len(name) + len(section))
        found.append((name, section))
    return found


def rewrite(data: Region, removed: str, added: Sequence[tuple[str, Piece, bool]]) -> list[Piece]:
    """Without the unloaded sections whose names start with `removed`, and with those `added`.

    Each of these has its name, its content, and whether the linker is to drop it.
    """
    file = ElfFile(data)
    if not file.sections:
        raise FormatError("ELF header: no sections")
    headers, contents = _kept(file, removed)
    names_index = file.header.e_shstrndx
    if names_index == elf.SHN_XINDEX:
        names_index = file.sections[0].header.sh_link
    names = file.sections[names_index].data.read()
    for name, content, excluded in added:
        flags = SHF_EXCLUDE * excluded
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
    """The headers, and by index the contents that get a new place.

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
