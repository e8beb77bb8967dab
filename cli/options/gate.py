"""The options that `check` and `report` share, and how they combine with a project's rules."""

from typing import Annotated

import typer

from ...bundler.reports.rules import Rules
from .common import DEVICES_HELP

For = Annotated[list[str] | None, typer.Option("--for", metavar="D,D", help=DEVICES_HELP)]
Native = Annotated[
    bool,
    typer.Option(
        "--native",
        help="Also fail if a device would have to compile a kernel from PTX, SPIR-V or other IR.",
    ),
]
Strict = Annotated[
    bool, typer.Option("--strict", help="Also fail on kernels that are specialized for other GPUs.")
]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        metavar="GLOB", help="Do not require this kernel to run on every device. Repeatable."
    ),
]
Config = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="Read settings from [tool.offbin] in this TOML file. Default: the nearest "
        "pyproject.toml.",
    ),
]


def rules_of(
    config: str | None,
    devices: list[str] | None,
    runtimes: list[str] | None,
    native: bool,
    strict: bool,
    allow: list[str] | None,
    libraries: list[str] | None,
) -> Rules:
    """Return the project's rules with the options: the devices replace its own, and lists add."""
    project = Rules.from_file(config) if config else Rules.of_project()
    return project._replace(
        devices=tuple(devices or project.devices),
        runtimes=(*project.runtimes, *(runtimes or ())),
        native=native or project.native,
        strict=strict or project.strict,
        allow=(*project.allow, *(allow or ())),
        libraries=(*project.libraries, *(libraries or ())),
    )
