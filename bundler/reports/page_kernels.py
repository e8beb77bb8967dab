"""The rows of the page's table: each kernel of each library, with its size and resources."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..model.file import FatBinary, File, Packaging
from ..model.image import Image
from ..model.names import demangle, family, shortened
from ..model.resources import Resources, resources_of
from ..model.salvage import UNREADABLE
from ..model.survey import survey
from ..resolving.index import SearchPath
from ..resolving.intent import Component
from .size import Share, Size, size

_NOTHING = Share("", 0, 0, 0)


class Pool:
    """Values for JSON, each stored once."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._positions: dict[str, int] = {}

    def position(self, value: Any) -> int:
        """Return where the value is in `values`. A new one is added."""
        position = self._positions.setdefault(json.dumps(value), len(self.values))
        if position == len(self.values):
            self.values.append(value)
        return position


class Scope(NamedTuple):
    """Where one name means one kernel: a library, or the files that hold one GPU's build each.

    Attributes:
        library: the position of what `check` names in its findings. Loose files share their folder.
        files: the library, or the per-GPU files.
        kernels: the images of each kernel, by name; none for one that only the host code has.
    """

    library: int
    files: Sequence[File]
    kernels: dict[str, list[Image]]

    @property
    def name(self) -> str:
        """The origin of its first file."""
        return str(self.files[0].origin)

    @property
    def origins(self) -> list[str]:
        """All that `check` may call it or a part of it."""
        return [str(one.origin) for file in self.files for one in (file, *file.leaves())]


class Usage:
    """The resources of the kernels of some images.

    Attributes:
        pool: each distinct record, with the figures that the code states.
        unread: why some images gave none. That changes no verdict, so it stops nothing.
    """

    def __init__(self, images: Sequence[Image]) -> None:
        self.pool = Pool()
        self.unread: list[str] = []
        self._positions: dict[Resources, int] = {}
        self._tables: dict[Image, dict[str, int]] = {}
        for image, table in zip(images, survey(images, _resources_or_error), strict=True):
            if isinstance(table, str):
                self.unread.append(f"the resources of image {image.index}: {table}")
            else:
                self._tables[image] = {name: self._position(one) for name, one in table.items()}

    def of(self, image: Image, kernel: str) -> int:
        """Return the position in the pool of what the image states of the kernel."""
        found = self._tables.get(image, {}).get(kernel)
        return self._position(Resources()) if found is None else found

    def _position(self, one: Resources) -> int:
        if one not in self._positions:
            figures = one._asdict() | {"spill_count": one.spill_count}
            stated = {key: value for key, value in figures.items() if value is not None}
            self._positions[one] = self.pool.position(stated)
        return self._positions[one]


def _resources_or_error(image: Image) -> dict[str, Resources] | str:
    try:
        return resources_of(image)
    except UNREADABLE as error:
        return str(error)


def scopes_of(libraries: Sequence[Component]) -> Iterator[Scope]:
    """Yield the scopes of all the libraries."""
    for position, library in enumerate(libraries):
        own = [Scope(position, files, {}) for files in library.families]
        by_origin = {origin: scope for scope in own for origin in scope.origins}
        for part in library.parts:
            for name, images in SearchPath(part, ()).own.kernels.items():
                by_origin[part.name].kernels.setdefault(name, []).extend(images)
        for scope in own:
            yield scope._replace(kernels=dict(sorted(scope.kernels.items())))


def kernel_rows(
    scopes: Sequence[Scope], sizes: Size, positions: dict[Image, int], usage: Usage
) -> Iterator[dict[str, Any]]:
    """Yield a row for each kernel of each scope, in order. `positions` has all the images."""
    uses = Counter(name for scope in scopes for name in scope.kernels)
    siblings = Counter(scope.library for scope in scopes)
    short, totals = shortened(uses), {share.name: share for share in sizes.kernels}
    for scope in scopes:
        shares = _own_shares(scope, {name for name in scope.kernels if uses[name] > 1})
        for name, images in scope.kernels.items():
            share = (shares if uses[name] > 1 else totals).get(name, _NOTHING)
            text = demangle(name)
            yield {
                "name": name,
                "demangled": text,
                "short": short[name],
                "family": family(text),
                "library": scope.library,
                **({"file": scope.name} if siblings[scope.library] > 1 else {}),
                "stored": share.stored,
                "unpacked": share.unpacked,
                "images": [positions[image] for image in images],
                "resources": [usage.of(image, name) for image in images],
            }


def _own_shares(scope: Scope, names: set[str]) -> dict[str, Share]:
    """Return the bytes that kernels have in this scope alone, as `size` adds up equal names."""
    holders = {image for name in names for image in scope.kernels[name]}
    if not holders:
        return {}
    whole = FatBinary(File(scope.files[0].origin, Packaging.FOLDER, members=tuple(scope.files)))
    found = size(whole, [image for image in whole.images if image in holders])
    return {share.name: share for share in found.kernels}
