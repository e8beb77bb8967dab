"""What the page shows, fit for JSON. What repeats is stored once, and referred to by position."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import Any

from ..model.describe import describe, plain
from ..model.file import FatBinary, File
from ..model.image import Image
from ..model.names import demangle
from ..resolving.intent import Component, components
from ..targets.device import Device
from .check_library import Options
from .page_kernels import Pool, Usage, kernel_rows, scopes_of
from .page_verdicts import verdicts, without_empty
from .size import OTHER, RELOCATION_LIMIT, Share, Size, size

_EXACT_IN_JAVASCRIPT = 1 << 53


def page_data(
    fat: FatBinary, devices: Sequence[Device], libraries: Sequence[FatBinary], rules: Options
) -> dict[str, Any]:
    """Return all that the report's page shows, as values that JSON can hold."""
    fat = _numbered(fat)
    sizes, sets = size(fat), Pool()
    usage = Usage([image for image in fat.images if image.kernels])
    positions = {image: position for position, image in enumerate(fat.images)}
    own = components([fat])
    scopes = list(scopes_of(own))
    kernels = list(kernel_rows(scopes, sizes, positions, usage))
    images = _images(positions, own, sizes, sets)
    keys = {key for one in sets.values for key in one["values"]} - {one["name"] for one in kernels}
    shared = next((one for one in sizes.kernels if one.name == OTHER), Share(OTHER, 0, 0, 0))
    return {
        "file": fat.name,
        "files": [one._asdict() for one in sizes.files],
        "relocation_limit": RELOCATION_LIMIT,
        "unopened": [f"{one.origin}: {one.unopened}" for one in fat.unopened],
        "libraries": list(_libraries(own, images, kernels)),
        "targets": [share._asdict() for share in sizes.targets],
        "shared": shared._asdict(),
        "wasted": sum(one.wasted for one in sizes.duplicates),
        "images": images,
        "kernels": kernels,
        "resources": usage.pool.values,
        "unread_resources": usage.unread,
        "property_sets": sets.values,
        "symbols": {key: demangle(key) for key in sorted(keys) if demangle(key) != key},
        **verdicts(fat, devices, libraries, rules, scopes, positions),
    }


def _numbered(fat: FatBinary) -> FatBinary:
    """Return the file with rising image numbers. Those of `ls` stay, with their gaps."""
    if all(first.index < second.index for first, second in pairwise(fat.images)):
        return fat
    numbers = count()

    def renumbered(file: File) -> File:
        containers = tuple(
            one._replace(images=tuple(replace(image, index=next(numbers)) for image in one.images))
            for one in file.containers
        )
        return file._replace(containers=containers, members=tuple(map(renumbered, file.members)))

    return FatBinary(renumbered(fat.root))


def _libraries(
    own: Sequence[Component], images: Sequence[dict[str, Any]], kernels: Sequence[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    """Yield each library's name, and the bytes of its images that belong to no kernel."""
    shared = [{"stored": 0, "unpacked": 0} for _ in own]
    for rows, sign in ((images, 1), (kernels, -1)):
        for row in rows:
            for measure in ("stored", "unpacked"):
                shared[row["library"]][measure] += sign * row[measure]
    for library, rest in zip(own, shared, strict=True):
        yield {"name": library.name, "shared": {key: max(left, 0) for key, left in rest.items()}}


def _images(
    positions: dict[Image, int], own: Sequence[Component], sizes: Size, sets: Pool
) -> list[dict[str, Any]]:
    library = {i: n for n, one in enumerate(own) for file in one.libraries for i in file.images()}
    units = (unit for one in own for unit in one.sources)
    source = {image: number for number, unit in enumerate(units) for image in unit}
    targets = {share.name: position for position, share in enumerate(sizes.targets)}
    # `size` calls an image by its number and its target.
    shares = {int(share.name.partition(" ")[0]): share for share in sizes.images}
    first_copy = {
        copy: positions[one.images[0]] for one in sizes.duplicates for copy in one.images[1:]
    }
    return [
        {
            "index": image.index,
            "library": library[image],
            "target": targets[shares[image.index].name.partition(" ")[2]],
            "code": image.code,
            "origin": str(image.origin),
            "stored": shares[image.index].stored,
            "unpacked": shares[image.index].unpacked,
            "sets": [
                sets.position({"name": name, "values": _exact(values)})
                for name, values in describe(image.properties).items()
            ],
            **without_empty(
                source=source.get(image),
                aspects=list(image.properties.requirements.aspects),
                add_on=plain(image.properties.add_on),
                compile_options=image.compile_options,
                link_options=image.link_options,
                copy_of=first_copy.get(image),
            ),
        }
        for image in positions
    ]


def _exact(value: Any) -> Any:
    """Return the value with large numbers as text, since a browser would round them."""
    if isinstance(value, dict):
        return {key: _exact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_exact(item) for item in value]
    return str(value) if isinstance(value, int) and abs(value) >= _EXACT_IN_JAVASCRIPT else value
