"""`offbin wrap`."""

from typing import Annotated

import typer

from ...bundler.packaging.outputs import OUTPUTS
from ...bundler.packaging.wrap import wrap
from ...bundler.targets.releases import named_runtimes


def command(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT",
            help="File tables, fat files, or images. An image takes the .prop and .sym of its "
            "name, or those that follow it.",
        ),
    ],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="The file to write.")
    ],
    format: Annotated[
        str, typer.Option(metavar="F", help=f"One of {', '.join(OUTPUTS)}.")
    ] = "sycl",
    target: Annotated[
        str | None,
        typer.Option(metavar="T", help="The images' target, where their code does not show it."),
    ] = None,
    sycl_abi: Annotated[
        int | None,
        typer.Option(
            metavar="8|9",
            help="The program's libsycl.so version: 8 up to DPC++ 2025, 9 for 2026. "
            "Default: what the input records, else the SYCL compiler on PATH.",
        ),
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="x86_64|aarch64", help="Default: this machine.")
    ] = None,
    compile_options: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Options for the device compiler.")
    ] = None,
    link_options: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Options for the device linker.")
    ] = None,
    compress: Annotated[
        bool | None,
        typer.Option("--compress/--no-compress", help="Compress. Default: as the input does."),
    ] = None,
    level: Annotated[
        int | None, typer.Option(metavar="1..22", help="zstd's level. Default: the native tool's.")
    ] = None,
    runtimes: Annotated[
        list[str] | None,
        typer.Option(
            "--runtime",
            metavar="NAME=VERSION",
            help="The oldest dpcpp, cuda or rocm that must load it, which decides the compression.",
        ),
    ] = None,
    host_objects: Annotated[
        list[str] | None,
        typer.Option(
            "--host-object",
            metavar="PATH",
            help="For hip, cuda and openmp: an object or archive that the result is linked with. "
            "It is checked, and the symbols that it needs are defined. Repeatable.",
        ),
    ] = None,
) -> None:
    """Package images, by default as an object that registers them with the SYCL runtime.

    Example: offbin wrap images/images.table -o device.o
    """
    wrap(
        inputs,
        output,
        format=format,
        target=target,
        sycl_abi=sycl_abi,
        host=host,
        compile_options=compile_options,
        link_options=link_options,
        compress=compress,
        level=level,
        runtimes=named_runtimes(runtimes),
        host_objects=host_objects or (),
    )
