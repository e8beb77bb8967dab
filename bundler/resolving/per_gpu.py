"""Files that hold one GPU's build each, of which a program opens the one for its device.

rocBLAS ships `Kernels-gfx90a.hsaco` beside `Kernels-gfx1030.hsaco`. Such files are a family: they
are alternatives of each other, as the images of one container are.
"""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence

from ..model.file import File
from ..model.image import Image, Origin, registered
from ..targets.target import Kind
from .sources import Build

Unit = tuple[Image, ...]
# A processor with its settings, as file names spell it: `sm_90a`, `Sm100f`, `gfx90a-xnack+`.
_TARGET = re.compile(
    r"(?:(?:sm|compute)_?(?P<number>[0-9]{2,3})(?![0-9])[af]?"
    r"|(?P<name>gfx[0-9]+(?:[-_][0-9]+)?[-_]generic|gfx[0-9]{1,2}[0-9a-f]{2}))"
    r"(?:[-_:](?:xnack|sramecc)(?:[-+]|_?on|_?off)?)*",
    re.IGNORECASE,
)


def families(libraries: Iterable[File]) -> list[list[File]]:
    """Group the libraries into families. Any other library is a family of one."""
    given = list(libraries)
    if len(given) < 2:
        return [given] if given else []
    alike: dict[Hashable, list[File]] = {}
    for number, library in enumerate(given):
        alike.setdefault(_family_key(library) or number, []).append(library)
    found: list[list[File]] = []
    for files in alike.values():
        targets = {frozenset(image.target for image in file.images()) for file in files}
        found += [files] if len(targets) > 1 else ([file] for file in files)
    return found


def is_loose(library: File) -> bool:
    """Return whether it is device code for one processor, without any host code."""
    return _has_no_host(library) and _processor(library) is not None


def folder_of(library: File) -> Origin:
    """Return the folder that it lies in, above any folder that is named after its GPU."""
    *outer, path = (library.origin.file, *library.origin.members)
    folder, processor = os.path.dirname(path), _processor(library)
    while _masked(os.path.basename(folder), processor) != os.path.basename(folder):
        folder = os.path.dirname(folder)
    first, *members = [*outer, folder] if folder else outer or [os.curdir]
    return Origin(first, tuple(members))


def joined(family: Sequence[Sequence[Unit]]) -> Iterator[Unit]:
    """Given the units of each file of a family, yield one for each source, with all its builds."""
    if len(family) == 1:
        yield from family[0]
        return
    has_one_source = all(len(units) <= 1 for units in family)
    sources: list[list[Image]] = []
    by_kernel: dict[str, list[int]] = {}  # "" stands for having no kernel, or for any
    for units in family:
        taken: set[int] = set()
        for unit in units:
            names = set() if has_one_source else {name for i in unit for name in i.kernels}
            shared: dict[int, int] = {}
            for name in names or [""]:
                for number in set(by_kernel.get(name, ())) - taken:
                    shared[number] = shared.get(number, 0) + 1
            number = max(sorted(shared), key=shared.__getitem__, default=len(sources))
            if number == len(sources):
                sources.append([])
            sources[number] += unit
            taken.add(number)
            for name in names or [""]:
                by_kernel.setdefault(name, []).append(number)
    yield from map(tuple, sources)


def _family_key(library: File) -> Hashable:
    """Return what is equal for the files of a family; None if it is not one GPU's build.

    That is the path without the GPU's name. Where the path does not name the GPU, files without
    host code are alike if they have the same kernels and lie in the same package.
    """
    processor = _processor(library)
    if processor is None:
        return None
    path = str(library.origin)
    if (masked := _masked(path, processor)) != path:
        return masked
    kernels = frozenset(name for image in library.images() for name in image.kernels)
    package = library.origin.file if library.origin.members else ""
    return (package, kernels) if kernels and _has_no_host(library) else None


def _has_no_host(library: File) -> bool:
    return all(leaf.host is None for leaf in library.leaves())


def _processor(library: File) -> int | str | None:
    """Return the one processor that all its CUDA, HIP or OpenMP code is for, or None."""
    images = registered(library.images())
    if not all(image.kind != Kind.SYCL and image.parsed_target.processor for image in images):
        return None
    found = {Build.of(image).processor for image in images}
    return found.pop() if len(found) == 1 else None


def _masked(path: str, processor: int | str | None) -> str:
    """Return the path with `*` wherever it names the processor."""

    def mask(match: re.Match[str]) -> str:
        named = int(match["number"]) if match["number"] else match["name"].replace("_", "-")
        return "*" if named == processor else match[0]

    return _TARGET.sub(mask, path)
