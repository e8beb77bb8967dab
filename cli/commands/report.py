"""`offbin report`."""

from functools import partial
from typing import Annotated, Any

import typer

from ...bundler.model.file import FatBinary
from ...bundler.reports.report import report
from ...formats.base.errors import UsageError
from ..options.common import File, Json, Libraries, Runtimes, named_devices, open_all, read_one
from ..render import terminal


def command(
    file: File,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE", help="The page to write.")
    ] = None,
    devices: Annotated[
        list[str] | None,
        typer.Option("--for", metavar="D,D", help="Show check's verdicts for these. Repeatable."),
    ] = None,
    runtimes: Runtimes = None,
    native: Annotated[
        bool, typer.Option("--native", help="Fail where only PTX or SPIR-V fits.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail code that is specialized for other GPUs too.")
    ] = False,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB", help="A kernel that is meant for only some devices. Repeatable."
        ),
    ] = None,
    library: Libraries = None,
    json: Json = False,
) -> int:
    """Write one offline HTML page: sizes, kernels, resources, properties and check's verdicts.

    Example: offbin report libfoo.so -o report.html --for sm_90,gfx942
    """
    if output is None and not json:
        raise UsageError("name the page with -o FILE, or ask for its data with --json")
    chosen, libraries = named_devices(devices or (), runtimes), open_all(library)
    page = partial(
        report, devices=chosen, libraries=libraries, strict=strict, native_code=native, allow=allow
    )

    def write(fat: FatBinary) -> dict[str, Any]:
        if not (fat.images or fat.unopened or any(leaf.host for leaf in fat.root.leaves())):
            raise UsageError(f"{fat.name}: holds no images")
        return page(fat, output)

    data, status = read_one(file, write, lambda member: page(member, None))
    if json:
        terminal.print_json(**data)
    return status
