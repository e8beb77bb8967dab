"""`offbin diff`."""

from typing import Annotated, Any

import typer

from ...bundler.model.filters import select
from ...bundler.model.names import demangle
from ...bundler.reading import scan
from ...bundler.reports.diff import Change, diff
from ...formats.base.errors import UsageError
from ..options.common import Json, KernelFilter, Mangled, TargetFilter
from ..render import terminal


def command(
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    mangled: Mangled = False,
    json: Json = False,
) -> int:
    """Compare two files' kernels and properties. Exits with 1 unless they are the same.

    Example: offbin diff libfoo.so.1 libfoo.so.2 --target sm_90
    """
    fats = [scan.open(path) for path in (old, new)]
    chosen = [select(fat.images, target=target) for fat in fats]
    if (target or kernel) and not any(select(images, kernel=kernel) for images in chosen):
        raise UsageError(f"nothing in {old} or {new} passes the filters")
    result = diff(fats[0], fats[1], *chosen)
    if kernel:
        result = result.of_kernels([*chosen[0], *chosen[1]], kernel)
    if json:
        changed = [
            {"name": name, "changes": [c._asdict() for c in found]}
            for name, found in result.changed.items()
        ]
        terminal.print_json(**{"same": result.same, **result._asdict(), "changed": changed})
        return 0 if result.same else 1
    name_of = str if mangled else demangle
    lines = [f"- {name_of(name)}" for name in result.removed]
    lines += [f"+ {name_of(name)}" for name in result.added]
    for name, changes in result.changed.items():
        lines += [
            f"~ {name_of(name)}",
            *(f"    {change.target}: {_text(change)}" for change in changes),
        ]
    lines += [f"? not compared: {text}" for text in result.not_compared]
    terminal.print_lines(map(terminal.safe, lines or ["same device code and properties"]))
    return 0 if result.same else 1


def _text(change: Change) -> str:
    _, what, old, new = change
    if what == "copies":
        return "added" if not old else "removed" if not new else f"{old} copies -> {new}"
    if what == "code":
        return f"code changed, {old} -> {new} bytes"
    if what == "image":
        return f"its image changed, {old} -> {new} bytes, perhaps only for other kernels"
    return f"{what}: {_value(old)} -> {_value(new)}"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} {_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return ", ".join(map(_value, value)) or "none"
    return "absent" if value is None else str(value) or '""'
