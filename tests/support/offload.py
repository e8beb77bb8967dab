"""Offload binaries that no packaged tool writes, spelled out, and damaged copies of files."""

import random
import struct

import offbin

from . import FIXTURES

LLVM = FIXTURES / "llvm"


def version_2(*entries):
    """Each entry is (image kind, offload kind, flags, strings, image)."""
    pairs_at = 32 + 40 * len(entries)
    data_at = pairs_at + 24 * sum(len(entry[3]) for entry in entries)
    table = pairs = data = b""
    for image_kind, offload_kind, flags, strings, image in entries:
        first = pairs_at + len(pairs)
        for key, value in strings.items():
            at = data_at + len(data)
            pairs += struct.pack("<3Q", at, at + len(key) + 1, len(value))
            data += f"{key}\0{value}\0".encode()
        places = first, len(strings), data_at + len(data), len(image)
        table += struct.pack("<HHI4Q", image_kind, offload_kind, flags, *places)
        data += image
    data += bytes(-len(data) % 8)
    header = b"\x10\xff\x10\xad" + struct.pack("<I3Q", 2, data_at + len(data), 32, len(entries))
    return header + table + pairs + data


def written(folder, inputs, format, **options):
    offbin.wrap(inputs, folder / "written", format=format, **options)
    return (folder / "written").read_bytes()


def rewritten(folder, source, format):
    """Through `extract` and its table."""
    return written(folder, offbin.extract(offbin.open(source).images, folder / "images"), format)


def counts_after_damage(data, within=None):
    """The numbers of images in those cut or changed copies that are not refused."""
    generator = random.Random(len(data))
    copies = [data[:length] for length in generator.sample(range(len(data)), 20)]
    for offset in generator.choices(within or range(len(data)), k=100):
        changed = data[offset] ^ generator.randrange(1, 256)
        copies.append(data[:offset] + bytes([changed]) + data[offset + 1 :])
    counts = set()
    for copy in copies:
        try:
            images = offbin.open(copy).images
            for image in images:
                image.payload.read(), dict(image.properties), image.kernels
        except offbin.OffbinError:
            continue
        counts.add(len(images))
    return counts
