"""Which findings an earlier release had too."""

import json
import os
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache

from ...formats.base import text
from ...formats.base.errors import FormatError, within
from ...formats.code.build_marks import unmarked_name
from ..system.files import map_file, read_file
from ..targets.spelling import usual_name
from ..targets.vendors import find_architecture
from .check import Finding

# A library's version, the hash that a wheel gives its copy, and the tag of an extension module.
_RELEASE_MARKS = r"(?<=\.so)(\.\d+)+$|-[0-9a-f]{8}(?=\.so)|\.(cpython-|cp)\d+[\w-]*(?=\.(so|pyd)$)"
_ANY_FILE = "*"


def saved(path: str) -> list[Finding] | None:
    """Return the findings of a saved `check --json`; None if the path is something else."""
    if os.path.isdir(path):
        return None
    is_json = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', map_file(path).head(256))
    if not (is_json or path.endswith(".json")):
        return None
    with within(path):
        try:
            document = json.loads("\n".join(text.lines(read_file(path))))
            # A run with a baseline leaves out what is known, which its own successor must know.
            return list(map(_finding, [*document["findings"], *document.get("known", ())]))
        except (ValueError, RecursionError) as error:
            raise FormatError(f"is no JSON: {error}") from None
        except (KeyError, TypeError, AttributeError):
            raise FormatError("is not the output of `offbin check --json`") from None


def _finding(values: dict[str, object]) -> Finding:
    kind, file, device, cause = (str(values[key]) for key in ("kind", "file", "device", "cause"))
    kernels = values["kernels"]
    if not isinstance(kernels, list):
        raise TypeError
    return Finding(kind, file, device, cause, kernels=tuple(map(str, kernels)))


def only_new(
    findings: Iterable[Finding], old: Sequence[Finding], files: Sequence[str]
) -> tuple[list[Finding], list[Finding]]:
    """Divide findings into what is new and what `old` has too. `files` are the new release's."""
    by_name: dict[str, list[str]] = {}
    for file in files:
        by_name.setdefault(_parts(file)[-1], []).append(file)
    before = {
        (file, *_identity(one), subject)
        for one in old
        for file in _successors(one, by_name)
        for subject in map(unmarked_name, one.kernels or [one.cause])
    }
    new: list[Finding] = []
    known: list[Finding] = []
    for one in findings:
        places = [(file, *_identity(one)) for file in (one.file, _ANY_FILE)]
        subjects = one.kernels or [one.cause]
        seen = {s for s in subjects if any((*at, unmarked_name(s)) in before for at in places)}
        if not one.kernels:
            (known if seen else new).append(one)
            continue
        new += less_kernels(one, seen)
        known += less_kernels(one, set(subjects) - seen)
    return new, known


def less_kernels(finding: Finding, names: Collection[str]) -> list[Finding]:
    """Return a finding without some of its kernels; nothing, if those were all that it had."""
    rest = tuple(name for name in finding.kernels if name not in names)
    return [finding._replace(kernels=rest)] if rest or not finding.kernels else []


def _identity(finding: Finding) -> tuple[str, Hashable]:
    return finding.kind, _device(finding.device)


@cache
def _device(name: str) -> Hashable:
    """Return what is equal for all spellings of a device. A saved name opens no file or driver."""
    processor, *features = usual_name(name).split(":")
    found = find_architecture(processor)
    return (found[1], frozenset(features)) if found else name


def _parts(file: str) -> list[str]:
    """Return the steps of a path, also into packages, without what changes with each release."""
    return [re.sub(_RELEASE_MARKS, "", part) for part in re.split(r"[/()]+", file.rstrip(")"))]


def _successors(old: Finding, by_name: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the new files whose paths end most like the old one's.

    With none of that name the library may have been renamed, and its kernels identify it.
    """
    parts = _parts(old.file)[::-1]
    shared = {
        file: len(os.path.commonprefix([parts, _parts(file)[::-1]]))
        for file in by_name.get(parts[0], ())
    }
    best = [file for file, length in shared.items() if length == max(shared.values())]
    return best or [old.file if old.kind == "unreadable" else _ANY_FILE]
