"""Which findings an earlier release had too."""

import json
import os
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

from ...formats.base import text
from ...formats.base.errors import FormatError, within
from ...formats.code.build_marks import unmarked_name
from ..model.release_marks import lasting_parts
from ..system.files import map_file, read_file
from ..targets.spelling import usual_name
from ..targets.vendors import find_architecture
from .check import Detail, Finding

_ANY_FILE = "*"
_OF_ONE_FILE = ("unreadable", "empty")  # the kinds of finding that say nothing of another file


class Release(NamedTuple):
    """The findings of one release, and the names of its files; None if a saved run lacks those."""

    findings: Sequence[Finding]
    files: Sequence[str] | None


def saved(path: str) -> Release | None:
    """Return what a saved `check --json` holds; None if the path is something else."""
    if os.path.isdir(path):
        return None
    is_json = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', map_file(path).head(256))
    if not (is_json or path.endswith(".json")):
        return None
    with within(path):
        try:
            document = json.loads("\n".join(text.lines(read_file(path))))
            # A run with a baseline leaves out what is known, which its own successor must know.
            findings = list(map(_finding, [*document["findings"], *document.get("known", ())]))
            return Release(findings, _names(document["files"]) if "files" in document else None)
        except (ValueError, RecursionError) as error:
            raise FormatError(f"is no JSON: {error}") from None
        except (KeyError, TypeError, AttributeError):
            raise FormatError("is not the output of `offbin check --json`") from None


def _finding(values: dict[str, Any]) -> Finding:
    kind, file, device, cause = (str(values[key]) for key in ("kind", "file", "device", "cause"))
    details = tuple(
        Detail(str(one["file"]), str(one["cause"]), _names(one["kernels"]))
        for one in values.get("details", ())
    )
    problem = str(values.get("problem", ""))
    return Finding(kind, file, device, cause, "", _names(values["kernels"]), details, problem)


def _names(names: object) -> tuple[str, ...]:
    if not isinstance(names, list):
        raise TypeError
    return tuple(map(str, names))


def only_new(
    findings: Iterable[Finding], old: Release, files: Sequence[str]
) -> tuple[list[Finding], list[Finding]]:
    """Divide findings into what is new and what `old` has too. `files` are the new release's."""
    by_name: dict[str, list[str]] = {}
    for file in files:
        by_name.setdefault(lasting_parts(file)[-1], []).append(file)
    before = {
        (file, _identity(one), subject)
        for one in old.findings
        for file in _successors(one, by_name)
        for subject in (*map(unmarked_name, one.kernels), *_unnamed(one))
    }
    old_names = {lasting_parts(file)[-1] for file in old.files or ()}
    new: list[Finding] = []
    known: list[Finding] = []
    for one in findings:
        # Only a library that is new by its name can be one that was renamed.
        is_unpaired = old.files is not None and lasting_parts(one.file)[-1] not in old_names
        places = [one.file, _ANY_FILE] if is_unpaired else [one.file]
        keys = [(place, _identity(one)) for place in places]
        seen = {n for n in one.kernels if any((*key, unmarked_name(n)) in before for key in keys)}
        knows_rest = all(any((*key, rest) in before for key in keys) for rest in _unnamed(one))
        new += part_of(one, set(one.kernels) - seen, not knows_rest)
        known += part_of(one, seen, knows_rest)
    return new, known


def _unnamed(finding: Finding) -> list[Hashable]:
    """Return what a finding has besides kernels. Sources without any can only be counted."""
    if not (finding.details or finding.kernels):
        return [finding.cause]
    bare = (one for one in finding.details if not one.kernels)
    return [(finding.problem or one.cause, number) for number, one in enumerate(bare)]


def part_of(finding: Finding, kernels: Collection[str], rest: bool = True) -> list[Finding]:
    """Return a finding with only these kernels, with or without its `rest`; nothing if empty."""
    details = []
    for one in finding.details:
        own = tuple(name for name in one.kernels if name in kernels)
        if own or (rest and not one.kernels):
            details.append(one._replace(kernels=own))
    names = tuple(name for name in finding.kernels if name in kernels)
    is_left = names or (rest and _unnamed(finding))
    return [finding._replace(kernels=names, details=tuple(details))] if is_left else []


def _identity(finding: Finding) -> tuple[str, Hashable]:
    # A finding is of the kind `unit` only while none of its sources has kernels.
    return "kernel" if finding.kind == "unit" else finding.kind, _device(finding.device)


@cache
def _device(name: str) -> Hashable:
    """Return what is equal for all spellings of a device. A saved name opens no file or driver."""
    processor, *features = usual_name(name).split(":")
    found = find_architecture(processor)
    return (found[1], frozenset(features)) if found else name


def _successors(old: Finding, by_name: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the new files whose paths end most like the old one's.

    With none of that name the library may have been renamed, and its kernels identify it.
    """
    parts = lasting_parts(old.file)[::-1]
    shared = {
        file: sum(takewhile(bool, map(str.__eq__, parts, lasting_parts(file)[::-1])))
        for file in by_name.get(parts[0], ())
    }
    best = [file for file, length in shared.items() if length == max(shared.values())]
    return best or [old.file, *([] if old.kind in _OF_ONE_FILE else [_ANY_FILE])]
