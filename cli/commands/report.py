"""`offbin report`."""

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
        typer.Option("--for", metavar="D,D", help="Show what loads on these devices. Repeatable."),
    ] = None,
    runtimes: Runtimes = None,
    library: Libraries = None,
    json: Json = False,
) -> int:
    """Write one offline HTML page: sizes, kernels by target, properties and what each device loads.

    Example: offbin report libfoo.so -o report.html --for sm_90,gfx942
    """
    if output is None and not json:
        raise UsageError("name the page with -o FILE, or ask for its data with --json")
    chosen, libraries = named_devices(devices or (), runtimes), open_all(library)

    def write(fat: FatBinary) -> dict[str, Any]:
        if not (fat.images or fat.unopened or any(leaf.host for leaf in fat.root.leaves())):
            raise UsageError(f"{fat.name}: holds no images")
        return report(fat, output, chosen, libraries)

    data, status = read_one(file, write, lambda member: report(member, None, chosen, libraries))
    if json:
        terminal.print_json(**data)
    return status
