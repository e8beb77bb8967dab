"""What the page shows, fit for JSON. What repeats is stored once, and referred to by position."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from ..model.describe import describe, plain
from ..model.file import FatBinary, File
from ..model.image import Image
from ..model.names import demangle, family
from ..resolving.index import SearchPath
from ..resolving.resolution import Resolution
from ..resolving.resolve import resolve_all
from ..targets.device import Device
from .size import OTHER, RELOCATION_LIMIT, Share, Size, size

_EXACT_IN_JAVASCRIPT = 1 << 53
_NOTHING = Share("", 0, 0, 0)


class _Pool:
    def __init__(self) -> None:
        self.values: list[Any] = []
        self._positions: dict[str, int] = {}

    def position(self, value: Any) -> int:
        position = self._positions.setdefault(json.dumps(value), len(self.values))
        if position == len(self.values):
            self.values.append(value)
        return position


def page_data(
    fat: FatBinary, devices: Sequence[Device], libraries: Sequence[FatBinary]
) -> dict[str, Any]:
    """Return all that the report's page shows, as values that JSON can hold."""
    fat = _numbered(fat)
    sizes, sets = size(fat), _Pool()
    # This also has the kernels whose device link never ran.
    holders = dict(sorted(SearchPath(fat, ()).own.kernels.items()))
    shares = {share.name: share for share in sizes.kernels}
    images = _images(fat, sizes, sets)
    keys = {key for one in sets.values for key in one["values"] if key not in holders}
    return {
        "file": fat.name,
        "files": [one._asdict() for one in sizes.files],
        "relocation_limit": RELOCATION_LIMIT,
        "unopened": [f"{one.origin}: {one.unopened}" for one in fat.unopened],
        "targets": [share._asdict() for share in sizes.targets],
        "shared": shares.get(OTHER, _NOTHING._replace(name=OTHER))._asdict(),
        "wasted": sum(one.wasted for one in sizes.duplicates),
        "images": images,
        "kernels": [
            _kernel(name, held, shares.get(name, _NOTHING)) for name, held in holders.items()
        ],
        "property_sets": sets.values,
        "symbols": {key: demangle(key) for key in sorted(keys) if demangle(key) != key},
        "devices": [_device(fat, device, libraries, bool(holders)) for device in devices],
    }


def _numbered(fat: FatBinary) -> FatBinary:
    """Return the file with each image numbered by its position, as those of `split` are not."""
    if all(image.index == position for position, image in enumerate(fat.images)):
        return fat
    numbers = count()

    def renumbered(file: File) -> File:
        containers = tuple(
            one._replace(images=tuple(replace(image, index=next(numbers)) for image in one.images))
            for one in file.containers
        )
        return file._replace(containers=containers, members=tuple(map(renumbered, file.members)))

    return FatBinary(renumbered(fat.root))


def _images(fat: FatBinary, sizes: Size, sets: _Pool) -> list[dict[str, Any]]:
    targets = {share.name: position for position, share in enumerate(sizes.targets)}
    # `size` calls an image by its number and its target.
    shares = {int(share.name.partition(" ")[0]): share for share in sizes.images}
    first_copy = {copy: one.images[0].index for one in sizes.duplicates for copy in one.images[1:]}
    return [
        {
            "target": targets[shares[image.index].name.partition(" ")[2]],
            "code": image.code,
            "origin": str(image.origin),
            "stored": shares[image.index].stored,
            "unpacked": shares[image.index].unpacked,
            "sets": [
                sets.position({"name": name, "values": _exact(values)})
                for name, values in describe(image.properties).items()
            ],
            **_without_empty(
                aspects=list(image.properties.requirements.aspects),
                add_on=plain(image.properties.add_on),
                compile_options=image.compile_options,
                link_options=image.link_options,
                copy_of=first_copy.get(image),
            ),
        }
        for image in fat.images
    ]


def _kernel(name: str, images: Sequence[Image], share: Share) -> dict[str, Any]:
    return {
        "name": name,
        "demangled": demangle(name),
        "family": family(demangle(name)),
        "stored": share.stored,
        "unpacked": share.unpacked,
        "images": [image.index for image in images],
    }


def _device(
    fat: FatBinary, device: Device, libraries: Sequence[FatBinary], has_kernels: bool
) -> dict[str, Any]:
    """Return the verdicts for one device; `kernels` has the position of each kernel's verdict."""
    answers = resolve_all(fat, device, libraries=libraries) if has_kernels else []
    verdicts, own = _Pool(), set(fat.images)
    positions = [verdicts.position(_verdict(answer, own)) for answer in answers]
    return {"name": device.name, "verdicts": verdicts.values, "kernels": positions}


def _verdict(answer: Resolution, own: set[Image]) -> dict[str, Any]:
    def refer(image: Image | None) -> int | str | None:
        """An image of the file by its number; one of a library in words."""
        if image is None:
            return None
        return image.index if image in own else f"image {image.index} of {image.origin.file}"

    stock = answer.stock_runtime
    return {"ok": answer.ok, "main": refer(answer.main)} | _without_empty(
        add_ons=[
            {
                "id": one.id,
                "condition": str(one.condition),
                "real": one.real,
                "image": refer(one.image),
                "caller": refer(one.caller),
            }
            for one in answer.add_ons
        ],
        imports=[
            {
                "symbol": demangle(one.symbol),
                "image": refer(one.image),
                "caller": refer(one.importer),
            }
            for one in answer.imports
        ],
        rejected=[{"image": refer(one.image), "reason": one.reason} for one in answer.rejected],
        problems=list(answer.problems),
        remedies=list(answer.remedies),
        unknowns=list(answer.unknowns),
        warnings=list(answer.warnings),
        stock_runtime=stock and {"ok": stock.ok, "note": stock.note},
    )


def _without_empty(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", [])}


def _exact(value: Any) -> Any:
    """Return the value with large numbers as text, since a browser would round them."""
    if isinstance(value, dict):
        return {key: _exact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_exact(item) for item in value]
    return str(value) if isinstance(value, int) and abs(value) >= _EXACT_IN_JAVASCRIPT else value
