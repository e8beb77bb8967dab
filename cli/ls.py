"""`offbin ls`."""

from typing import Any

from ..bundler import scan
from ..bundler.filters import select
from ..bundler.model import Image
from . import terminal
from .options import ImageFilter, Json, KernelFilter, Paths, TargetFilter, read_each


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

    def read(path: str) -> list[dict[str, Any]]:
        images = select(scan.open(path).images, index=image, target=target, kernel=kernel)
        return list(map(summary, images))

    files, status = read_each(paths, read)
    images = [one for file in files for one in file]
    if json:
        terminal.print_json(images=images)
    elif not images:
        terminal.report("no images" + (" pass the filters" if image or target or kernel else ""))
    else:
        size = terminal.rounded_size if terminal.on_terminal() else str
        rows = (
            (
                str(one["index"]),
                one["kind"],
                one["target"] or "-",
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
    return {
        "file": image.origin.file,
        "index": image.index,
        "origin": str(image.origin),
        "kind": image.kind,
        "target": image.target,
        "size": image.payload.size,
        "stored_size": image.payload.stored_size,
        "compression": image.payload.compression,
    }
