"""The result of `check` as Markdown, for a job's summary, and as JUnit XML, for its test report."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from ...bundler.model.names import demangle
from ...bundler.reports.gate import Gate
from . import findings, terminal

_MAX_ROWS = 100  # a comment on a pull request holds 65,536 characters


def markdown(result: Gate, verbose: bool) -> Iterator[str]:
    """Yield a heading with the verdict, a table of the findings, and the notes."""
    yield f"### offbin check: {'ok' if result.ok else 'failed'}"
    yield from ("", _escaped(findings.totals(result)))
    groups = findings.across_devices(result.findings)
    shown = groups if verbose else findings.largest(groups, _MAX_ROWS)
    if shown:
        yield from ("", "| File | Devices | Cause | Kernels | Such as | Remedy |")
        yield "|---|---|---|--:|---|---|"
    for group in shown:
        kernels = findings.kernels_of(group)
        names = map(demangle, kernels) if verbose else findings.examples(kernels)
        cells = (
            *map(_escaped, (group[0].file, findings.devices_of(group), group[0].cause)),
            str(len(kernels) or ""),
            "<br>".join(map(_escaped, names)),
            "<br>".join(map(_escaped, dict.fromkeys(one.remedy for one in group))),
        )
        yield f"| {' | '.join(cells)} |"
    if rest := len(groups) - len(shown):
        yield from ("", f"And {terminal.count(rest, 'more finding')}.")
    if notes := findings.all_notes(result):
        yield from (
            "",
            *(f"- {_escaped(note)}" for note in notes[: None if verbose else _MAX_ROWS]),
        )


def _escaped(text: str) -> str:
    """Return text from a file as Markdown that shows it, and makes no link, tag or mention."""
    marks = r"[\\`*\[\]<>|&~$@#!]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])|:(?=//)|(?<=www)\."
    return re.sub(marks, lambda mark: f"\\{mark[0]}", terminal.safe(text))


def junit(result: Gate, verbose: bool) -> Iterator[str]:
    """Yield one suite: a failed case for each finding, and a passed one for each good device."""
    suite = ElementTree.Element("testsuite", name="offbin check")

    def case(file: str, name: str) -> ElementTree.Element:
        names = {"classname": terminal.safe(file or "all files"), "name": terminal.safe(name)}
        return ElementTree.SubElement(suite, "testcase", names)

    for outcome, listed in (("failure", result.findings), ("skipped", result.known)):
        for one in listed:
            kernels = (
                list(map(demangle, one.kernels)) if verbose else findings.examples(one.kernels)
            )
            lines = [f"{terminal.count(len(one.kernels), 'kernel')}:"] if kernels else []
            lines += [*kernels, one.remedy]
            element = ElementTree.SubElement(
                case(one.file, ": ".join(filter(None, [one.device, one.cause]))),
                outcome,
                message=terminal.safe(one.cause),
            )
            element.text = "\n".join(map(terminal.safe, filter(None, lines)))
    failing = {one.device for one in result.findings}
    for device, count in result.judged.items():
        if device not in failing:
            case("", f"{device}: {terminal.count(count, 'kernel')}")
    counts = {"tests": len(suite), "failures": len(result.findings), "skipped": len(result.known)}
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    notes = ElementTree.SubElement(suite, "system-out")
    notes.text = "\n".join(map(terminal.safe, findings.all_notes(result)))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    yield ElementTree.tostring(root, "us-ascii", xml_declaration=True).decode()
