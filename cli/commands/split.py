"""`offbin split`."""

from typing import Annotated

import typer

from ..options.common import Json, OutputFolder
from ..render import terminal


def command(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="IR", help="Bitcode, IR text or fat objects; several are linked."),
    ],
    output: OutputFolder,
    by: Annotated[
        str, typer.Option(metavar="kernel|source|none|attribute:NAME", help="What shares an image.")
    ] = "source",
    emit: Annotated[
        str, typer.Option(metavar="bitcode|text|spirv", help="The form of the images.")
    ] = "bitcode",
    device: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="D",
            help="Settle conditional calls for this device, and leave out what it cannot run.",
        ),
    ] = None,
    exports: Annotated[
        bool, typer.Option("--exports", help="Make SYCL_EXTERNAL functions entry points too.")
    ] = False,
    imports: Annotated[
        bool,
        typer.Option(
            "--imports", help="As --exports, and import functions instead of copying them."
        ),
    ] = False,
    spec_constants: Annotated[
        str | None,
        typer.Option(
            metavar="native|emulation", help="Default: native for spir64, else emulation."
        ),
    ] = None,
    library: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            help="IR to take undefined functions from, or DPC++'s lib folder. Repeatable. "
            "Default: the device libraries of the icpx on PATH.",
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="GLOB", help="Which IR of a fat object to take.")
    ] = None,
    sycl_abi: Annotated[
        int | None, typer.Option(metavar="8|9", help="For IR that does not name its compiler.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("-j", "--jobs", metavar="N", help="Default: all cores.")
    ] = None,
    json: Json = False,
) -> None:
    """Split device IR into images, with DIR/images.table for `wrap`.

    Example: offbin split device.bc --by kernel --emit spirv -o images
    """
    from ...bundler.ir.split import Options, Split
    from ...bundler.packaging.extract import write_images

    options = Options(
        by, emit, exports, imports, device, spec_constants, library, target, sycl_abi, jobs
    )
    images = Split(inputs, options)
    count = len(images)
    table = write_images(
        enumerate(terminal.progress(images, count)), count - 1, output, images.paths
    )
    if json:
        terminal.print_json(table=table, images=list(range(count)), left_out=images.left_out)
    else:
        needs_spirv = emit != "spirv" and images.is_spir
        hint = " of LLVM IR; the stock runtime needs --emit spirv" if needs_spirv else ""
        terminal.print_lines([terminal.safe(f"{table}: {terminal.count(count, 'image')}{hint}")])
