"""`offbin size`."""

from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from ...bundler.model.image import Image
from ...bundler.model.names import shortened, some
from ...bundler.reports.size import RELOCATION_LIMIT, Share, Size, size
from ...bundler.reports.size_files import FileSize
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
from ..render.family_text import clipped
from ..render.kernel_text import kernel_labels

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
    "ZIPPED",
)
_ROWS, _TARGET_ROWS, _DUPLICATE_ROWS = 10, 20, 5
_Amount = Callable[[int], str]


def command(
    file: File,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="file|target|image|kernel|family|duplicate",
            help="Show only this table, with all its rows. A family is all the instances of one "
            "template.",
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Show the N largest rows of each table. Default: a few, or all with --by.",
        ),
    ] = None,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    json: Json = False,
) -> int:
    """Break down a file's size by target and kernel, and find duplicated code.

    Example: offbin size libfoo.so --by family --top 20
    """
    if by not in (None, "file", "duplicate", *_VIEWS):
        raise UsageError(
            f"cannot show sizes by {by}; choose file, {', '.join(_VIEWS)} or duplicate"
        )
    result, status = read_one(
        file, lambda fat: size(fat, chosen_images(fat, image, target, kernel))
    )
    if json:
        _print_json(result, top)
        return status
    amount = terminal.rounded_size if terminal.on_terminal() else str
    if by == "file":
        _print_files(result.files, top, amount)
    elif by == "duplicate":
        _print_duplicates(result, top, amount, is_whole=True)
    elif by:
        shares = getattr(result, _VIEWS[by])[:top]
        labels = kernel_labels((share.name for share in shares), mangled=by != "kernel")
        _print_shares(by, shares, amount, labels.__getitem__)
    else:
        _print_overview(result, top, amount)
    return status


def _print_json(result: Size, top: int | None) -> None:
    shares = {
        key: [share._asdict() for share in getattr(result, key)[:top]]
        for key in (*_VIEWS.values(), "relocatable")
    }
    copies = {
        key: [
            one._asdict() | {"images": [image.index for image in one.images]}
            for one in getattr(result, key)[:top]
        ]
        for key in ("duplicates", "duplicate_kernels")
    }
    terminal.print_json(
        files=[one._asdict() for one in result.files],
        **shares,
        **copies,
        packages=[one._asdict() for one in result.packages],
    )


def _print_overview(result: Size, top: int | None, amount: _Amount) -> None:
    _print_files(result.files, top or _ROWS, amount)
    for view, rows in (("target", top or _TARGET_ROWS), ("family", top or _ROWS)):
        shares = getattr(result, _VIEWS[view])
        terminal.print_lines([""])
        _print_shares(view, shares[:rows], amount, clipped, shares[rows:])
    if result.duplicates or result.duplicate_kernels:
        terminal.print_lines([""])
        _print_duplicates(result, top or _DUPLICATE_ROWS, amount, is_whole=False)
    if notes := _notes(result):
        terminal.print_lines(["", *notes])


def _notes(result: Size) -> list[str]:
    """Return the sums that no table has."""
    device = max(sum(share.stored for share in result.targets), 1)

    def part(stored: int) -> str:
        return f"{terminal.rounded_size(stored)}, {stored / device:.1%} of the device code"

    notes = []
    if result.packages:
        total = terminal.rounded_size(sum(one.compressed for one in result.packages))
        notes.append(
            f"compressed size: {total} in {terminal.count(len(result.packages), 'package')}"
        )
    if result.relocatable:
        images = terminal.count(sum(share.images for share in result.relocatable), "image")
        stored = sum(share.stored for share in result.relocatable)
        notes.append(f"relocatable code, for a device link: {part(stored)}, in {images}")
    if result.duplicates:
        notes.append(f"copies of images: {part(sum(one.wasted for one in result.duplicates))}")
    if copies := result.duplicate_kernels:
        kernels = terminal.count(len({one.name for one in copies}), "kernel")
        wasted = part(sum(one.wasted for one in copies))
        notes.append(f"copies of {kernels} that several sources built: {wasted}")
    return notes


def _print_files(files: Sequence[FileSize], top: int | None, amount: _Amount) -> None:
    """Print each file; or if they are too many, those with most device code, and the rest's sum."""
    if top is not None and len(files) > top:
        ranked = sorted(files, key=lambda one: -one.device)
        rest = ranked[top:]
        total, host, device, overhead = map(sum, zip(*(one[1:5] for one in rest), strict=True))
        zipped = [one.compressed for one in rest if one.compressed is not None]
        name = f"({terminal.count(len(rest), 'more file')})"
        compressed = sum(zipped) if len(zipped) == len(rest) else None
        files = [*ranked[:top], FileSize(name, total, host, device, overhead, None, compressed)]
    titles = ["TOTAL", "HOST", "DEVICE", "OVERHEAD", "OF 2 GB", "FILE"]
    rows = [
        [
            *map(amount, one[1:5]),
            f"{one.span / RELOCATION_LIMIT:.1%}" if one.span else "-",
            one.file,
        ]
        for one in files
    ]
    if any(one.compressed is not None for one in files):
        # Scripts count the columns from the left.
        place = -1 if terminal.on_terminal() else len(titles)
        titles.insert(place, "ZIPPED")
        for row, one in zip(rows, files, strict=True):
            row.insert(place, "-" if one.compressed is None else amount(one.compressed))
    terminal.print_table(titles, rows, _NUMBERS)


def _print_shares(
    view: str,
    shares: Sequence[Share],
    amount: _Amount,
    name_of: Callable[[str], str],
    rest: Sequence[Share] = (),
) -> None:
    rows = [[amount(s.stored), amount(s.unpacked), str(s.images), name_of(s.name)] for s in shares]
    if rest:
        stored, unpacked = sum(s.stored for s in rest), sum(s.unpacked for s in rest)
        rows.append([amount(stored), amount(unpacked), "-", f"({len(rest)} more)"])
    terminal.print_table(("STORED", "UNPACKED", "IMAGES", view.upper()), rows, _NUMBERS)


def _print_duplicates(result: Size, top: int | None, amount: _Amount, is_whole: bool) -> None:
    def numbers(images: Sequence[Image]) -> str:
        indices = [str(image.index) for image in images]
        return some(indices, len(indices) if is_whole else 6).replace(", ", ",")

    equal, copies = result.duplicates[:top], result.duplicate_kernels[:top]
    firsts = [one.images[0].kernels[:1] for one in equal]
    names = shortened([*(one.name for one in copies), *(n for first in firsts for n in first)])
    if not (result.duplicates or result.duplicate_kernels) and terminal.on_terminal():
        terminal.print_lines(["no image or kernel is stored twice"])
    elif equal or not copies:
        rows = [
            [amount(one.wasted), numbers(one.images), names[first[0]] if first else "-"]
            for one, first in zip(equal, firsts, strict=True)
        ]
        terminal.print_table(("WASTED", "EQUAL IMAGES", "FIRST KERNEL"), rows, _NUMBERS)
    if copies:
        terminal.print_lines([""] if equal else [])
        rows = [[amount(c.wasted), numbers(c.images), c.target, names[c.name]] for c in copies]
        titles = ("WASTED", "IN IMAGES", "TARGET", "KERNEL THAT SEVERAL SOURCES BUILT")
        terminal.print_table(titles, rows, _NUMBERS)
