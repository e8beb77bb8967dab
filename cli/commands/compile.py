"""`offbin compile`."""

import os
import sys
from typing import Annotated

import typer

from ..options.common import Json, OutputFolder
from ..render import terminal


def command(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="The SYCL source file, or - for standard input.")
    ],
    output: OutputFolder,
    include: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE", help='Use FILE where the source has #include "NAME". Repeatable.'
        ),
    ] = None,
    register: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EXPR",
            help="Instantiate the kernel that this C++ expression names, and let --kernel find it "
            "by the same text. Repeatable.",
        ),
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="FLAG", help="Pass this argument to the compiler. Repeatable."),
    ] = None,
    emit: Annotated[
        str, typer.Option(metavar="bitcode|spirv", help="The form of the images.")
    ] = "bitcode",
    compiler: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="The compiler to run. Default: the icpx on PATH."),
    ] = None,
    json: Json = False,
) -> None:
    """Compile a SYCL source file into device images, ready for `wrap`.

    Example: offbin compile kernels.cpp --register 'scale<float>' --option -DN=4 -o images
    """
    from ...bundler.compiling.compile import compile
    from ...bundler.compiling.compile_job import CompileError
    from ...bundler.packaging.extract import write_images
    from ...bundler.system.files import read_file

    headers = [_name_and_file(text) for text in include or ()]
    piped = source == "-"
    text = sys.stdin.buffer.read() if piped else read_file(source)
    beside = [] if piped else ["-iquote", os.path.dirname(source) or os.curdir]
    try:
        compiled = compile(
            text.decode(errors="surrogateescape"),
            includes=[(name, read_file(path)) for name, path in headers],
            options=[*beside, *(option or ())],
            registered=register or (),
            emit=emit,
            compiler=compiler,
            name="<stdin>" if piped else source,
        )
    except CompileError as error:
        _print_log(error.log)
        raise
    _print_log(compiled.log)
    images, inputs = compiled.images, [source, *(path for _, path in headers)]
    table = write_images(enumerate(images), len(images) - 1, output, inputs)
    if json:
        terminal.print_json(
            table=table,
            images=[image.index for image in images],
            kernels=[name for image in images for name in image.kernels],
            registered={k: v for i in images for k, v in i.properties.registered_kernels.items()},
            log=compiled.log,
            cached=compiled.cached,
        )
    else:
        terminal.print_lines([terminal.safe(f"{table}: {terminal.count(len(images), 'image')}")])


def _name_and_file(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise typer.BadParameter(f"{text!r} is not NAME=FILE", param_hint="--include")
    return name, path


def _print_log(log: str) -> None:
    sys.stderr.writelines(f"{terminal.safe(line)}\n" for line in log.splitlines())
    sys.stderr.flush()
