"""Sound files of every format, where their headers lie, and seeded ways to damage them."""

import contextlib
import re
import shutil
import warnings
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import offbin
from offbin.formats.base.layout import Layout
from offbin.formats.base.memory import Memory
from offbin.formats.base.region import Region
from offbin.formats.elf import structs as elf
from offbin.formats.elf.file import ElfFile
from offbin.formats.hosts import zip as zip_format

from . import FIXTURES
from .samples import POSTLINK, wheel

_NO_INPUT = (".md", ".json", ".py")
_LOOSE = ("f_4.spv", "f_4.bc", "f_4.prop", "f_4.sym", "spv.table", "wrapper.o", "wrapper.bc")
_TELLING_SECTIONS = (".tgt", ".hip", ".nv", "__nv", ".llvm.off", "__CLANG", ".rela", ".dyn")
_TELLING_SECTIONS += (".data", ".rodata", ".symtab", ".strtab", ".shstrtab")
_NEXT_PART = rb"\s*(//|#|;) __CLANG_OFFLOAD_BUNDLE____START__|\0*\x10\xff\x10\xad"
_EDGES = (0, 1, 2, 0x7F, 0x80, 0xFF, 0x1B, 0x0A, 0x2F)
_WORDS = (0, 1, -1, -8, 0xFFFF, 1 << 24, (1 << 31) - 1, 1 << 31, 1 << 33, (1 << 63) - 1, 1 << 63)


class Damage(NamedTuple):
    aim: str  # the structure that is hit
    offset: int
    new: bytes | None  # None cuts the file at `offset`

    def applied(self, data):
        if self.new is None:
            return data[: self.offset]
        return (data[: self.offset] + self.new + data[self.offset + len(self.new) :])[: len(data)]

    def __str__(self):
        change = "cut" if self.new is None else self.new.hex()
        return f"{change} at {self.offset:#x} ({self.aim})"


def sound_files(folder):
    """Copies of the fixtures, and the formats that only `wrap` gives us, in `folder`."""
    folder = Path(folder)
    shutil.copytree(POSTLINK, folder, dirs_exist_ok=True)
    paths = [folder / name for name in _LOOSE]
    folders = ("sycl", "llvm", "cuda", "gcc", "kpack", "openmp", "windows", "bitcode", "packages")
    found = [p for name in folders for p in sorted((FIXTURES / name).iterdir())]
    found += [FIXTURES / "conditional" / name for name in ("chain.O2.bc", "chain.O2.ll")]
    found.append(FIXTURES / "embedded/data.so")
    found += [FIXTURES / f"resources/usage.{end}" for end in ("cubin", "hsaco", "zebin")]
    for path in found:
        if path.is_file() and path.suffix not in _NO_INPUT:
            paths.append(Path(shutil.copy(path, folder)))
    made = {
        "made.hcf": (folder / "chain.O2.bc", {"format": "hcf"}),
        "made_cuda.o": (folder / "zstd.fatbin", {"format": "cuda"}),
        "made_hip.o": (folder / "hip22_ccob3.hipfb", {"format": "hip"}),
        "made_add_ons.o": (offbin.split(folder / "chain.O2.bc"), {}),
    }
    for name, (inputs, options) in made.items():
        with warnings.catch_warnings(action="ignore"):
            offbin.wrap(inputs, folder / name, **options)
    members = {f"lib/{n}": (folder / n).read_bytes() for n in ("libscale.so", "two_tus.so")}
    record = {"made-1.dist-info/RECORD": "".join(f"{name},,\n" for name in members)}
    return [*paths, *(folder / name for name in made), wheel(folder / "made.whl", members | record)]


