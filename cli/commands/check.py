"""`offbin check`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from ...bundler.model.names import demangle
from ...bundler.reading import scan
from ...bundler.reports.check import Finding, check
from ..options.common import Devices, Exporters, Json, Paths, named_devices, open_all
from ..render import terminal

_MAX_LISTED = 5


def command(
    paths: Paths,
    devices: Devices,
    no_surplus: Annotated[
        bool, typer.Option("--no-surplus", help="Fail on targets that no device loads.")
    ] = False,
    native: Annotated[
        bool, typer.Option("--native", help="Fail where only PTX or SPIR-V fits.")
    ] = False,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB", help="A kernel that is meant for only some devices. Repeatable."
        ),
    ] = None,
    library: Exporters = None,
    json: Json = False,
) -> int:
    """Fail unless every kernel has code for every device of its kind.

    Example: offbin check dist/*.whl --for sm_90,gfx942
    """
    chosen = named_devices(devices)
    result = check(
        map(scan.open, paths),
        chosen,
        no_surplus=no_surplus,
        native_code=native,
        allow=allow,
        libraries=open_all(library),
    )
    if json:
        findings = [finding._asdict() for finding in result.findings]
        terminal.print_json(
            ok=result.ok, findings=findings, judged=result.judged, notes=result.notes
        )
    else:
        lines = [line for finding in result.findings for line in _lines(finding)]
        lines += [f"note: {note}" for note in result.notes]
        judged = ", ".join(
            f"{terminal.count(n, 'kernel')} for {name}" for name, n in result.judged.items()
        )
        verdict = terminal.styled(
            *(("ok", terminal.GREEN) if result.ok else ("failed", terminal.RED))
        )
        terminal.print_lines([*map(terminal.safe, lines), f"{verdict}: {terminal.safe(judged)}"])
    return 0 if result.ok else 1


def _lines(finding: Finding) -> Iterator[str]:
    yield ": ".join(filter(None, [finding.file, finding.device, finding.cause]))
    yield from (f"  kernel   {demangle(name)}" for name in finding.kernels[:_MAX_LISTED])
    if len(finding.kernels) > _MAX_LISTED:
        yield f"  and {len(finding.kernels) - _MAX_LISTED} more"
    if finding.remedy:
        yield f"  remedy   {finding.remedy}"
