"""A section of three blobs, a table of their starts and ends, and a planner for them."""

from offbin.formats.base.region import Region
from offbin.formats.elf.file import ElfFile
from offbin.formats.elf.memory import memory_of, section_address
from offbin.formats.elf.rewrite.edits import Content, Edit, Move, Place
from offbin.formats.elf.structs import XWORD

BLOBS = [b"abcd" * 20_000, b"efgh" * 10_000, b"ijkl" * 15_000]
SOURCE = """
    .section blobs, "a"
    .balign 16
one: .fill 20000, 4, 0x64636261
    .size one, . - one
two: .fill 10000, 4, 0x68676665
    .size two, . - two
three: .fill 15000, 4, 0x6c6b6a69
    .size three, . - three
.Lend:
    .section after, "a"
    .quad 1
    .section records_table, "aw"
    .balign 8
    .globl records
    .hidden records
records: .quad one, two, two, three, three, .Lend
    .section .note.GNU-stack, "", @progbits
"""


def parse(content):
    return ElfFile(Region(content))


def written(pieces):
    return b"".join(p if isinstance(p, bytes) else b"".join(p.chunks()) for p in pieces)


def index_of(file, name):
    return [section.name for section in file.sections].index(name)


def records(file):
    """The address of each record, and its two pointers."""
    start = section_address(file, index_of(file, "records_table"))
    words = [word.value for word in memory_of(file).table(XWORD, start, start + 48)]
    return [(start + 8 * n, words[n], words[n + 1]) for n in (0, 2, 4)]


def replacing(file, blobs):
    """None removes a blob."""
    index = index_of(file, "blobs")
    base, edit, moves, size = section_address(file, index), Edit(), [], 0
    for (slot, begin, end), blob in zip(records(file), blobs, strict=True):
        edit.pointers[slot] = edit.pointers[slot + 8] = 0
        if blob is not None:
            if begin:
                moves.append(Move(begin - base, end - begin, size, len(blob)))
            edit.pointers[slot] = Place(index, size)
            size += len(blob)
            edit.pointers[slot + 8] = Place(index, size)
    edit.sections[index] = Content([blob for blob in blobs if blob], 16, moves)
    return edit
