"""The objects that a link command reads, and what each shows of how it was made."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ....formats.base.errors import OffbinError
from ....formats.base.region import Region
from ....formats.code import kinds, spirv
from ....formats.elf import structs as elf
from ....formats.elf.file import SectionTable, parse_header
from ....formats.hosts import archive
from ....formats.llvm import bitcode
from ....formats.offload import bundle, bundle_id, compressed
from ....formats.sycl.set_names import ADD_ON_IMAGES
from ....formats.sycl.structs import BUNDLE_PREFIX, SELECTOR_SECTION
from ...system.files import map_file
from . import settled

# include/offbin/mark.hpp leaves this section, which a final link drops.
_HEADERS_SECTION = ".offbin.headers"
_WITH_VALUE = ("-L", "-l", "-o", "--output")
_STATIC = frozenset(("-static", "-Bstatic"))

_Parts = list[tuple[bundle_id.EntryId, Region]]  # an object's code for the host and each target


class LinkedObject(NamedTuple):
    """An object with device code."""

    path: str  # the object's path, or its archive's
    name: str  # as a linker would print it
    has_add_ons: bool  # finished add-on images, from `offbin wrap` or an earlier device link
    has_selector: bool
    # Whether it was compiled with DPC++'s own conditionals, which leave no trace in device code.
    has_stock_headers: bool
    settled_for: frozenset[str]  # of its finished images


def linked_objects(arguments: Sequence[str]) -> Iterator[LinkedObject]:
    """Find the objects with SYCL device code among a link's inputs, in archives too."""
    for path in dict.fromkeys(filter(os.path.isfile, _paths(arguments))):
        with suppress(OffbinError):  # the linker reports damage, and may know other formats
            data = map_file(path)
            if data.head(len(archive.MAGIC)) not in (archive.MAGIC, archive.THIN_MAGIC):
                yield from _described(path, path, data)
                continue
            from ...reading.members import of_archive  # other links do not pay for the model

            for member in of_archive(data, path):
                with suppress(OffbinError):
                    yield from _described(path, f"{path}({member.name})", member.data)


def _paths(arguments: Sequence[str]) -> Iterator[str]:
    """Yield the files that are named outright, or that -l may name. An object may have any name."""
    given = (w for a in arguments for w in (a.split(",") if a.startswith("-Wl,") else [a]))
    words = [word + next(given, "") if word in _WITH_VALUE else word for word in given]
    folders = [word[2:] for word in words if word.startswith("-L")]
    folders += filter(None, os.getenv("LIBRARY_PATH", "").split(os.pathsep))
    for word in words:
        if word.startswith("-l:"):
            yield from (os.path.join(folder, word[3:]) for folder in folders)
        elif word.startswith("-l"):
            for stem in (os.path.join(folder, f"lib{word[2:]}") for folder in folders):
                if not (_STATIC.isdisjoint(words) and os.path.exists(f"{stem}.so")):
                    yield f"{stem}.a"
        elif not word.startswith("-"):
            yield word


def _described(path: str, name: str, data: Region) -> Iterator[LinkedObject]:
    """Yield the description of a file or an archive's member, if it has SYCL device code."""
    head = data.head(len(bundle.MAGIC))
    if head.startswith((bundle.MAGIC, compressed.MAGIC)):
        parts = _bundled_parts(data, name)
        settled_for = settled.names_in(b"".join(code.read() for _, code in parts))
        is_stock = not _has_marked_bitcode(parts) and _has_compiled_code(parts)
        yield LinkedObject(path, name, False, False, is_stock, settled_for)
    elif head.startswith(elf.MAGIC) and parse_header(data).e_type == elf.ET_REL:
        content = data.read()
        has_add_ons = f"{ADD_ON_IMAGES}\0".encode() in content
        if has_add_ons or f"{BUNDLE_PREFIX}sycl-".encode() in content:
            names = set(SectionTable(data).names())
            is_stock = _HEADERS_SECTION not in names and _has_compiled_code(_section_parts(data))
            has_selector, settled_for = SELECTOR_SECTION in names, settled.names_in(content)
            yield LinkedObject(path, name, has_add_ons, has_selector, is_stock, settled_for)


def _bundled_parts(data: Region, name: str) -> _Parts:
    """Return the parts of an object that `-flto` made, which is a bundle of bitcode."""
    from ...containers.bundle import bundles  # other links do not pay for the model

    return [
        (bundle_id.parse(entry.id), Region(found.payload(entry, name).read()))
        for found in bundles.read(data)
        for entry in found.entries
    ]


def _section_parts(data: Region) -> _Parts:
    sections = SectionTable(data).with_prefix(BUNDLE_PREFIX)
    return [(bundle_id.parse(name.removeprefix(BUNDLE_PREFIX)), code) for name, code in sections]


def _has_marked_bitcode(parts: _Parts) -> bool:
    """Return whether the host's part is bitcode whose assembly makes the headers' section."""
    return any(
        _HEADERS_SECTION.encode() in bitcode.assembly(code)
        for entry, code in parts
        if entry.is_host and code.head(len(bitcode.MAGIC)) == bitcode.MAGIC
    )


def _has_compiled_code(parts: _Parts) -> bool:
    """Return whether a compile command left device functions among the parts.

    Wrapped images are named by an architecture alone, and do not show how they were compiled.
    """
    compiled = (code for entry, code in parts if entry.kind == "sycl" and "-" in entry.triple)
    return any(map(_has_functions, compiled))


def _has_functions(code: Region) -> bool:
    """Return False only for code that is known to be empty, as that of a source without SYCL is."""
    kind = kinds.identify(code.head(kinds.HEAD_SIZE))
    if kind is kinds.BITCODE:
        return bitcode.defines_functions(code)
    if kind is kinds.SPIRV:
        return spirv.defines_functions(code)
    if kind is kinds.HOST_ELF:  # -fno-sycl-rdc builds and wraps the images at once
        return any(_has_kernels(image) for _, image in _section_parts(code))
    return _has_kernels(code)


def _has_kernels(image: Region) -> bool:
    read_kernels = kinds.kernel_reader(kinds.identify(image.head(kinds.HEAD_SIZE)))
    return read_kernels is None or bool(read_kernels(image))
