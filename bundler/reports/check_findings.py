"""What `check` returns, and how the failures of one library are gathered into a few findings."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..model.names import some
from ..resolving.sources import Build, Builds, in_order


class Detail(NamedTuple):
    """One of the places where the problem of a `Finding` occurs.

    Attributes:
        file: the single file that has the problem, such as a member of an archive.
        cause: what is wrong there, with the numbers of the images.
        kernels: the mangled names of the kernels that fail there.
    """

    file: str
    cause: str
    kernels: tuple[str, ...] = ()


class Finding(NamedTuple):
    """One reason why a check fails. A library gets one for each device and kind of problem.

    Attributes:
        kind: `kernel` if kernels do not run; `unit` if a source file without kernels has no code
            for the device; `jit` if only IR fits where native code is required; `ptx` if the PTX
            that `+PTX` asks for is missing; `surplus` for code that no device loads; `device` if no
            file has code for a device; `empty` for a package without device code; `unreadable` for
            code that cannot be read; `size` if a size limit is exceeded.
        file: the library that has the problem, or the folder if there is a file for each GPU. It is
            "" if `kind` is `device`.
        device: the name of the device; "" if the problem is not about one.
        cause: what is wrong, in words.
        remedy: what would fix it; "" if offbin has no advice.
        kernels: the mangled names of the kernels that fail for this reason.
        details: each container or image that has the problem.
        problem: a stable word for scripts to test, such as `no-code` or `lacks-aspect`; "" if there
            is nothing to add to `kind`.
    """

    kind: str
    file: str
    device: str
    cause: str
    remedy: str = ""
    kernels: tuple[str, ...] = ()
    details: tuple[Detail, ...] = ()
    problem: str = ""


class Check(NamedTuple):
    """The result of `check()`.

    Attributes:
        findings: the reasons why the check fails. Empty if it passes.
        judged: the number of kernels that were checked, by device name.
        notes: sentences that say what was not checked, or only in part.
    """

    findings: tuple[Finding, ...]
    judged: dict[str, int]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether the check passes."""
        return not self.findings


class Failure(NamedTuple):
    """One problem at one place, before it is gathered with others.

    Attributes:
        kind: that of its finding.
        problem: likewise.
        file: the single file that it is in.
        cause: what is wrong, with its place.
        reason: the same without image numbers. With `builds`, what follows the list of them.
        remedy: what would mend it.
        builds: the targets of its source, if they are what is wrong.
    """

    kind: str
    problem: str
    file: str
    cause: str
    reason: str
    remedy: str
    builds: Builds = frozenset()


class Failures:
    """The failures of one library on one device, with the kernels that each makes fail."""

    def __init__(self) -> None:
        self._kernels: dict[Failure, list[Collection[str]]] = {}

    def add(self, failure: Failure, kernels: Collection[str] = ()) -> None:
        """Record a failure, or more kernels that it makes fail."""
        self._kernels.setdefault(failure, []).append(kernels)

    def findings(
        self, library: str, device: str, allowed: Callable[[set[str]], set[str]]
    ) -> Iterator[Finding]:
        """Yield a finding for each kind of problem. `allowed` picks the kernels that may fail."""
        # The kernels of an image may share thousands of failures, and then share one list of names.
        sources = {failure: tuple(map(id, lists)) for failure, lists in self._kernels.items()}
        distinct = {sources[failure]: lists for failure, lists in self._kernels.items()}
        names = {key: set[str]().union(*lists) for key, lists in distinct.items()}
        exempt = allowed(set[str]().union(*names.values()))
        left = {key: tuple(sorted(own - exempt)) for key, own in names.items()}
        groups: dict[tuple[str, str], dict[Failure, Detail]] = {}
        for failure, key in sources.items():
            if left[key] or not names[key]:
                detail = Detail(failure.file, failure.cause, left[key])
                groups.setdefault((failure.kind, failure.problem), {})[failure] = detail
        for (kind, problem), details in groups.items():
            keys = {sources[failure] for failure in details}
            kernels = tuple(sorted({name for key in keys for name in left[key]}))
            yield Finding(
                "unit" if kind == "kernel" and not kernels else kind,
                library,
                device,
                _summary(list(details)),
                _first_of(failure.remedy for failure in details if failure.remedy),
                kernels,
                tuple(details.values()),
                problem,
            )


def counted(count: int, noun: str) -> str:
    """Return such as "1 source" or "1,200 kernels"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _summary(failures: Sequence[Failure]) -> str:
    sources = [failure for failure in failures if failure.builds]
    if not sources:
        return _first_of(failure.reason for failure in failures)
    lists = Counter(failure.builds for failure in sources)
    have = ", ".join(map(str, in_order(frozenset[Build]().union(*lists))))
    verb = "has" if len(sources) == 1 else "have" if len(lists) == 1 else "have some of"
    return f"{counted(len(sources), 'source')} {verb} {have}: {sources[0].reason}"


def _first_of(sentences: Iterable[str]) -> str:
    """Return the first sentence, and count those that differ from it."""
    distinct = list(dict.fromkeys(sentences))
    return some(distinct, 1) + (" like it" if len(distinct) > 1 else "")
