"""`offbin ls`."""

from collections.abc import Sequence
from typing import Any

from ...bundler.model.file import Container, FatBinary
from ...bundler.model.filters import select
from ...bundler.model.image import Image
from ...bundler.targets.target import SPIRV, Kind
from ...formats.base.errors import FormatError
from ..options.common import ImageFilter, Json, KernelFilter, Paths, TargetFilter, read_each
from ..render import terminal

HOST_LOADED = " (loaded by the host)"


def command(
    paths: Paths,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    json: Json = False,
) -> int:
    """List the images of device code in some files.

    Example: offbin ls app libkernels.so --target 'spir64*'
    """

    def read(fat: FatBinary) -> tuple[list[dict[str, Any]], Sequence[Container]]:
        images = select(fat.images, index=image, target=target, kernel=kernel)
        return list(map(summary, images)), fat.unopened

    files, status = read_each(paths, read)
    images = [one for listed, _ in files for one in listed]
    unopened = [
        {"origin": str(one.origin), "reason": one.unopened} for _, marks in files for one in marks
    ]
    if json:
        terminal.print_json(images=images, unopened=unopened)
    elif not images:
        if not unopened:
            terminal.report(
                "no images pass the filters" if image or target or kernel else "no images"
            )
    else:
        size = terminal.rounded_size if terminal.on_terminal() else str
        rows = (
            (
                str(one["index"]),
                one["kind"],
                _target_cell(one),
                size(one["size"]),
                size(one["stored_size"]),
                one["compression"] or "-",
                one["origin"] + (HOST_LOADED if one["loaded_by_host"] else ""),
            )
            for one in images
        )
        titles = ("IMAGE", "KIND", "TARGET", "SIZE", "STORED", "PACKED", "ORIGIN")
        terminal.print_table(titles, rows, right=("IMAGE", "SIZE", "STORED"))
    return status


def _target_cell(image: dict[str, Any]) -> str:
    details = ", ".join(image["members"]) or image["form"]
    return f"{image['target'] or '-'} ({details})" if details else image["target"] or "-"


def _members(image: Image) -> list[str]:
    """Return the GPUs that a SYCL image names in its code alone."""
    if image.kind != Kind.SYCL or image.target == SPIRV:
        return []
    from ...bundler.model.builds import members

    try:
        return list(dict.fromkeys(map(str, members(image))))
    except FormatError:  # a listing vouches for no payload; `verify` does
        return []


def summary(image: Image) -> dict[str, Any]:
    """Return the JSON object that `ls` gives for an image."""
    return {
        "file": image.origin.file,
        "index": image.index,
        "origin": str(image.origin),
        "kind": image.kind,
        "target": image.target,
        "triple": image.triple,
        "size": image.payload.size,
        "stored_size": image.payload.stored_size,
        "form": image.payload.stated_code,
        "compression": image.payload.compression,
        "members": _members(image),
        "loaded_by_host": image.loaded_by_host,
    }