def aims(data):
    """Ranges of `data` by the structure that they hold: all that a full reading looks at."""
    found = defaultdict(set, {"start": {(0, min(len(data), 64))}, "anywhere": {(0, len(data))}})

    def note(name, region, offset=0, size=None):
        if region.buffer is data and (size := len(region) if size is None else size):
            found[name].add((region.start + offset, size))

    def parse(layout, region, offset=0, real=Layout.parse):
        note(layout.name, region, offset, layout.size)
        return real(layout, region, offset)

    def table(memory, layout, begin, end, real=Memory.table):
        note(layout.name, memory.region(begin, end - begin, layout.name))
        return real(memory, layout, begin, end)

    def string(region, offset, what, real=Region.string):
        text = real(region, offset, what)
        if what != "section name" or text.startswith(_TELLING_SECTIONS):
            note(what, region, offset, len(text) + 1)
        return text

    def slice_(region, offset, size, what, real=Region.slice):
        if what.endswith(("table", "ID", "index", "strings")):
            note(what, region, offset, size)
        return real(region, offset, size, what)

    def open_elf(file, region, real=ElfFile.__init__):
        real(file, region)
        for number, (name, header, content) in enumerate(file.sections):
            if name.startswith(_TELLING_SECTIONS):
                offset = file.header.e_shoff + number * elf.SHDR.size
                note("section header", region, offset, elf.SHDR.size)
            if header.sh_type == elf.SHT_RELA and not name.startswith((".rela.text", ".rela.eh")):
                note("relocation", content)
            elif name in (".relr.dyn", ".dynamic", ".symtab", ".dynsym"):
                note(name, content)

    with (
        patch.multiple(Layout, parse=parse),
        patch.multiple(Memory, table=table),
        patch.multiple(Region, string=string, slice=slice_),
        patch.multiple(ElfFile, __init__=open_elf),
        contextlib.suppress(offbin.OffbinError),
    ):
        for image in offbin.open(data).images:
            _ = image.kernels, [dict(values) for values in image.properties.values()]
            if isinstance(stored := image.payload.stored, Region):
                note("start of a payload", stored, 0, min(len(stored), 64))
    if data.startswith(b"PK"):
        for magic, layout in ((b"\3\4", zip_format.LOCAL), (b"\1\2", zip_format.CENTRAL)):
            starts = (n for n in range(len(data)) if data.startswith(b"PK" + magic, n))
            found[layout.name] = {(start, layout.size + 16) for start in starts}
        found[zip_format.END.name] = {(len(data) - zip_format.END.size, zip_format.END.size)}
    return {name: sorted(ranges) for name, ranges in sorted(found.items())}


def choose(data, ranges, random):
    """One in five is a cut. Each kind of structure is hit equally often, however small it is."""
    aim = random.choice(list(ranges))
    start, size = random.choice(ranges[aim])
    offset = min(start + random.randrange(size), len(data) - 1)
    roll = random.random()
    if roll < 0.2:
        return Damage(aim, random.choice((start, offset, random.randrange(len(data)))), None)
    if roll < 0.4:
        width = random.choice((2, 4, 8))
        word = random.choice((*_WORDS, len(data))) % (1 << 8 * width)
        offset, new = offset - (offset - start) % width, word.to_bytes(width, "little")
    else:
        old = data[offset]
        near = (old ^ 1 << random.randrange(8), (old + random.choice((1, -1))) % 256)
        new = bytes([random.choice((*near, random.choice(_EDGES), random.randrange(256)))])
    same = data.startswith(new, offset)
    return choose(data, ranges, random) if same else Damage(aim, offset, new)


def excuse(data, harm):
    """Why no reader could tell that images are gone, or ""."""
    if harm.new is not None:
        return "nothing leads to code among other data" if _hides_embedded(data, harm) else ""
    rest = data[harm.offset :]
    if data.startswith(b"[Code") and b"\n" in data[harm.offset - 1 : harm.offset + 1]:
        return "a table cut between rows"
    if data.startswith(b"[Code") and re.match(rb"\|[^|]*\n", data[harm.offset - 1 :]):
        return "a table cut before a row's last cell, which may be empty"
    if data.startswith(b"!<arch>") and harm.offset == len(b"!<arch>\n"):
        return "an archive cut to an empty one"
    if re.match(_NEXT_PART, rest) and re.match(_NEXT_PART, data):
        return "a row of containers or text entries cut between two"
    return ""


def _hides_embedded(data, harm):
    """Whether it hits all that shows such code: its start, its text or its packing."""
    with contextlib.suppress(offbin.OffbinError):
        for container in offbin.open(data).containers:
            if any(image.loaded_by_host for image in container.images):
                image, stored = container.images[0], container.stored
                is_bare = image.payload.stored is stored
                is_whole = is_bare and (image.code == "ptx" or image.payload.compression)
                if -len(harm.new) < harm.offset - stored.start < (len(stored) if is_whole else 64):
                    return True
    return False
