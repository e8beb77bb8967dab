"""`offbin report`."""

from functools import partial
from typing import Annotated, Any

import typer

from ...bundler.model.file import FatBinary
from ...bundler.reports.report import report
from ...formats.base.errors import UsageError
from ..options.common import File, Json, Libraries, Runtimes, named_devices, open_all, read_one
from ..options.gate import Allow, Config, For, Native, Strict, rules_of
from ..render import terminal


def command(
    file: File,
    output: Annotated[
        str | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="The HTML page to write. Required unless you give --json.",
        ),
    ] = None,
    devices: For = None,
    runtimes: Runtimes = None,
    native: Native = False,
    strict: Strict = False,
    allow: Allow = None,
    library: Libraries = None,
    config: Config = None,
    json: Json = False,
) -> int:
    """Write a self-contained HTML page about a file's sizes, kernels and properties.

    With --for, the page also shows whether each kernel runs on those devices, by the rules of
    `check`.

    Example: offbin report libfoo.so -o report.html --for sm_90,gfx942
    """
    if output is None and not json:
        raise UsageError("name the page with -o FILE, or ask for its data with --json")
    rules = rules_of(config, devices, runtimes, native, strict, allow, library)
    page = partial(
        report,
        devices=named_devices(rules.devices, rules.runtimes),
        libraries=open_all(rules.libraries),
        strict=rules.strict,
        native_code=rules.native,
        allow=rules.allow,
    )

    def write(fat: FatBinary) -> dict[str, Any]:
        if not (fat.images or fat.unopened or any(leaf.host for leaf in fat.root.leaves())):
            raise UsageError(f"{fat.name}: holds no images")
        return page(fat, output)

    data, status = read_one(file, write, lambda member: page(member, None))
    if json:
        terminal.print_json(**data)
    return status
