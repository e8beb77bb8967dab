"""`offbin kernels`."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any

import typer

from ...bundler.model.describe import plain
from ...bundler.model.file import FatBinary
from ...bundler.model.filters import select
from ...bundler.model.image import Image
from ...bundler.model.kernels import Kernel, kernels, needs
from ...formats.sycl import aspects
from ..options.common import (
    ImageFilter,
    Json,
    KernelFilter,
    Mangled,
    Paths,
    TargetFilter,
    read_each,
)
from ..render import terminal
from ..render.property_text import requirements_text


def command(
    paths: Paths,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    aspect: Annotated[
        list[str] | None,
        typer.Option(
            "--needs", metavar="ASPECT", help="Only kernels that require this. Repeatable."
        ),
    ] = None,
    mangled: Mangled = False,
    json: Json = False,
) -> int:
    """List the kernels, a line each, with their targets and requirements.

    Example: offbin kernels app --kernel '*Gemm*'
    """

    wanted = list(map(aspects.checked, aspect or ()))

    def read(fat: FatBinary) -> list[Any]:
        path = fat.name
        found = kernels(select(fat.images, index=image, target=target), kernel)
        found = [one for one in found if all(needs(one, name) for name in wanted)]
        if json:
            return [_document(path, one) for one in found]
        rows = [(path,) * (len(paths) > 1) + _row(one, mangled) for one in found]
        return sorted(rows, key=lambda row: row[-1])

    files, status = read_each(paths, read)
    found = [one for file in files for one in file]
    if json:
        terminal.print_json(kernels=found)
    elif not (found or status):
        terminal.report(
            "no kernels" + (" pass the filters" if image or target or kernel or aspect else "")
        )
    elif found:
        titles = ("FILE",) * (len(paths) > 1) + ("IMAGES", "TARGETS", "REQUIRES", "KERNEL")
        terminal.print_table(titles, found)
    return status


def _distinct(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def _row(kernel: Kernel, mangled: bool) -> tuple[str, ...]:
    return (*_cells(kernel.images), kernel.name if mangled else kernel.demangled)


@lru_cache(maxsize=1024)  # hundreds of kernels share their images
def _cells(images: tuple[Image, ...]) -> tuple[str, ...]:
    required = _distinct(requirements_text(i.properties.requirements) or "-" for i in images)
    return (
        ",".join(str(image.index) for image in images),
        ",".join(_distinct(image.target for image in images)),
        " | ".join(required),
    )


def _document(path: str, kernel: Kernel) -> dict[str, Any]:
    return {
        "file": path,
        "name": kernel.name,
        "demangled": kernel.demangled,
        "images": [image.index for image in kernel.images],
        "targets": _distinct(image.target for image in kernel.images),
        "requirements": [plain(image.properties.requirements) for image in kernel.images],
    }
