"""`offbin link`."""

import os
from dataclasses import replace
from typing import Annotated

import typer

from ...formats.base.errors import UsageError
from ..options.binding import Constants, Functions, KernelName, Specialized, bindings, choose
from ..options.common import DeviceName, File, Libraries
from ..render import terminal

_FORMS = {".bc": "bitcode", ".ll": "text", ".spv": "spirv"}


def command(
    file: File,
    output: Annotated[
        str,
        typer.Option(
            "-o",
            "--output",
            metavar="OUT",
            help="The image file to write. Its .prop and .sym files are written beside it.",
        ),
    ],
    device: DeviceName = "host",
    kernel: KernelName = None,
    library: Libraries = None,
    constant: Constants = None,
    function: Functions = None,
    specialize: Specialized = None,
    emit: Annotated[
        str | None,
        typer.Option(
            metavar="bitcode|text|spirv",
            help="The form of the image. Default: as OUT's suffix implies, or else that of the "
            "input.",
        ),
    ] = None,
    freeze: Annotated[
        bool,
        typer.Option(
            "--freeze",
            help="In SPIR-V, turn the specialization constants into ordinary constants, instead "
            "of only changing their defaults.",
        ),
    ] = False,
) -> None:
    """Link a kernel with its add-ons and imports into one self-contained image.

    Example: offbin link app --device pvc --kernel Saxpy --constant tile=16 -o saxpy.spv
    """
    from ...bundler.containers.loose.sidecars import PROPERTIES, SYMBOLS
    from ...bundler.packaging.extract import write_image
    from ...bundler.runtime.link import link

    suffix = os.path.splitext(output)[1]
    if os.path.isdir(output) or not os.path.basename(output):
        raise UsageError(f"{output}: is a folder; name the image's file")
    if suffix in (PROPERTIES, SYMBOLS):
        raise UsageError(f"{output}: the image needs another suffix than its sidecars")
    form = emit or _FORMS.get(suffix)
    choice = choose(file, device, kernel, library)
    image = link(choice, **bindings(constant, function, specialize), emit=form, freeze=freeze)
    write_image(replace(image, sources=(*image.sources, file, *(library or ()))), output)
    terminal.print_lines([terminal.safe(f"{output}: {image.code}, {image.payload.size} bytes")])
