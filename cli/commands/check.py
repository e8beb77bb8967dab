"""`offbin check`."""

from typing import Annotated, Any

import typer

from ...bundler.reports.check import Finding
from ...bundler.reports.gate import gate
from ...bundler.reports.rules import checked_format, parse_size
from ...formats.base.errors import UsageError
from ..options.common import Exporters, Json, Paths, Runtimes, open_all
from ..options.gate import Allow, Config, For, Native, Strict, rules_of
from ..render import findings, terminal


def command(
    paths: Paths,
    devices: For = None,
    runtimes: Runtimes = None,
    no_surplus: Annotated[
        bool,
        typer.Option(
            "--no-surplus", help="Also fail if there is code that none of the devices loads."
        ),
    ] = False,
    native: Native = False,
    strict: Strict = False,
    allow: Allow = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB", help="Do not check the files or folders that match. Repeatable."
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="OLD",
            help="Fail only on findings that OLD does not have. OLD is an earlier release, or the "
            "saved output of --json.",
        ),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Also fail if a PATH is larger than this size, such as 500MB."
        ),
    ] = None,
    library: Exporters = None,
    config: Config = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="text|markdown|junit", help="The format of the output. Default: text."
        ),
    ] = None,
    verbose: Annotated[
        bool, typer.Option("-v", "--verbose", help="Print every finding, kernel and note in full.")
    ] = False,
    json: Json = False,
) -> int:
    """Check that every kernel has code for every device that it is meant for.

    The exit status is 1 if the check fails. No toolkit or GPU is needed.

    Example: offbin check dist/*.whl --for '8.0;9.0+PTX' --baseline old/foo-1.0.whl
    """
    if json and format:
        raise UsageError("give either --json or --format, not both")
    project = rules_of(config, devices, runtimes, native, strict, allow, library)
    rules = project._replace(
        no_surplus=no_surplus or project.no_surplus,
        exclude=(*project.exclude, *(exclude or ())),
        baseline=project.baseline if baseline is None else baseline,
        max_size=project.max_size if max_size is None else parse_size(max_size),
        format=checked_format(format or project.format),
    )
    if not (rules.devices or any(rule.devices for rule in rules.files)):
        raise UsageError("name the devices with --for, or with `for` in [tool.offbin]")
    result = gate(open_all(paths), rules)
    if json:
        terminal.print_json(
            ok=result.ok,
            findings=list(map(_document, result.findings)),
            judged=result.judged,
            notes=[*result.stale, *result.notes],
            known=list(map(_document, result.known)),
            files=result.files,
        )
    elif rules.format == "text":
        terminal.print_lines(findings.text(result, verbose))
    else:
        from ..render import ci_reports

        render = ci_reports.markdown if rules.format == "markdown" else ci_reports.junit
        terminal.print_lines(render(result, verbose))
    return 0 if result.ok else 1


def _document(finding: Finding) -> dict[str, Any]:
    return finding._asdict() | {"details": [detail._asdict() for detail in finding.details]}
