"""`offbin size`."""

from collections.abc import Callable
from typing import Annotated

import typer

from ...bundler.model.names import demangle
from ...bundler.reports.size import RELOCATION_LIMIT, Size, size
from ...formats.base.errors import UsageError
from ..options.common import (
    File,
    ImageFilter,
    Json,
    KernelFilter,
    TargetFilter,
    chosen_images,
    read_one,
)
from ..render import terminal

_VIEWS = {"target": "targets", "image": "images", "kernel": "kernels", "family": "families"}
_NUMBERS = (
    "TOTAL",
    "HOST",
    "DEVICE",
    "OVERHEAD",
    "OF 2 GB",
    "IMAGES",
    "STORED",
    "UNPACKED",
    "WASTED",
)


def command(
    file: File,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="target|image|kernel|family|duplicate", help="Show only this, in full."
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Rows a table. Default: 10, or all with --by.")
    ] = None,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    json: Json = False,
) -> int:
    """Show where the bytes go: host and device, targets, kernels and duplicates.

    Example: offbin size libfoo.so --by family --top 20
    """
    if by not in (None, "duplicate", *_VIEWS):
        raise UsageError(f"cannot show sizes by {by}; choose {', '.join(_VIEWS)} or duplicate")
    result, status = read_one(
        file, lambda fat: size(fat, chosen_images(fat, image, target, kernel))
    )
    if json:
        shares = {
            key: [share._asdict() for share in getattr(result, key)[:top]]
            for key in _VIEWS.values()
        }
        copies = [
            {"images": [i.index for i in one.images], "wasted": one.wasted}
            for one in result.duplicates[:top]
        ]
        terminal.print_json(
            files=[one._asdict() for one in result.files], **shares, duplicates=copies
        )
        return status
    amount = terminal.rounded_size if terminal.on_terminal() else str
    if by:
        _print_view(result, by, top, amount)
        return status
    rows = (
        [
            *map(amount, one[1:5]),
            f"{one.span / RELOCATION_LIMIT:.1%}" if one.span else "-",
            one.file,
        ]
        for one in result.files
    )
    terminal.print_table(("TOTAL", "HOST", "DEVICE", "OVERHEAD", "OF 2 GB", "FILE"), rows, _NUMBERS)
    for view in ("target", "family", *(["duplicate"] if result.duplicates else [])):
        terminal.print_lines([""])
        _print_view(result, view, None if view == "target" else top or 10, amount)
    return status


def _print_view(result: Size, view: str, top: int | None, amount: Callable[[int], str]) -> None:
    if view == "duplicate":
        rows = [
            [amount(one.wasted), ",".join(str(i.index) for i in one.images)]
            for one in result.duplicates[:top]
        ]
        terminal.print_table(("WASTED", "EQUAL IMAGES"), rows, _NUMBERS)
        return
    shares = getattr(result, _VIEWS[view])[:top]
    rows = [[amount(s.stored), amount(s.unpacked), str(s.images), demangle(s.name)] for s in shares]
    terminal.print_table(("STORED", "UNPACKED", "IMAGES", view.upper()), rows, _NUMBERS)
