"""The options of the commands that change a file."""

from typing import Annotated

import typer

Input = Annotated[
    str, typer.Argument(metavar="PATH", help="The file, archive, wheel or folder to change.")
]
Output = Annotated[
    str | None, typer.Option("-o", "--output", metavar="PATH", help="Where to write the result.")
]
Inputs = Annotated[
    list[str],
    typer.Argument(metavar="PATH", help="The files, archives, wheels or folders to change."),
]
Outputs = Annotated[
    str | None,
    typer.Option(
        "-o",
        "--output",
        metavar="PATH",
        help="Where to write the result. With several inputs, or with a / at its end, this is a "
        "folder to put the results in.",
    ),
]
InPlace = Annotated[bool, typer.Option("--in-place", help="Replace the input with the result.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print the exact size of the result, but write nothing.")
]
AllowEmpty = Annotated[
    bool, typer.Option("--allow-empty", help="Allow a file to lose all its device code.")
]
Pin = Annotated[
    bool,
    typer.Option(
        "--pin",
        help="Keep the address and size of every container. Freed bytes become zeros, so the file "
        "keeps its size but packs better.",
    ),
]
