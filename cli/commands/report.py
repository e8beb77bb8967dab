"""`offbin report`."""

from typing import Annotated

import typer

from ...bundler.reading import scan
from ...bundler.reports.report import report
from ...formats.base.errors import UsageError
from ..options.common import File, Json, Libraries, named_devices, open_all, report_unopened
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
    library: Libraries = None,
    json: Json = False,
) -> int:
    """Write one offline HTML page: sizes, kernels by target, properties and what each device loads.

    Example: offbin report libfoo.so -o report.html --for sm_90,gfx942
    """
    if output is None and not json:
        raise UsageError("name the page with -o FILE, or ask for its data with --json")
    chosen, fat = named_devices(devices or ()), scan.open(file)
    if not (fat.images or fat.unopened or any(leaf.host for leaf in fat.root.leaves())):
        raise UsageError(f"{fat.name}: holds no images")
    data = report(fat, output, chosen, open_all(library))
    if json:
        terminal.print_json(**data)
    return report_unopened(fat)
