"""kpack archives of our own code objects, in the bytes that ROCm's writer gives them."""

import struct

import msgpack
import zstandard

import offbin

from . import FIXTURES

STUB = FIXTURES / "kpack/libtwo.so"
UNSPLIT = FIXTURES / "llvm/hip22_ccob3_stripped.so"  # two units, each for gfx1100 and gfx906


def code(target):
    """The code objects of the stub's units for one GPU, by key."""
    own = [image for image in offbin.open(UNSPLIT).images if image.target == target]
    return {f"lib/libtwo.so#{n}": {target: image.payload.read()} for n, image in enumerate(own)}


def archive(units, compress=False, **changed):
    """`units` has the bytes by key and target. `changed` replaces values of the index."""
    blobs, toc = [], {}
    for key, builds in units.items():
        for target, data in builds.items():
            entry = {"type": "hsaco", "ordinal": len(blobs), "original_size": len(data)}
            toc.setdefault(key, {})[target] = entry
            blobs.append(data)
    targets = sorted({target for builds in units.values() for target in builds})
    index = {"format_version": 1, "group_name": "two", "gfx_arch_family": targets[0]}
    index |= {"gfx_arches": targets, "toc": toc}
    if compress:
        frames = map(zstandard.compress, blobs)
        body = struct.pack("<I", len(blobs))
        body += b"".join(struct.pack("<I", len(frame)) + frame for frame in frames)
        index |= {
            "compression_scheme": "zstd-per-kernel",
            "zstd_offset": 64,
            "zstd_size": len(body),
        }
    else:
        body, places = b"", []
        for blob in blobs:
            places.append({"offset": 64 + len(body), "size": len(blob)})
            body += blob
        index |= {"compression_scheme": "none", "blobs": places}
    head = struct.pack("<4sIQ", b"KPAK", 1, 64 + len(body)).ljust(64, b"\0")
    return head + body + msgpack.packb(index | changed)
