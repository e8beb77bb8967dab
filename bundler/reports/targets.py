"""Which targets each library has code for, and the oldest driver or runtime that it needs."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from ...formats.code import kinds
from ..containers.rows import is_bare
from ..model.builds import Build, builds
from ..model.file import FatBinary, File
from ..model.image import Image
from ..model.survey import survey
from ..resolving import needs
from ..resolving.needs import Need
from ..system.collector import collecting_rarely
from .columns import Column, columns_for


class Coverage(NamedTuple):
    """How many of a library's kernels have code for one target.

    Attributes:
        target: a GPU such as `sm_90`, or a portable target such as `spir64`. `newer` stands for
            NVIDIA GPUs later than all those listed.
        vendor: `nvidia`, `amd` or `intel`; "" if the vendor is not known.
        native: the number of kernels with machine code that runs on the target.
        ir: the number of kernels that have only PTX, SPIR-V or other IR for it.
        missing: the number of the library's kernels for this vendor that have neither.
        needs: the oldest release of each runtime that can load this code, where the file shows it.
    """

    target: str
    vendor: str
    native: int
    ir: int
    missing: int
    needs: tuple[Need, ...]


class LibraryTargets(NamedTuple):
    """The targets that one library has code for, as `targets()` returns them.

    Images that lie in one folder as separate files count as one library.

    Attributes:
        file: the name of the library or of the folder.
        files: the number of files that this entry covers.
        built_for: the targets as the images state them, such as `sm_90a` or `sm_90 ptx`.
        targets: the library's coverage of each target. For comparison, this includes the targets of
            the same vendors that only the other libraries are built for.
    """

    file: str
    files: int
    built_for: tuple[str, ...]
    targets: tuple[Coverage, ...]


class _Code(NamedTuple):
    """What the images of one group have in common."""

    build: Build
    needs: tuple[Need, ...]


_Library = dict[_Code, set[Hashable]]  # the kernels of each group


@collecting_rarely
def targets(fats: FatBinary | Iterable[FatBinary]) -> list[LibraryTargets]:
    """Work out which GPUs and other targets each library has code for.

    Args:
        fats: one `FatBinary` or several, as `open()` returns them.

    Returns:
        An entry for each library that has device code, in order.

    Raises:
        FormatError: an image is damaged.
    """
    given = [fats] if isinstance(fats, FatBinary) else list(fats)
    images = [image for fat in given for image in fat.images]
    read = dict(zip(images, survey(images, _read), strict=True))
    rows = [(name, files) for fat in given for name, files in _rows(fat.root)]
    libraries = [_library(files, read) for _, files in rows]
    columns = columns_for({code.build for library in libraries for code in library})
    return [
        LibraryTargets(name, len(files), _built_for(library), tuple(_coverage(library, columns)))
        for (name, files), library in zip(rows, libraries, strict=True)
    ]


def _rows(root: File) -> Iterator[tuple[str, list[File]]]:
    """Yield each library's name and file. Images that are files of one folder make one row."""

    def name_of(file: File) -> str:
        if not is_bare(file) or file is root:
            return str(file.origin)
        path, inside = file.origin.file, file.origin.members
        if inside:
            folder = os.path.dirname(inside[-1])
            return str(file.origin._replace(members=(*inside[:-1], os.path.join(folder, "*"))))
        return os.path.join(os.path.dirname(path), "*")

    rows: dict[str, list[File]] = {}
    for library in root.libraries():
        if library.images():
            rows.setdefault(name_of(library), []).append(library)
    for name, files in rows.items():
        yield (name if len(files) > 1 else str(files[0].origin)), files


def _read(image: Image) -> list[_Code]:
    """Return an image's builds with what their code needs, and have its kernels read."""
    needs_a_look = image.code_type is not kinds.LTO and not (
        image.symbols is not None and image.code_type is kinds.SPIRV
    )
    if image.is_opaque or not needs_a_look:
        return [_Code(Build(image.parsed_target, image.code_type), ())]
    data = image.payload.region()
    image.kernels_in(data)
    return [
        _Code(one, needs.latest(needs.of_code(one, image, data))) for one in builds(image, data)
    ]


def _library(files: Sequence[File], read: dict[Image, list[_Code]]) -> _Library:
    """Group the kernels of some files by the code that they have."""
    library: _Library = {}
    has_kernels = any(image.kernels for file in files for image in file.images())
    # A folder of device libraries has one file for each GPU, and no file lacks what another has.
    are_alternatives = len(files) > 1 and not has_kernels
    for leaf in (leaf for file in files for leaf in file.leaves()):
        of_host = cache(lambda kind, leaf=leaf: list(needs.of_host(leaf, kind)))
        for container in leaf.containers:
            # An image that cannot name its kernels has those of its container. Where no kernel can
            # be named, the container counts as one.
            unit = None if are_alternatives else container.origin
            named = set[Hashable]().union(*(image.kernels for image in container.images))
            for image in container.images:
                outer = [*of_host(image.kind), *needs.of_packing(container, image)]
                is_unnamed = image.code_type is kinds.LTO or image.is_opaque or not has_kernels
                names = (named or {unit}) if is_unnamed else image.kernels
                for build, own in read[image]:
                    if build.is_ir or not (image.before_link and leaf.is_linked):
                        code = _Code(build, needs.latest([*own, *outer]))
                        library.setdefault(code, set()).update(names)
    return library


def _built_for(library: _Library) -> tuple[str, ...]:
    found = {code.build for code in library}
    in_order = sorted(found, key=lambda one: (Column.of(one.target).order, one.is_ir))
    return tuple(dict.fromkeys(map(str, in_order)))


def _coverage(library: _Library, columns: Sequence[Column]) -> Iterator[Coverage]:
    for vendor, own_columns in groupby(columns, lambda column: column.vendor):
        own = {code: names for code, names in library.items() if code.build.target.vendor is vendor}
        total = len(set[Hashable]().union(*own.values()))
        for column in own_columns if total else ():
            fitting = [code for code in own if column.loads(code.build)]
            native = [code for code in fitting if not code.build.is_ir]
            with_native = set[Hashable]().union(*(own[code] for code in native))
            # IR beside native code is not loaded, so what it needs does not count.
            ir = [code for code in fitting if code.build.is_ir and not own[code] <= with_native]
            with_ir = set[Hashable]().union(*(own[code] for code in ir)) - with_native
            yield Coverage(
                column.name,
                vendor.name if vendor else "",
                len(with_native),
                len(with_ir),
                total - len(with_native) - len(with_ir),
                needs.latest(need for code in native + ir for need in code.needs),
            )
