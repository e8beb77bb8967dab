"""Building what `resolve` chose on a live device, with no launch.

A driver may crash on bad code, and does not survive a fork. So only workers open it, forked from a
process that has not, and this process learns of the device through `described`.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...formats.base.errors import OffbinError, UsageError
from ..model.names import short_name
from ..resolving.problem import Cause, Problem
from ..resolving.resolution import Resolution
from ..resolving.symbols import takes_runtime_libraries
from ..system.isolate import CrashError, isolated, parallel
from ..targets.device import BACKENDS, Device
from ..targets.target import Kind
from .backends import Trial, backend_of
from .bindings import Request, has_undecided_condition
from .fresh import without_drivers
from .opencl_options import library_identity

_DRIVER = "the driver"


class Outcome(NamedTuple):
    """What came of building one kernel.

    Attributes:
        answer: its resolution, to which a failed build has added a cause.
        built: whether it was built; None if that was not tried.
        log: what the driver's compiler wrote of its images.
    """

    answer: Resolution
    built: bool | None = None
    log: str = ""


def described(name: str) -> Device:
    """Return the live device of this name, without opening its driver in this process."""
    if name.partition(":")[0] not in BACKENDS:
        raise UsageError(f"only a live device can build, such as opencl:0 or cuda:0, not {name}")
    return without_drivers(partial(isolated, partial(Device.named, name), culprit=_DRIVER))


def build_all(answers: Sequence[Resolution], device: Device) -> list[Outcome]:
    """Build the images of each kernel that may run, each set of images once."""
    outcomes = {answer.kernel: Outcome(answer) for answer in answers}
    wanted = []
    for answer in answers:
        if answer.ok is False or answer.main is None:
            continue
        if obstacle := _obstacle(answer):
            unknowns = (*answer.unknowns, f"it was not built, as {obstacle}")
            outcomes[answer.kernel] = Outcome(replace(answer, unknowns=unknowns))
        else:
            wanted.append(answer)
    # A build needs only the chosen images, and the rest may be whole libraries to copy.
    bare = [replace(answer, rejected=(), stock_runtime=None, search_path=None) for answer in wanted]
    trials = without_drivers(partial(_trials_by_kernel, bare, device)) if bare else {}
    outcomes |= {answer.kernel: _outcome(answer, trials[answer.kernel]) for answer in wanted}
    return list(outcomes.values())


def _trials_by_kernel(answers: list[Resolution], device: Device) -> dict[str, Trial]:
    backend = backend_of(device.backend)
    groups: dict[Hashable, list[Resolution]] = {}
    for answer in answers:
        # The inputs of one device link are the same whichever of them holds the kernel.
        images = frozenset(answer.images) if answer.images[0].before_link else answer.images
        key = images if backend.is_built_whole(answer.images) else answer.kernel
        groups.setdefault(key, []).append(answer)
    trials = zip(groups.values(), _trials(list(groups.values())), strict=True)
    return {answer.kernel: trial for group, trial in trials for answer in group}


def _obstacle(answer: Resolution) -> str:
    """Return why a build of the chosen images would show nothing, or ""."""
    main = answer.images[0]
    if main.kind == Kind.OPENMP:
        return "only the OpenMP runtime loads its image"
    is_relinked = answer.search_path is not None and answer.search_path.place(main)[0].is_linked
    if main.before_link and not (main.kind == Kind.CUDA and is_relinked):
        return "its device link is still to come"
    can_link_libraries = answer.device.backend == "opencl" and library_identity()
    if not can_link_libraries and any(map(takes_runtime_libraries, answer.images)):
        return "the SYCL runtime's device libraries, which it asks for, are not at hand"
    if has_undecided_condition(answer):
        return "one of its conditions is undecided"
    return ""


def _trials(groups: list[list[Resolution]]) -> Iterator[Trial]:
    """Yield the trial of each group, from as few workers as crashes allow."""
    done = 0
    while done < len(groups):
        try:
            for trial in parallel(_trial, groups[done:], jobs=1, culprit=_DRIVER):
                done += 1
                yield trial
        except CrashError:
            # An earlier build may have done the harm, so only a crash of a fresh worker counts.
            yield _alone(groups[done])
            done += 1


def _alone(group: list[Resolution]) -> Trial:
    try:
        return isolated(lambda: _trial(group), culprit=_DRIVER)
    except CrashError as error:
        return Trial({answer.kernel: str(error) for answer in group})


def _trial(group: list[Resolution]) -> Trial:
    first, kernels = group[0], [answer.kernel for answer in group]
    wanted = Request(first, first.images, {}, {}, {}, None)
    try:
        return backend_of(first.device.backend).trial(wanted, kernels, first.device)
    except OffbinError as error:
        cause = str(error).removeprefix(f"{short_name(first.kernel)}: ")
        return Trial(dict.fromkeys(kernels, cause))


def _outcome(answer: Resolution, trial: Trial) -> Outcome:
    log = trial.log.strip()
    if (cause := trial.failures.get(answer.kernel)) is None:
        return Outcome(answer, True, log)
    problem = Problem(Cause.BUILD_FAILED, answer.main, cause, device=answer.device.name, place="it")
    return Outcome(replace(answer, causes=(*answer.causes, problem)), False, log)
