"""`offbin props`."""

import sys
from typing import Annotated

import typer

from ...bundler.containers.loose import sidecars
from ...bundler.model.abi import checked_abi
from ...bundler.model.describe import describe
from ...bundler.model.file import FatBinary
from ...bundler.model.image import Image
from ...formats.base.errors import UsageError
from ...formats.sycl import properties as prop_file
from ..options.common import (
    File,
    ImageFilter,
    Json,
    KernelFilter,
    Mangled,
    TargetFilter,
    chosen_images,
    read_one,
)
from ..render import terminal
from ..render.property_text import property_lines


def command(
    file: File,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    sycl_abi: Annotated[
        int | None,
        typer.Option(
            metavar="8|9",
            help="The SYCL ABI by which to read aspect numbers, if the file does not record it.",
        ),
    ] = None,
    raw: Annotated[
        bool,
        typer.Option(
            "--raw", help="Print the properties of one image in the format of a .prop file."
        ),
    ] = False,
    mangled: Mangled = False,
    json: Json = False,
) -> int:
    """Print the SYCL properties of a file's images, or of a .prop file.

    Example: offbin props app --kernel Saxpy
    """

    def read(fat: FatBinary) -> list[Image]:
        images = chosen_images(fat, image, target, kernel)
        for one in images:
            dict(one.properties)  # so that damage shows while its member is known
        return images

    if sidecars.is_properties(file):
        found = {0: sidecars.read_properties(file)}
        titles, status = {}, 0
    else:
        images, status = read_one(file, read)
        found = {one.index: one.properties for one in images}
        titles = {one.index: f"image {one.index}: {one.target}" for one in images}
    if sycl_abi is not None:
        found = {index: sets.assuming(checked_abi(sycl_abi)) for index, sets in found.items()}
    if raw:
        if len(found) > 1:
            raise UsageError(f"{file}: --raw prints one image, not {len(found)}; give --image")
        text = prop_file.build(*found.values())
        if terminal.on_terminal():
            lines = [line.decode(errors="backslashreplace") for line in text.splitlines()]
            terminal.print_lines(map(terminal.safe, lines))
        else:
            sys.stdout.buffer.write(text)
    elif json:
        terminal.print_json(
            images=[
                {"index": index, "sycl_abi": sets.abi, "properties": describe(sets)}
                for index, sets in found.items()
            ]
        )
    else:
        lines = []
        for index, sets in found.items():
            if titles:
                lines.append(terminal.safe(titles[index]) + ("" if sets else ", no property sets"))
            lines += property_lines(sets, mangled, "  " if titles else "")
        terminal.print_lines(lines)
    return status
