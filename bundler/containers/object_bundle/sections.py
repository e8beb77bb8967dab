"""Object bundles: a host object with one more section for each entry."""

import re
from collections.abc import Sequence

from ....formats.base.errors import UnsupportedError, within
from ....formats.base.pieces import Piece
from ....formats.base.region import Region, encode_name
from ....formats.elf import sections
from ....formats.elf.structs import MAGIC as ELF_MAGIC
from ....formats.offload.bundle import SECTION_PREFIX
from ....formats.offload.bundle_id import EntryId

# Intel's linker step finds here what device code defines, without unbundling it.
SYMBOLS_SECTION = ".tgtsym"
_SANITIZER_TABLES = rb"__[AMT]san(DeviceGlobal|Kernel)Metadata"
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
_COFF_STARTS = (b"\x64", b"\0", b"\x41\xa6", b"\x4e\xa6")


def is_object(data: Region) -> bool:
    """Return whether the bytes are an ELF or COFF object. Mach-O is refused."""
    head = data.head(64)
    if head.startswith(_MACH_O):
        raise UnsupportedError("Mach-O objects are not supported")
    if head.startswith(_COFF_STARTS):
        from ....formats.hosts import coff

        return bool(re.match(coff.OBJECT_START, head))
    return head.startswith(ELF_MAGIC)


def entries(data: Region) -> list[tuple[str, Region]]:
    """Return each entry's ID and content. The host's is zeros, as the object is its content."""
    if data.head(len(ELF_MAGIC)) == ELF_MAGIC:
        found = sections.with_prefix(data, SECTION_PREFIX)
    else:
        from ....formats.hosts import coff

        found = [(n, d) for n, d, _ in coff.sections(data) if n.startswith(SECTION_PREFIX)]
    return [(name.removeprefix(SECTION_PREFIX), content) for name, content in found]


def host_part(data: Region) -> list[Piece]:
    """Return the object without its entries."""
    return _rewrite(data, [])


def build(host: Region, parts: Sequence[tuple[EntryId, Piece]], symbols: bytes) -> list[Piece]:
    """Return the host object with these entries, which replace any that it has already."""
    added = [(SECTION_PREFIX + i.text, b"\0" if i.is_host else part, True) for i, part in parts]
    return _rewrite(host, [*added, (SYMBOLS_SECTION, symbols, False)] if symbols else added)


def _rewrite(data: Region, added: Sequence[tuple[str, Piece, bool]]) -> list[Piece]:
    if data.head(len(ELF_MAGIC)) == ELF_MAGIC:
        return sections.rewrite(data, SECTION_PREFIX, added)
    from ....formats.hosts import coff_sections

    return coff_sections.rewrite(data, SECTION_PREFIX, added)


def symbol_list(entry: EntryId, code: Region) -> bytes:
    """Return one entry's part of `SYMBOLS_SECTION`."""
    from ....formats.llvm import bitcode, definitions

    with within(entry.text):
        if entry.triple.startswith("spir") and code.head(len(bitcode.MAGIC)) == bitcode.MAGIC:
            names = definitions.from_records(code, spir_constants=False)
        else:
            names = definitions.defined(code)
    prefix = encode_name(entry.text) + b"."
    return b"".join(prefix + n + b"\0" for n in names if not re.fullmatch(_SANITIZER_TABLES, n))
