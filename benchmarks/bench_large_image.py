"""One compressed image of 150 MB and one of 450 MB, in each container that compresses.

The peak memory must be the same for both. A bundle's includes its zstd window of 128 MiB.
"""

import random
import shutil
import struct
import subprocess

from harness import FIXTURES, OFFBIN, measure

from support import kpack

MEGABYTES = (150, 450)
COMMANDS = ("ls", "kernels", "size", "verify", "extract -o images")
_OP_SOURCE_CONTINUED = 2


def filler(megabytes, words):
    """Pieces of a megabyte, which compress about as well as code does."""
    choose = random.Random(0).choices
    blocks = [b"".join(choose(words, k=10**6 // len(words[0]))) for _ in range(20)]
    return [blocks[number % len(blocks)] for number in range(megabytes)]


def machine_code(start, megabytes):
    words = [random.Random(seed).randbytes(32) for seed in range(512)]
    return b"".join([start, *filler(megabytes, words)])


def ptx(megabytes):
    lines = [b"add.s32 %%r%04d, %%r%04d, %06d;\n" % (n, n * 7, n * 991) for n in range(512)]
    text = (FIXTURES / "cuda/axpy_sm80.ptx").read_bytes()
    return b"".join([text, b".entry long()\n{\n", *filler(megabytes, lines), b"}\n"])


def spirv(megabytes):
    start = struct.pack("<HH", _OP_SOURCE_CONTINUED, 8)
    words = [start + random.Random(seed).randbytes(28) for seed in range(512)]
    return b"".join(
        [(FIXTURES / "tables/sycl/0_spir64.spv").read_bytes(), *filler(megabytes, words)]
    )


def cubin(megabytes):
    return machine_code((FIXTURES / "cuda/axpy_sm80.cubin").read_bytes(), megabytes)


def hsaco(megabytes):
    return machine_code(kpack.code("gfx906")["lib/libtwo.so#0"]["gfx906"], megabytes)


def wrapped(code, *options):
    def write(megabytes, path):
        plain = path.with_name("plain")
        plain.write_bytes(code(megabytes))
        command = [OFFBIN, "wrap", plain, "--compress", *options, "-o", path]
        subprocess.run(command, check=True, capture_output=True)

    return write


def write_kpack(megabytes, path):
    path.write_bytes(kpack.archive({"lib.so#0": {"gfx906": hsaco(megabytes)}}, compress=True))


ZSTD, LZ4 = (("--format=fatbin", f"--runtime=cuda={v}") for v in ("13.0", "12.0"))
SHAPES = {
    "cubin, zstd": wrapped(cubin, *ZSTD, "--level=1"),
    "cubin, LZ4": wrapped(cubin, *LZ4),
    "PTX, zstd": wrapped(ptx, *ZSTD, "--level=1"),
    "PTX, LZ4": wrapped(ptx, *LZ4),
    "compressed bundle": wrapped(hsaco, "--format=bundle"),
    "SYCL, zstd": wrapped(spirv, "--sycl-abi=9", "--level=1"),
    "kpack": write_kpack,
}


def run(scratch):
    paths = [scratch / f"{megabytes}.bin" for megabytes in MEGABYTES]
    for shape, write in SHAPES.items():
        for megabytes, path in zip(MEGABYTES, paths, strict=True):
            write(megabytes, path)
        for command in COMMANDS:
            for megabytes, path in zip(MEGABYTES, paths, strict=True):
                cost = measure([[OFFBIN, *command.split(), path]], scratch)
                shutil.rmtree(scratch / "images", ignore_errors=True)
                tool = f"offbin {command.split()[0]}, {megabytes} MB"
                print(f"| {shape} | {tool} | {cost.seconds:.3f} | | {cost.megabytes:.0f} |")
                shape = ""
