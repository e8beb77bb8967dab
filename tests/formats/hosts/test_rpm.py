"""The stripped payload, which rpm writes for a package that has a file of 4 GiB."""

import stat
import struct

import offbin
from support.tars import CUBIN, LIBRARY, marks, names

FILE, FOLDER, LINK = stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK
# Each has a name, a mode, an inode, its stated size, and the content in the payload.
FILES = [
    ("lib", FOLDER, 1, 4096, b""),
    ("a.so", FILE, 2, len(LIBRARY), b""),
    ("b.so", FILE, 2, len(LIBRARY), LIBRARY),
    ("c.so", LINK, 3, 5, b"a.so1"),
    ("k.cubin", FILE, 4, len(CUBIN), CUBIN),
]


def header(tags):
    index = values = b""
    for tag, (count, stored) in tags.items():
        index += struct.pack(">4I", tag, 0, len(values), count)
        values += stored
    return b"\x8e\xad\xe8\x01" + struct.pack(">3I", 0, len(tags), len(values)) + index + values


def padded(data):
    return data + bytes(-len(data) % 4)


def package():
    base_names, modes, inodes, sizes, contents = zip(*FILES, strict=True)
    count = len(FILES)
    tags = dict.fromkeys((1037, 1095, 1116), (count, bytes(4 * count)))
    for tag, code, column in ((1030, "H", modes), (1096, "I", inodes), (5008, "Q", sizes)):
        tags[tag] = count, struct.pack(f">{count}{code}", *column)
    tags |= {1117: (count, "\0".join([*base_names, ""]).encode()), 1118: (1, b"/usr/\0")}
    payload = b"".join(padded(b"07070X%08x" % n) + padded(one) for n, one in enumerate(contents))
    trailer = b"070701" + b"0" * 88 + b"%08x%08x" % (11, 0) + b"TRAILER!!!\0"
    return b"\xed\xab\xee\xdb" + bytes(92) + header({}) + header(tags) + payload + trailer


def test_names_and_sizes_come_from_the_header():
    fat = offbin.open(package())
    assert (names(fat), len(fat.images), marks(fat)) == (["usr/a.so", "usr/k.cubin"], 6, [])


def test_a_number_that_the_header_lacks():
    fat = offbin.open(package().replace(b"07070X00000004", b"07070X00000005"))
    assert names(fat) == ["usr/a.so"]
    assert "cpio header" in marks(fat)[0]
