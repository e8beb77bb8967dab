"""`offbin split`."""

from typing import Annotated

import typer

from ..options.common import Json, OutputFolder
from ..render import terminal


def command(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="IR",
            help="Bitcode, IR text or fat objects. Several inputs are linked together first.",
        ),
    ],
    output: OutputFolder,
    by: Annotated[
        str,
        typer.Option(
            metavar="kernel|source|none|attribute:NAME",
            help="Make an image for each kernel, for each source file, for everything (none), or "
            "for each value of a function attribute.",
        ),
    ] = "source",
    emit: Annotated[
        str, typer.Option(metavar="bitcode|text|spirv", help="The form of the images.")
    ] = "bitcode",
    device: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="D",
            help="Decide the conditional calls now, for this device, and leave out the kernels "
            "that it cannot run.",
        ),
    ] = None,
    exports: Annotated[
        bool, typer.Option("--exports", help="Also keep SYCL_EXTERNAL functions, and export them.")
    ] = False,
    imports: Annotated[
        bool,
        typer.Option(
            "--imports",
            help="Do what --exports does, and let other images import those functions instead of "
            "holding copies.",
        ),
    ] = False,
    spec_constants: Annotated[
        str | None,
        typer.Option(
            metavar="native|emulation",
            help="How specialization constants are implemented. Default: native for spir64, and "
            "emulation for other targets.",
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
        str | None,
        typer.Option(
            metavar="GLOB", help="Take the IR for this target, if a fat object has several."
        ),
    ] = None,
    sycl_abi: Annotated[
        int | None,
        typer.Option(
            metavar="8|9",
            help="The SYCL ABI. Needed only if the IR does not name the compiler release that "
            "made it.",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "-j",
            "--jobs",
            metavar="N",
            help="Use at most N worker processes. Default: one for each core.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Link LLVM IR for a device, and split it into images, ready for `wrap`.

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
