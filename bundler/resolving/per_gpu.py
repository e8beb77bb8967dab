"""Files that hold one GPU's build each, of which a program opens the one for its device.

rocBLAS ships `Kernels-gfx90a.hsaco` beside `Kernels-gfx1030.hsaco`. Such files are a family: they
are alternatives of each other, as the images of one container are.
"""

import os
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

from ..containers.rows import BARE_IMAGE, format_of
from ..model.file import File
from ..model.image import Image, Origin, registered
from ..targets.target import Kind
from .sources import Build

Unit = tuple[Image, ...]
# A processor with its settings, as file names spell it: `sm_90a`, `Sm100f`, `gfx90a-xnack+`.
# ROCm names a group of them as `gfx110X`.
_TARGET = re.compile(
    r"(?:(?:sm|compute)_?(?P<number>[0-9]{2,3})(?![0-9])[af]?"
    r"|(?P<name>gfx[0-9]+(?:[-_][0-9]+)?[-_]generic|gfx[0-9]{1,2}[0-9a-f][0-9a-fx]))"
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
    """Return whether it is one GPU's build, without any host code."""
    has_host = any(leaf.host for leaf in library.leaves())
    path = str(library.origin)
    return not has_host and (_masked(path, library) != path or _is_bare_code(library))


def folder_of(library: File) -> Origin:
    """Return the folder that it lies in, above any folder that is named after its GPU."""
    *outer, path = (library.origin.file, *library.origin.members)
    folder = os.path.dirname(path)
    while _masked(os.path.basename(folder), library) != os.path.basename(folder):
        folder = os.path.dirname(folder)
    first, *members = [*outer, folder] if folder else outer or [os.curdir]
    return Origin(first, tuple(members))


def leaves_its_family(library: File, kept: Collection[Image]) -> bool:
    """Return whether it is named for a GPU of which only other GPUs' images would be left."""
    path = str(library.origin)
    if library.host or not _TARGET.search(path):
        return False
    left = tuple(
        one._replace(images=tuple(image for image in one.images if image in kept))
        for one in library.containers
    )
    after = library._replace(containers=left)
    return bool(after.images()) and _masked(path, after) != _masked(path, library)


def processors_in(path: str) -> set[int | str]:
    """Return the processors that a path names, as `Build.processor` has them."""
    found = _TARGET.finditer(path)
    return {int(one["number"]) if one["number"] else one["name"].lower() for one in found}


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

    That is the path without the GPU's name. Where the path names no GPU, bare cubins and code
    objects are alike if they have the same kernels and lie in the same package.
    """
    path = str(library.origin)
    if (masked := _masked(path, library)) != path:
        return masked
    if not _is_bare_code(library):
        return None
    kernels = frozenset(library.images()[0].kernels)
    return kernels and (library.origin.file if library.origin.members else "", kernels)


def _is_bare_code(library: File) -> bool:
    """Return whether it is a CUDA or HIP image in no container, and so for one processor."""
    if [format_of(container) for container in library.containers] != [BARE_IMAGE]:
        return False
    return any(i.kind != Kind.SYCL and i.parsed_target.processor for i in library.images())


def _masked(path: str, library: File) -> str:
    """Return the path with `*` wherever it names a GPU that the library has code for."""

    def mask(match: re.Match[str]) -> str:
        images = registered(library.images())
        builds = {Build.of(image) for image in images}
        if match["number"]:
            is_own = any(build.generation == int(match["number"]) // 10 for build in builds)
        else:
            name = match["name"].lower().replace("_", "-").rstrip("x")
            is_own = any(build.target.startswith(name) for build in builds)
        return "*" if is_own and all(image.kind != Kind.SYCL for image in images) else match[0]

    return _TARGET.sub(mask, path)
