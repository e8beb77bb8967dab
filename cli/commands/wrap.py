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
            help="Images, file tables such as images.table, or fat binaries. An image uses the "
            ".prop and .sym files of the same name, or those that you list right after it.",
        ),
    ],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="The file to write.")
    ],
    format: Annotated[
        str, typer.Option(metavar="F", help=f"The kind of file to write: {', '.join(OUTPUTS)}.")
    ] = "sycl",
    target: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            help="The images' target, such as spir64. Needed if neither the input nor the code "
            "shows it.",
        ),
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
        str | None,
        typer.Option(
            metavar="x86_64|aarch64",
            help="The CPU that the object is for. Default: this machine's.",
        ),
    ] = None,
    compile_options: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="Options that the runtime is to pass to the device compiler."
        ),
    ] = None,
    link_options: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="Options that the runtime is to pass to the device linker."
        ),
    ] = None,
    compress: Annotated[
        bool | None,
        typer.Option(
            "--compress/--no-compress",
            help="Compress the images, or store them uncompressed. Default: as in the input.",
        ),
    ] = None,
    level: Annotated[
        int | None,
        typer.Option(
            metavar="1..22",
            help="The zstd compression level. Default: the level that the format's own tool uses.",
        ),
    ] = None,
    runtimes: Annotated[
        list[str] | None,
        typer.Option(
            "--runtime",
            metavar="NAME=VERSION",
            help="The oldest runtime that must load the result, such as dpcpp=2025.3, cuda=12.4 "
            "or rocm=6.4. This decides which compression is allowed. Repeatable.",
        ),
    ] = None,
    host_objects: Annotated[
        list[str] | None,
        typer.Option(
            "--host-object",
            metavar="PATH",
            help="For the formats hip, cuda and openmp: an object or archive that the result will "
            "be linked with. The result then defines the symbols that it needs, and must "
            "have all its kernels. Repeatable.",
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
