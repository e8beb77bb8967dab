"""The result of `check` for people: a screen at most, unless they ask for all of it."""

from collections.abc import Iterable, Iterator, Sequence

from ...bundler.model.names import NAME_WIDTH, demangle, family, shortened
from ...bundler.reports.check_findings import Finding, counted
from ...bundler.reports.gate import Gate
from . import terminal

_FEW = 4  # so many findings get a line for each example
_MAX_FINDINGS, _MAX_NOTES, _EXAMPLES = 16, 8, 3


def text(result: Gate, verbose: bool) -> Iterator[str]:
    """Yield the findings, the notes and the verdict."""
    groups = across_devices(result.findings)
    shown = groups if verbose else largest(groups, _MAX_FINDINGS)
    lines: list[str] = []
    remedies: set[str] = set()
    for group in shown:
        first, kernels = group[0], kernels_of(group)
        lines.append(": ".join(filter(None, [first.file, devices_of(group), first.cause])))
        if verbose:
            lines += (line for one in group for line in _in_full(one))
        else:
            lines += _examples(kernels, one_line=len(shown) > _FEW)
        for remedy in (one.remedy for one in group):
            if remedy and remedy not in remedies:
                lines.append(f"  remedy   {remedy}")
                remedies.add(remedy)
    if rest := len(groups) - len(shown):
        lines.append(f"and {terminal.count(rest, 'more finding')}; --verbose lists them")
    notes = all_notes(result)
    lines += (f"note: {note}" for note in (notes if verbose else notes[:_MAX_NOTES]))
    if not verbose and len(notes) > _MAX_NOTES:
        lines.append(f"and {terminal.count(len(notes) - _MAX_NOTES, 'more note')}")
    yield from (terminal.safe(line) for line in lines)
    word, colour = ("ok", terminal.GREEN) if result.ok else ("failed", terminal.RED)
    yield f"{terminal.styled(word, colour)}: {terminal.safe(totals(result))}"


def across_devices(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group the findings of one library that have the same cause on several devices."""
    groups: dict[tuple[str, str, str], list[Finding]] = {}
    for one in findings:
        groups.setdefault((one.file, one.kind, one.cause), []).append(one)
    return list(groups.values())


def largest(groups: list[list[Finding]], limit: int) -> list[list[Finding]]:
    """Return the groups with the most kernels, in their order. One without kernels comes first."""
    sizes = [len(kernels_of(group)) or float("inf") for group in groups]
    chosen = sorted(range(len(groups)), key=lambda number: -sizes[number])[:limit]
    return [groups[number] for number in sorted(chosen)]


def devices_of(group: Sequence[Finding]) -> str:
    """Return the devices of some findings, as one text."""
    return ", ".join(dict.fromkeys(one.device for one in group if one.device))


def kernels_of(group: Iterable[Finding]) -> list[str]:
    """Return the kernels of some findings, each once."""
    return list(dict.fromkeys(name for one in group for name in one.kernels))


def examples(kernels: Sequence[str], width: int = NAME_WIDTH) -> list[str]:
    """Return a few short names, of different families where there are such."""
    sample = kernels[:: max(1, len(kernels) // 50)]  # neighbours are of one family
    varied = {family(demangle(name)): name for name in reversed(sample)}
    chosen = list(dict.fromkeys([*reversed(varied.values()), *sample]))[:_EXAMPLES]
    return list(shortened(chosen, width).values())


def _in_full(finding: Finding) -> Iterator[str]:
    for file, cause, kernels in finding.details:
        yield f"  {cause}" if file == finding.file else f"  {file}: {cause}"
        yield from (f"    kernel   {demangle(name)}" for name in kernels)
    if not finding.details:
        yield from (f"  kernel   {demangle(name)}" for name in finding.kernels)


def _examples(kernels: Sequence[str], one_line: bool) -> Iterator[str]:
    names = examples(kernels, NAME_WIDTH // 2)[:2] if one_line else examples(kernels)
    more = f"and {len(kernels) - len(names):,} more" if len(kernels) > len(names) else ""
    if one_line and names:
        yield f"  kernel   {', '.join(names)} {more}".rstrip()
    elif names:
        yield from (f"  kernel   {name}" for name in names)
        yield from [f"  {more}"] if more else []


def all_notes(result: Gate) -> list[str]:
    """Return the notes. Those on the user's own baseline and rules come first."""
    known = [f"known from the baseline: {_failures(result.known)}"] if result.known else []
    return [*known, *result.stale, *result.notes]


def totals(result: Gate) -> str:
    """Return what fails; if nothing does, what was judged."""
    if result.findings:
        return _failures(result.findings)
    return ", ".join(f"{_kernels(count)} for {name}" for name, count in result.judged.items())


def _failures(findings: Sequence[Finding]) -> str:
    failing: dict[str, set[tuple[str, str]]] = {}
    for one in findings:
        if one.kernels:
            failing.setdefault(one.device, set()).update((one.file, name) for name in one.kernels)
    parts = [f"{_kernels(len(names))} for {device}" for device, names in failing.items()]
    if others := sum(not one.kernels for one in findings):
        parts.append(terminal.count(others, "other finding" if parts else "finding"))
    return ", ".join(parts)


def _kernels(count: int) -> str:
    return counted(count, "kernel")
