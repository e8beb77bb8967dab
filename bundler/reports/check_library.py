"""Judging one library for one device: each kernel, each source without any, and the PTX."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...formats.base.lazy import cached_property
from ..model.file import FatBinary, File, Packaging
from ..model.filters import matching_kernels
from ..model.image import Image
from ..model.names import demangle
from ..resolving import host_loaded, native
from ..resolving.clashes import Process
from ..resolving.coverage import definitions, later_ptx, units_without_kernels
from ..resolving.index import Libraries, SearchPath
from ..resolving.intent import Component, Intent
from ..resolving.per_gpu import Unit
from ..resolving.problem import Cause, Problem
from ..resolving.resolution import Resolution
from ..resolving.resolve import resolve_together
from ..resolving.shortcuts import Shortcuts
from ..resolving.sources import Build
from ..resolving.specialized import Evidence
from ..targets.device import Device
from ..targets.target import Kind
from .check_findings import Failure, Failures, Finding
from .check_kernels import NO_CODE, awaits_link, doubt, is_jit, lacking_units, to_judge


class Options(NamedTuple):
    """The options of `check` that decide whether a kernel passes."""

    strict: bool
    native_code: bool
    allow: Sequence[str]
    # More names or globs, for one library.
    allow_in: Callable[[File], Sequence[str]] = lambda _: ()

    def of(self, component: Component) -> "Options":
        """Return the options that hold for one library."""
        more = (pattern for library in component.libraries for pattern in self.allow_in(library))
        return self._replace(allow=list(dict.fromkeys([*self.allow, *more])))

    def allowed(self, names: set[str]) -> set[str]:
        """Return those of the names that `allow` exempts."""
        return set(matching_kernels(names, self.allow)) if self.allow and names else set()


class Verdict:
    """What one library does on one device.

    Attributes:
        judged: the number of kernels that were judged.
        answers: what `resolve` says of each group of kernels, with the part that holds them.
            They are kept only if no shortcuts were taken.
        coverages: how far each file's host-loaded code serves the device.
        specialized: the kernels that are meant for other GPUs, with what shows that.
        evidence: all that shows it, also for sources without kernels.
        left_to_host: the kernels that the host's own code loads, and that have no image that fits.
        is_of_its_kind: whether the library has any code for this kind of device.
        awaits_link: whether some SYCL kernel could be judged by target alone.
    """

    def __init__(
        self, component: Component, device: Device, intent: Intent, rules: Options
    ) -> None:
        self._component, self._device, self._intent, self._rules = component, device, intent, rules
        self._failures = Failures()
        # Kernels that their source leaves out for the device. They pass if any other one runs.
        self._left_out: list[tuple[Failure, Sequence[str]]] = []
        self._runs_any = False
        self.judged = self.left_to_host = 0
        self.answers: list[tuple[FatBinary, Sequence[str], Resolution]] = []
        self.coverages: list[tuple[File, host_loaded.Coverage]] = []
        self.specialized: dict[str, Evidence] = {}
        self.evidence: set[Evidence] = set()
        self.is_of_its_kind = self.awaits_link = False

    def judge(
        self,
        served: set[str],
        libraries: Libraries,
        process: Process,
        shortcuts: Shortcuts | None,
    ) -> list[Finding]:
        """Return the findings. `served` has the runtimes, such as `cuda`, that count here.

        `process` has all the files, whose SYCL names may clash.
        """
        for part in self._component.parts:
            files = SearchPath(part, libraries)
            for group in to_judge(files, self._device, served):
                answers = resolve_together(files, self._device, group, process, shortcuts)
                for names, answer in answers:
                    self._judge_kernels(part, files, names, answer)
                    if not shortcuts:
                        self.answers.append((part, names, answer))
            bare = [unit for unit in units_without_kernels(part) if unit[0].kind in served]
            for unit in bare:
                self._judge_definitions(part, files, unit)
            if self._device.wants_ptx:
                self._require_ptx(part, files, bare)
        for library in self._component.libraries:
            self._judge_host_loaded(library)
        for failure, left_out in self._left_out:
            if self._runs_any:
                self._excuse(Evidence.CONDITIONAL, left_out)
            else:
                self._failures.add(failure, left_out)
        name = self._component.name
        return list(self._failures.findings(name, self._device.name, self._rules.allowed))

    def _judge_kernels(
        self, part: FatBinary, files: SearchPath, names: Sequence[str], answer: Resolution
    ) -> None:
        self.judged += len(names)
        self.is_of_its_kind = True
        self._runs_any |= not answer.causes
        self.awaits_link |= answer.ok is None and awaits_link(answer)
        self._record(part, files, answer, files.holders(names[0]), names)
        main = answer.main
        if (
            self._rules.native_code
            and main
            and (is_jit(main) or answer.is_rebuilt)
            and not (answer.causes or doubt(answer))
        ):
            code = "the IR in the code" if answer.is_rebuilt else main.code
            only = f"only {code} for {main.target} fits, which is compiled at run time"
            remedy = "" if main.kind == Kind.SYCL else native.remedy(main, self._device)
            self._failures.add(Failure("jit", "", part.name, only, only, remedy), names)

    def _judge_definitions(self, part: FatBinary, files: SearchPath, unit: Unit) -> None:
        """Judge a source with variables or functions only, or with LTO IR."""
        self.is_of_its_kind = True
        if native.candidates(unit, self._device, linked=False):
            is_loaded = self._device.releases and native.pick(unit, self._device).images
            if not is_loaded:
                return
        if (names := definitions(unit)) is not None:
            allowed = self._rules.allowed(set(names))
            if not (names := [name for name in names if name not in allowed]):
                return
        answer = native.resolve(files, self._device, "", unit)
        defines = f"; it defines {demangle(names[0])}" if names else ""
        self._record(part, files, answer, unit, (), defines)

    def _record(
        self,
        part: FatBinary,
        files: SearchPath,
        answer: Resolution,
        holders: Sequence[Image],
        names: Sequence[str],
        suffix: str = "",
    ) -> None:
        """Record why the kernels of `answer` fail, apart from what the evidence excuses."""
        remedy = "; ".join(answer.remedies)
        lacking = lacking_units(files, answer, holders)
        for problem in answer.causes:
            if unit := lacking.get(problem):
                self._lack(part, unit, problem, names, suffix)
                continue
            reason = f"an image {problem.reason}" if problem.place else problem.reason
            failure = Failure("kernel", problem.cause, part.name, str(problem), reason, remedy)
            evidence = self._why_left_out(part, files, problem, names)
            if evidence is Evidence.CONDITIONAL:
                self._left_out.append((failure, names))
            elif evidence:
                self._excuse(evidence, names)
            else:
                self._failures.add(failure, names)
        # One source of a kernel may be excused while another is in doubt.
        may_pass = all(
            one in lacking or one.cause is Cause.KERNEL_LEFT_OUT for one in answer.causes
        )
        if may_pass and (why := doubt(answer)):
            kind = "unknown" if answer.unknowns else "stock-runtime"
            self._failures.add(Failure("kernel", kind, part.name, why, why, remedy), names)

    def _lack(
        self, part: FatBinary, unit: Unit, problem: Problem, names: Sequence[str], suffix: str
    ) -> None:
        if evidence := self._evidence(unit):
            self._excuse(evidence, names)
            return
        device = self._device
        reason = f"nothing for {device.name}"
        reason += ", and no PTX" if problem.cause is Cause.NO_CODE_NOR_PTX else ""
        remedy, builds = native.remedy(unit[0], device), frozenset(map(Build.of, unit))
        cause = str(problem) + suffix
        self._failures.add(
            Failure("kernel", Cause.NO_CODE, part.name, cause, reason + suffix, remedy, builds),
            names,
        )

    def _evidence(self, unit: Unit) -> Evidence | None:
        return None if self._rules.strict else self._intent.unserved(self._component).get(unit)

    def _excuse(self, evidence: Evidence, names: Sequence[str]) -> None:
        self.evidence.add(evidence)
        self.specialized.update(dict.fromkeys(names, evidence))

    def _why_left_out(
        self, part: FatBinary, files: SearchPath, problem: Problem, names: Sequence[str]
    ) -> Evidence | None:
        """Return what excuses a kernel that the image taken lacks, and another has."""
        if self._rules.strict or problem.cause is not Cause.KERNEL_LEFT_OUT or not problem.image:
            return None
        if part.root.packaging is Packaging.FOLDER:
            return Evidence.OWN_FILE if problem.image.kernels else None
        if not files.remembered(files.own.misnamed, problem.image).isdisjoint(names):
            return None
        unit = files.alternatives(problem.image)
        is_meant = files.remembered(self._intent.leaves_out_on_purpose, self._component, unit)
        return Evidence.CONDITIONAL if is_meant else None

    def _require_ptx(self, part: FatBinary, files: SearchPath, bare: Sequence[Unit]) -> None:
        """Record each CUDA source that serves the device, but has no PTX for later GPUs."""
        device, unserved = self._device, self._intent.unserved(self._component)
        units = [
            u for u in dict.fromkeys(files.own.alternatives.values()) if u[0].kind == Kind.CUDA
        ]
        portable = {unit: later_ptx(unit, device) for unit in units}
        without_kernels = set(bare)
        # The driver links the inputs of a device link again, from their PTX.
        inputs = {
            n for u, ptx in portable.items() if u[0].before_link for i in ptx for n in i.kernels
        }
        virtual = device.processor.replace("sm_", "compute_")
        remedy = f"compile its source with -gencode arch={virtual},code={virtual}"
        reason = f"no PTX that {device.processor} and all later GPUs take"
        for unit in units:
            source = self._component.sources[unit]
            names = source.kernels - inputs
            if portable[unit] or unit in unserved:
                continue
            if not (names or (unit in without_kernels and not inputs and definitions(unit) != [])):
                continue
            if all(build.is_specific for build in source.builds) and self._may_be_specific:
                self._excuse(Evidence.SPECIFIC, ())
                continue
            cause = f"{native.shortfall(unit, device).place} has {reason}"
            self._failures.add(
                Failure("ptx", "", part.name, cause, reason, remedy, source.builds), names
            )

    @cached_property
    def _may_be_specific(self) -> bool:
        """Whether `a` and `f` sources need no PTX, because other sources show that it is built."""
        sources = self._component.sources
        return not self._rules.strict and any(later_ptx(unit, self._device) for unit in sources)

    def _judge_host_loaded(self, library: File) -> None:
        """Record a failure if nothing in the library fits, or with `native_code` nothing native."""
        found = host_loaded.coverage(library, self._device)
        if not found:
            return
        self.coverages.append((library, found))
        self.is_of_its_kind, name = True, str(library.origin)
        self.judged += len(found.served + (found.unserved if found.problem else ()))
        if problem := found.problem:
            kind = Cause.NO_CODE if problem.cause in NO_CODE else problem.cause
            failure = Failure("kernel", kind, name, str(problem), str(problem), found.remedy)
            self._failures.add(failure, found.unserved)
            return
        self.left_to_host += len(found.unserved)
        if self._rules.native_code and found.needs_jit:
            only = "only code that is compiled at run time fits"
            self._failures.add(Failure("jit", "", name, only, only, found.remedy), found.served)
