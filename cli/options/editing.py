"""The options of the commands that change a file."""

from collections.abc import Iterable
from typing import Annotated

import typer

Input = Annotated[str, typer.Argument(metavar="PATH", help="A file, archive, wheel or folder.")]
Output = Annotated[
    str | None, typer.Option("-o", "--output", metavar="PATH", help="Where to write the result.")
]
InPlace = Annotated[bool, typer.Option("--in-place", help="Replace the input.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Give the exact size, and write nothing.")]
AllowEmpty = Annotated[
    bool, typer.Option("--allow-empty", help="Let a file lose all its device code.")
]
Pin = Annotated[
    bool, typer.Option("--pin", help="Move and shorten nothing: what is freed becomes zeros.")
]
Runtimes = Annotated[
    list[str] | None,
    typer.Option(
        "--runtime",
        metavar="NAME=VERSION",
        help="The oldest runtime that must read the result, such as rocm=6.4. Repeatable.",
    ),
]


def named_runtimes(lists: Iterable[str] | None) -> dict[str, str]:
    """Return the version that `--runtime` gives for each name."""
    pairs = (item.strip().partition("=") for text in lists or () for item in text.split(","))
    return {name: version for name, _, version in pairs}
