"""Adding and removing sections of a COFF object ("PE Format"). No section changes its number."""

from collections.abc import Sequence

from ..base.errors import FormatError, UnsupportedError
from ..base.pieces import Piece, total_size
from ..base.region import Region, encode_name
from . import coff

_POINTERS = ("PointerToRawData", "PointerToRelocations", "PointerToLinenumbers")
_READABLE = 0x40000000
_MAX_SECTIONS, _MAX_DECIMAL_OFFSET = 0xFEFF, 9_999_999


def rewrite(data: Region, removed: str, added: Sequence[tuple[str, Piece, bool]]) -> list[Piece]:
    """Return the object with sections removed and added, as `elf.sections.rewrite` does.

    A removed section always stays as an empty and nameless one.
    """
    layout, symbol_size = coff.header_layout(data)
    header, sections = layout.parse(data), coff.sections(data)
    count = len(sections) + len(added)
    if count > _MAX_SECTIONS and layout is not coff.BIG_HEADER:
        raise UnsupportedError("the COFF object has no room for more sections; use /bigobj")
    table = data.slice(layout.size, len(sections) * coff.SECTION_HEADER.size, "COFF section table")
    rows = [row._asdict() for row in coff.SECTION_HEADER.parse_table(table.view())]
    symbols_at = header.PointerToSymbolTable or len(data)
    symbols = data.slice(symbols_at, header.NumberOfSymbols * symbol_size, "COFF symbols")
    strings = _strings(data, symbols_at + len(symbols))

    cuts = []
    for row, section in zip(rows, sections, strict=True):
        if section.name.startswith(removed) and not section.loaded:
            if section.data:
                cuts.append((row["PointerToRawData"], len(section.data)))
            row.clear()
            row["Characteristics"] = _READABLE | coff.LNK_REMOVE
    body: list[Piece] = []
    position = layout.size + len(table)
    for start, size in [*sorted(cuts), (symbols_at, 0)]:
        body.append(data.slice(position, start - position, "COFF section data"))
        position = start + size
    for row in rows:
        for name in _POINTERS:
            if old := row.get(name):
                shift = len(added) * coff.SECTION_HEADER.size - sum(
                    size for at, size in cuts if at < old
                )
                if not 0 <= old + shift < 1 << 32:
                    raise FormatError(f"a COFF section's {name} is damaged")
                row[name] = old + shift

    position = layout.size + count * coff.SECTION_HEADER.size + total_size(body)
    for name, content, excluded in added:
        rows.append(
            {
                "Name": _long_name(coff.STRING_TABLE.size + len(strings)),
                "SizeOfRawData": len(content),
                "PointerToRawData": position if len(content) else 0,
                "Characteristics": _READABLE | (coff.LNK_REMOVE if excluded else 0),
            }
        )
        strings += encode_name(name) + b"\0"
        body.append(content)
        position += len(content)
    if position >= 1 << 32:
        raise UnsupportedError("a COFF object holds less than 4 GiB")

    first = bytearray(data.head(layout.size))  # patched, since the layout leaves fields out
    for name, value in (("NumberOfSections", count), ("PointerToSymbolTable", position)):
        field, at = getattr(layout.schema, name).build(value), layout.offsets[name]
        first[at : at + len(field)] = field
    head = bytes(first) + b"".join([coff.SECTION_HEADER.build(**row) for row in rows])
    return [
        head,
        *body,
        symbols,
        coff.STRING_TABLE.build(value=coff.STRING_TABLE.size + len(strings)),
        strings,
    ]


def _strings(data: Region, offset: int) -> bytes:
    size = coff.STRING_TABLE.parse(data, offset).value if offset < len(data) else 0
    if size <= coff.STRING_TABLE.size:
        return b""
    return data.slice(
        offset + coff.STRING_TABLE.size, size - coff.STRING_TABLE.size, coff.STRING_TABLE.name
    ).read()


def _long_name(offset: int) -> bytes:
    if offset <= _MAX_DECIMAL_OFFSET:
        return b"/%d" % offset
    return b"//" + bytes(coff.BASE64[offset >> shift & 63] for shift in range(30, -1, -6))
