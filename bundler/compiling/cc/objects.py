"""The objects that a link command reads, and what each shows of how it was made."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ....formats.base.errors import OffbinError
from ....formats.base.region import Region
from ....formats.elf.file import ElfFile
from ....formats.hosts import archive
from ....formats.sycl.set_names import ADD_ON_IMAGES
from ....formats.sycl.structs import BUNDLE_PREFIX, SELECTOR_SECTION
from ...reading.members import Member, of_archive
from ...system.files import map_file

# include/offbin/mark.hpp leaves this section, which a final link drops.
_HEADERS_SECTION = ".offbin.headers"
_JIT_SECTION = f"{BUNDLE_PREFIX}sycl-spir64-"
_ENTRY_POINTS_SECTION = ".tgtsym"
_SUFFIXES = (".o", ".obj", ".lo", ".a")
_STATIC = frozenset(("-static", "-Bstatic"))


class LinkedObject(NamedTuple):
    """An object with device code."""

    path: str  # the object's path, or its archive's
    name: str  # as a linker would print it
    has_add_ons: bool  # finished add-on images, from `offbin wrap` or an earlier device link
    has_selector: bool
    # Whether it was compiled with DPC++'s own conditionals, which leave no trace in device code.
    has_stock_headers: bool


def linked_objects(arguments: Sequence[str]) -> Iterator[LinkedObject]:
    """Find the objects with SYCL device code among a link's inputs, in archives too."""
    for path in dict.fromkeys(filter(os.path.isfile, _paths(arguments))):
        with suppress(OffbinError):  # the linker reports damage, and may know other formats
            data = map_file(path)
            if data.head(len(archive.MAGIC)) not in (archive.MAGIC, archive.THIN_MAGIC):
                yield from _described(path, Member(path, data))
                continue
            for member in of_archive(data, path):
                with suppress(OffbinError):
                    yield from _described(path, member._replace(name=f"{path}({member.name})"))


def _paths(arguments: Sequence[str]) -> Iterator[str]:
    """Yield the objects and archives that are named outright, or that -l may name."""
    given = (w for a in arguments for w in (a.split(",") if a.startswith("-Wl,") else [a]))
    words = [word + next(given, "") if word in ("-L", "-l", "-o") else word for word in given]
    folders = [word[2:] for word in words if word.startswith("-L")]
    folders += filter(None, os.getenv("LIBRARY_PATH", "").split(os.pathsep))
    for word in words:
        if word.startswith("-l:") and word.endswith(_SUFFIXES):
            yield from (os.path.join(folder, word[3:]) for folder in folders)
        elif word.startswith("-l"):
            for stem in (os.path.join(folder, f"lib{word[2:]}") for folder in folders):
                if not (_STATIC.isdisjoint(words) and os.path.exists(f"{stem}.so")):
                    yield f"{stem}.a"
        elif word.endswith(_SUFFIXES) and not word.startswith("-"):
            yield word


def _described(path: str, member: Member) -> Iterator[LinkedObject]:
    content = member.data.read()
    if f"{BUNDLE_PREFIX}sycl-".encode() not in content and ADD_ON_IMAGES.encode() not in content:
        return
    names = [section.name for section in ElfFile(Region(content)).sections]
    has_ir = _ENTRY_POINTS_SECTION in names and any(n.startswith(_JIT_SECTION) for n in names)
    yield LinkedObject(
        path,
        member.name,
        has_add_ons=f"{ADD_ON_IMAGES}\0".encode() in content,
        has_selector=SELECTOR_SECTION in names,
        has_stock_headers=has_ir and _HEADERS_SECTION not in names,
    )
