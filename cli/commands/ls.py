"""`offbin ls`."""

from typing import Any

from ...bundler.model.file import FatBinary
from ...bundler.model.filters import select
from ...bundler.model.image import Image
from ..options.common import ImageFilter, Json, KernelFilter, Paths, TargetFilter, read_each
from ..render import terminal


def command(
    paths: Paths,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    json: Json = False,
) -> int:
    """List the images, a line each, without unpacking them.

    Example: offbin ls app libkernels.so --target 'spir64*'
    """

    unopened: list[dict[str, str]] = []

    def read(fat: FatBinary) -> list[dict[str, Any]]:
        unopened.extend({"origin": str(c.origin), "reason": c.unopened} for c in fat.unopened)
        images = select(fat.images, index=image, target=target, kernel=kernel)
        return list(map(summary, images))

    files, status = read_each(paths, read)
    images = [one for file in files for one in file]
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
                (one["target"] or "-") + (f" ({one['form']})" if one["form"] else ""),
                size(one["size"]),
                size(one["stored_size"]),
                one["compression"] or "-",
                one["origin"],
            )
            for one in images
        )
        titles = ("IMAGE", "KIND", "TARGET", "SIZE", "STORED", "PACKED", "ORIGIN")
        terminal.print_table(titles, rows, right=("IMAGE", "SIZE", "STORED"))
    return status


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
    }
