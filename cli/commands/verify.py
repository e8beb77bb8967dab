"""`offbin verify`."""

from typing import Any

from ...bundler.reports.verify import verify
from ..options.common import Exporters, Json, Paths, open_all, open_each
from ..render import terminal


def command(
    paths: Paths,
    library: Exporters = None,
    json: Json = False,
) -> int:
    """Check that all the device code is intact and matches its containers.

    The exit status is 1 if a fault is found.

    Example: offbin verify app --library libkernels.so
    """
    libraries = open_all(library)
    fats, status = open_each(paths)
    results = {fat.name: verify(fat, libraries=libraries) for fat in fats}
    ok = not status and all(result.ok for result in results.values())
    if json:
        files: list[dict[str, Any]] = [
            {
                "file": path,
                "ok": r.ok,
                "images": r.images,
                "faults": [f._asdict() for f in r.faults],
                "notes": r.notes,
            }
            for path, r in results.items()
        ]
        terminal.print_json(ok=ok, files=files)
    for path, result in () if json else results.items():
        lines = [
            *(fault.message for fault in result.faults),
            *(f"note: {note}" for note in result.notes),
        ]
        if not any(fault.kind == "empty" for fault in result.faults):
            verdict = "sound" if result.ok else terminal.count(len(result.faults), "fault")
            lines.append(f"{path}: {terminal.count(result.images, 'image')}, {verdict}")
        terminal.print_lines(map(terminal.safe, lines))
    return status or (0 if ok else 1)
