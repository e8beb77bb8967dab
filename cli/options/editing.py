"""The options of the commands that change a file."""

from typing import Annotated

import typer

Input = Annotated[str, typer.Argument(metavar="PATH", help="A file, archive, wheel or folder.")]
Output = Annotated[
    str | None, typer.Option("-o", "--output", metavar="PATH", help="Where to write the result.")
]
Inputs = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Files, archives, wheels or folders.")
]
Outputs = Annotated[
    str | None,
    typer.Option(
        "-o", "--output", metavar="PATH", help="The result, or as DIR/, a folder for the results."
    ),
]
InPlace = Annotated[bool, typer.Option("--in-place", help="Replace the input.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Give the exact size, and write nothing.")]
AllowEmpty = Annotated[
    bool, typer.Option("--allow-empty", help="Let a file lose all its device code.")
]
Pin = Annotated[
    bool, typer.Option("--pin", help="Move and shorten nothing: what is freed becomes zeros.")
]
