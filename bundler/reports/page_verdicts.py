"""The page's verdicts. `check` passes them; this records them for each kernel, with the reasons."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cache
from typing import Any

from ..model.file import FatBinary
from ..model.image import Image
from ..model.names import demangle
from ..model.survey import read_kernels
from ..resolving import fit, host_loaded
from ..resolving.intent import Component
from ..resolving.resolution import Resolution
from ..resolving.specialized import Evidence
from ..targets.device import Device
from ..targets.target import Kind
from .check import judge
from .check_findings import Finding
from .check_kernels import NO_CODE, awaits_link
from .check_library import Options, Verdict
from .page_kernels import Pool, Scope

_Key = tuple[str, str]  # the names of a scope and of a kernel
_Fault = tuple[Finding, str]  # with its cause at the kernel's own place


class Status(StrEnum):
    """What `check` makes of one kernel on one device."""

    RUNS = "runs"
    FAILS = "fails"
    DOUBT = "doubt"  # it fails, as it is not known to run
    ALLOWED = "allowed"  # it would fail, but for `allow`
    UNLINKED = "unlinked"  # it passes by target alone
    SPECIALIZED = "specialized"
    UNJUDGED = "unjudged"


_OK = {Status.RUNS: True, Status.FAILS: False, Status.DOUBT: False}
_NO_FAULTS: Sequence[_Fault] = ()
_OTHER_KIND = "it has no code that counts for this kind of device"
_HOST_PICKS = "the host's own code picks among its images"


def verdicts(
    fat: FatBinary,
    devices: Sequence[Device],
    libraries: Sequence[FatBinary],
    rules: Options,
    scopes: Sequence[Scope],
    positions: dict[Image, int],
) -> dict[str, Any]:
    """Return the page's `check` and `devices`. `positions` has the file's images."""
    if not devices:
        return {"check": None, "devices": []}
    by_origin = {origin: scope for scope in scopes for origin in scope.origins}
    columns = {device: _Column(device, by_origin, positions) for device in devices}

    def watch(_: Component, device: Device, verdict: Verdict, found: Sequence[Finding]) -> None:
        columns[device].record(verdict, found)

    read_kernels(image for library in libraries for image in library.images)
    result = judge(list(columns), rules, False, libraries, [fat], watch)
    findings = [one._asdict() | {"kernels": len(one.kernels)} for one in result.findings]
    return {
        "check": {
            "ok": result.ok,
            "options": list(_options(list(columns), libraries, rules)),
            "findings": [{key: one[key] for key in one if key != "details"} for one in findings],
            "notes": list(result.notes),
        },
        "devices": [
            {
                "name": device.name,
                "ok": not any(one.device in ("", device.name) for one in result.findings),
                "judged": result.judged[device.name],
                "kernels": column.of(scopes),
                "verdicts": column.pool.values,
            }
            for device, column in columns.items()
        ],
    }


def _options(
    devices: Sequence[Device], libraries: Sequence[FatBinary], rules: Options
) -> Iterator[str]:
    yield f"--for {','.join(device.name for device in devices)}"
    yield from ["--strict"] if rules.strict else []
    yield from ["--native"] if rules.native_code else []
    yield from (f"--allow {pattern}" for pattern in rules.allow)
    yield from (f"--library {library.name}" for library in libraries)


class _Column:
    """The verdicts for one device."""

    def __init__(
        self, device: Device, scopes: dict[str, Scope], positions: dict[Image, int]
    ) -> None:
        self._device, self._scopes, self._positions = device, scopes, positions
        self._found: dict[_Key, int] = {}
        self.pool = Pool()

    def of(self, scopes: Sequence[Scope]) -> list[int]:
        """Return the position of each kernel's verdict in the pool."""
        keys = [(scope.name, name) for scope in scopes for name in scope.kernels]
        other = self.pool.position(_outcome(Status.UNJUDGED, _OTHER_KIND))
        return [self._found.get(key, other) for key in keys]

    def record(self, verdict: Verdict, findings: Sequence[Finding]) -> None:
        """Take down what `check` has found for one library."""
        faults = self._faults_by_kernel(findings)
        # The members of an archive may each have the kernel. The worst answer stands for all.
        answers: dict[_Key, Resolution] = {}
        for part, names, answer in sorted(verdict.answers, key=lambda one: _badness(one[2])):
            place = self._scopes[part.name].name
            answers.update(((place, name), answer) for name in names)
        made: dict[object, int] = {}
        for key, answer in answers.items():
            own, evidence = faults.get(key, _NO_FAULTS), verdict.specialized.get(key[1])
            images = self._scopes[key[0]].kernels[key[1]]
            alike = (id(answer), evidence, len(images), id(own))
            if alike not in made:
                made[alike] = self.pool.position(self._resolved(answer, own, evidence, images))
            self._found[key] = made[alike]
        for file, coverage in verdict.coverages:
            scope = self._scopes[str(file.origin)]
            for name, outcome in self._host_loaded(scope, coverage):
                key = (scope.name, name)
                if key not in answers:  # else the runtime launches it, and has its faults already
                    own_outcome = _failure(faults[key]) if key in faults else outcome
                    self._found[key] = self.pool.position(own_outcome)

    def _faults_by_kernel(self, findings: Sequence[Finding]) -> dict[_Key, Sequence[_Fault]]:
        """Return the faults of each kernel. Kernels with the same faults share one list."""
        faults = [(finding, detail) for finding in findings for detail in finding.details]
        # Details with the same kernels share their tuple of them.
        batches: dict[tuple[str, int], list[int]] = {}
        for number, (_, detail) in enumerate(faults):
            if detail.kernels:
                key = self._scopes[detail.file].name, id(detail.kernels)
                batches.setdefault(key, []).append(number)
        own: dict[_Key, list[tuple[str, int]]] = {}
        for key, numbers in batches.items():
            for name in faults[numbers[0]][1].kernels:
                own.setdefault((key[0], name), []).append(key)

        @cache
        def joined(*keys: tuple[str, int]) -> list[_Fault]:
            numbers = sorted(number for key in keys for number in batches[key])
            return [(faults[number][0], faults[number][1].cause) for number in numbers]

        return {kernel: joined(*keys) for kernel, keys in own.items()}

    def _host_loaded(
        self, scope: Scope, coverage: host_loaded.Coverage
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the outcome of each kernel that the host's own code loads, if it has no finding."""
        for name in coverage.served:
            yield name, _outcome(Status.RUNS, f"an image fits, and {_HOST_PICKS}")
        for name in coverage.unserved:
            if coverage.problem:
                yield name, _outcome(Status.ALLOWED) | {"problems": [str(coverage.problem)]}
            elif (scope.name, name) not in self._found:  # another GPU's file may serve it
                yield name, _outcome(Status.UNJUDGED, f"no image is sure to fit, but {_HOST_PICKS}")

    def _resolved(
        self,
        answer: Resolution,
        faults: Sequence[_Fault],
        evidence: Evidence | None,
        images: Sequence[Image],
    ) -> dict[str, Any]:
        facts = self._facts(answer)
        if faults:
            outcome = _failure(faults)
            if answer.causes and answer.remedies:
                outcome.pop("remedies", None)  # a finding's remedy may be for another kernel
            if outcome["status"] == Status.DOUBT:
                del outcome["problems"]  # they are its unknowns
        elif answer.causes and evidence:
            outcome = _outcome(Status.SPECIALIZED, f"check passes it on this evidence: {evidence}")
            facts.pop("remedies", None)
        elif answer.ok:
            outcome = _outcome(Status.RUNS)
        elif answer.ok is None and awaits_link(answer):
            outcome = _outcome(Status.UNLINKED, "its device link is to come")
        else:
            outcome = _outcome(Status.ALLOWED, "it matches --allow")
        if faults or answer.causes:
            outcome |= without_empty(despite=self._despite(answer, images))
        return facts | outcome | {"main": self._refer(answer.main)}

    def _despite(self, answer: Resolution, images: Sequence[Image]) -> str:
        """Say why it does not pass though it has code for the device; "" if it has none."""
        image = answer.main or next(filter(self._is_for_device, images), None)
        if image is None or image not in self._positions:
            return ""
        has = f"image {image.index} is built for {image.built_for}"
        if any(problem.cause in NO_CODE for problem in answer.causes):
            return f"{has}, but several sources each register their own copy, and not all have code"
        return f"{has}, but the target alone is not enough"

    def _is_for_device(self, image: Image) -> bool:
        if image.kind == Kind.SYCL:
            return not fit.wrong_target(image, self._device)
        is_served = self._device.is_served_by(image.parsed_target)
        return is_served and host_loaded.fits(image, self._device)

    def _refer(self, image: Image | None) -> int | str | None:
        """Return an image of the file as its position, and one of a library in words."""
        if image is None:
            return None
        return self._positions.get(image, f"image {image.index} of {image.origin.file}")

    def _facts(self, answer: Resolution) -> dict[str, Any]:
        refer, stock = self._refer, answer.stock_runtime
        return without_empty(
            add_ons=[
                {
                    "id": one.id,
                    "condition": str(one.condition),
                    "real": one.real,
                    "image": refer(one.image),
                    "caller": refer(one.caller),
                }
                for one in answer.add_ons
            ],
            imports=[
                {
                    "symbol": demangle(one.symbol),
                    "image": refer(one.image),
                    "caller": refer(one.importer),
                }
                for one in answer.imports
            ],
            rejected=[{"image": refer(one.image), "reason": one.reason} for one in answer.rejected],
            problems=list(answer.problems),
            remedies=list(answer.remedies),
            unknowns=list(answer.unknowns),
            warnings=list(answer.warnings),
            stock_runtime=stock and {"ok": stock.ok, "note": stock.note},
        )


def _outcome(status: Status, why: str = "") -> dict[str, Any]:
    return {"ok": _OK.get(status), "status": str(status), "main": None} | without_empty(why=why)


def _failure(faults: Sequence[_Fault]) -> dict[str, Any]:
    is_doubt = all(finding.problem == "unknown" for finding, _ in faults)
    return _outcome(Status.DOUBT if is_doubt else Status.FAILS) | without_empty(
        problems=list(dict.fromkeys(cause for _, cause in faults)),
        remedies=list(dict.fromkeys(finding.remedy for finding, _ in faults if finding.remedy)),
    )


def _badness(answer: Resolution) -> int:
    return [True, None, False].index(answer.ok)


def without_empty(**fields: Any) -> dict[str, Any]:
    """Return the fields that say something."""
    return {key: value for key, value in fields.items() if value not in (None, "", [])}
