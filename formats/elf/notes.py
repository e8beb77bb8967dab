"""Notes, as the gABI ("Note Section") and the Linux extensions to it define them."""

from collections.abc import Iterator
from typing import NamedTuple

from construct import Int32ul, Padding, Struct

from ..base.layout import Layout, RawLayout
from ..base.region import Region, align


class Header(NamedTuple):
    """The start of a note, `Elf64_Nhdr`."""

    n_namesz: int
    n_descsz: int
    n_type: int


HEADER = Layout(
    "note", Header, Struct("n_namesz" / Int32ul, "n_descsz" / Int32ul, "n_type" / Int32ul)
)
GNU_PROPERTY = RawLayout(
    "GNU property",
    Struct("pr_type" / Int32ul, "pr_datasz" / Int32ul, "pr_data" / Int32ul, Padding(4)),
)
ALIGNMENT = 4
_NT_GNU_PROPERTY_TYPE_0 = 5


def parse(section: Region) -> Iterator[tuple[bytes, int, Region]]:
    """Yield the owner, type and content of each note in a section."""
    offset = 0
    while offset + HEADER.size <= len(section):
        note = HEADER.parse(section, offset)
        owner = section.slice(offset + HEADER.size, note.n_namesz, "note").read()
        offset += HEADER.size + align(note.n_namesz, ALIGNMENT)
        yield owner.rstrip(b"\0"), note.n_type, section.slice(offset, note.n_descsz, "note")
        offset += align(note.n_descsz, ALIGNMENT)


def build(owner: bytes, n_type: int, content: bytes) -> bytes:
    """Return one note, with its padding."""
    name = owner + b"\0"
    head = HEADER.build(n_namesz=len(name), n_descsz=len(content), n_type=n_type)
    return head + b"".join(field + bytes(-len(field) % ALIGNMENT) for field in (name, content))


def gnu_property(pr_type: int, bits: int) -> bytes:
    """Return the note that states one 32-bit property of a program."""
    content = GNU_PROPERTY.build(pr_type=pr_type, pr_datasz=4, pr_data=bits)
    return build(b"GNU", _NT_GNU_PROPERTY_TYPE_0, content)
