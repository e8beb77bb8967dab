"""The verdict on a SYCL kernel whose main image is chosen, from all that is linked with it.

Nearly all of it holds for every kernel of the image, so a `Link` is judged once. Only local memory
and clashes of names are looked at for each kernel.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...formats.code import kinds
from ...formats.sycl.logic import collisions
from ..model.image import Image
from ..model.names import demangle
from ..targets.device import Device
from ..targets.intel import GPU_FAMILY
from ..targets.target import SPIRV, Kind
from . import clashes, fit, local_memory, needs, stock, symbols, virtual_sets
from .index import SearchPath
from .linking import Walk
from .problem import Cause, Problem
from .resolution import Rejection, Resolution

_REMEDIES = {
    Cause.MISSING_IMPORT: "name the library that exports it with --library, or link that in"
}
_STATIC_REMEDY = "link the definition into the image, without device image dependencies"


class Remark(NamedTuple):
    """A problem with its remedy or "", or the sentence for a doubt."""

    found: Problem | str
    remedy: str = ""


class Peculiar(NamedTuple):
    """What sets one kernel apart from the others of its image."""

    excess: Problem | str | None
    clash: clashes.Clash | None


def peculiar(
    files: SearchPath,
    device: Device,
    kernel: str,
    images: Sequence[Image],
    process: clashes.Process | None,
) -> Peculiar:
    """Judge a kernel's local memory and its name. `images` could load, the taken one first."""
    excess = local_memory.excess(files, device, kernel, images)
    if process is None:
        return Peculiar(excess, None)
    clash = process.of_kernel(kernel, images[0], lambda one: not fit.wrong_target(one, device))
    return Peculiar(excess, clash)


class Link:
    """The judged link of one image on one device.

    Attributes:
        walk: all that is linked.
    """

    def __init__(
        self, files: SearchPath, device: Device, walk: Walk, process: clashes.Process | None
    ) -> None:
        self._files, self._device, self.walk = files, device, walk
        main, *others = self._images = tuple(walk.images)
        self._of_code = [
            *(Remark(problem, _REMEDIES.get(problem.cause, "")) for problem in walk.problems),
            *map(Remark, walk.unknowns),
            *of_image(files, device, main),
            # Libraries and add-ons are in the links of many images.
            *(remark for image in others for remark in files.once(of_image, device, image)),
            *_of_symbols(files, device, walk),
        ]
        self._of_runtime = [] if device.backend else list(_of_runtime(files, walk))
        self._of_variables = [
            _remark(files, image, problem, clashes.REMEDIES[problem.cause])
            for image in walk.images
            for problem in (process.of_variables(image) if process else ())
        ]
        self._stock = None if device.backend else stock.of_link(files, device, walk)
        self._add_ons, self._imports = tuple(walk.add_ons), tuple(walk.imports)
        self._rejected = self._not_linked(dict.fromkeys(walk.rejected))
        self._warnings = _collision_warnings(walk, device)
        self._requirements = fit.union(walk.images, device)
        self._constants = {
            image: {id_: device.satisfies(leaf) for id_, leaf in special.items()}
            for image in walk.images
            if (special := image.properties.special_constants)
        }
        if walk.last is None:
            self._weigh_rivals(process)

    @property
    def _fails(self) -> bool:
        return any(isinstance(found, Problem) for found, _ in self._of_code)

    def _weigh_rivals(self, process: clashes.Process | None) -> None:
        """Name each import that hangs on an unknown order of libraries.

        If the order decides whether the link fails, the verdict becomes a doubt.
        """
        files, device, fails = self._files, self._device, self._fails
        for rival, (symbol, taken, _) in self.walk.rivals.items():
            doubt = (
                f"{demangle(symbol)} comes from {files.label(taken or rival)} or from "
                f"{files.label(rival)}; the files do not show which library is loaded last"
            )
            other = Link(files, device, Walk(files, device, self._images[0], last=rival), process)
            if other._fails == fails:
                self._warnings += (doubt,)
            else:
                remarks = (self if fails else other)._of_code
                causes = [f"in one order, {one}" for one, _ in remarks if isinstance(one, Problem)]
                doubts = [remark for remark in self._of_code if isinstance(remark.found, str)]
                self._of_code = [*doubts, Remark(doubt), *map(Remark, causes)]

    def _not_linked(self, rejected: Iterable[Rejection]) -> tuple[Rejection, ...]:
        return tuple([one for one in rejected if one.image not in self.walk.images])

    def names(self, image: Image) -> bool:
        """Return whether a problem of the link is one of this image."""
        remarks = (*self._of_code, *self._of_runtime, *self._of_variables)
        return any(isinstance(found, Problem) and found.image is image for found, _ in remarks)

    def resolution(
        self,
        kernel: str,
        main: Image,
        loadable: Sequence[Image],
        rejected: Sequence[Rejection],
        own: Peculiar,
    ) -> Resolution:
        """Return the resolution of a kernel. `main` was chosen from `loadable`, over `rejected`."""
        files, device = self._files, self._device
        remarks, warnings = list(self._of_code), self._warnings
        if own.excess:
            remarks.append(_remark(files, main, own.excess, local_memory.REMEDY))
        if not device.backend and (problem := unlinkable(main)):
            only_opencl = f"{problem.reason} under Level Zero, only under OpenCL"
            found = only_opencl if problem.offer == GPU_FAMILY else problem
            remarks.append(_remark(files, main, found, _STATIC_REMEDY))
        remarks += self._of_runtime
        if (clash := own.clash) and clash.odds is clashes.Odds.SLIGHT:
            warnings += (str(clash.problem.at(files.label(main))),)
        elif clash:
            found = clash.problem if clash.odds is clashes.Odds.CERTAIN else clash.problem.reason
            remarks.append(_remark(files, main, found, clashes.REMEDIES[Cause.TWO_BODIES]))
        remarks += self._of_variables
        if is_rebuilt := not device.backend and fit.is_rebuilt(main, device):
            lack = f"{files.label(main)} has no native code for {device.name}"
            warnings += (f"{lack}; the driver compiles its IR",)
        problems = {found: remedy for found, remedy in remarks if isinstance(found, Problem)}
        return Resolution(
            kernel,
            device,
            main,
            images=self._images,
            add_ons=self._add_ons,
            imports=self._imports,
            requirements=self._requirements,
            constants=self._constants,
            rejected=self._not_linked(rejected) + self._rejected,
            causes=tuple(problems),
            unknowns=tuple([found for found, _ in remarks if isinstance(found, str)]),
            warnings=warnings,
            stock_runtime=(
                None
                if device.backend
                else stock.predict(files, device, loadable, main, self._stock)
            ),
            remedies=tuple(dict.fromkeys(filter(None, problems.values()))),
            is_rebuilt=is_rebuilt,
            search_path=files,
        )


def link_of(
    files: SearchPath, main: Image, device: Device, process: clashes.Process | None
) -> Link:
    """Return the whole link of an image."""
    return Link(files, device, Walk(files, device, main), process)


def _remark(files: SearchPath, image: Image, found: Problem | str, remedy: str = "") -> Remark:
    """Return the remark for a problem of an image, or for the words of a doubt about it."""
    label, role = files.label(image), image.properties.add_on
    label += f" (add-on {role.id})" if role else ""
    return (
        Remark(found.at(label), remedy)
        if isinstance(found, Problem)
        else Remark(f"{label} {found}")
    )


def of_image(files: SearchPath, device: Device, image: Image) -> list[Remark]:
    """Return what one image needs of the device, its driver and its runtime, and may not get."""
    # A taken add-on that the device cannot run fails the kernel; the stub is no way out.
    found: list[tuple[Problem | str | None, str]] = [(fit.wrong_target(image, device), "")]
    verdict = fit.check(image, device)
    found += zip(verdict.unmet, verdict.remedies, strict=True)
    found += [(doubt, "") for doubt in verdict.unknown]
    for leaf in image.properties.special_constants.values():
        if device.satisfies(leaf) is None:
            found.append((f"asks for {leaf}, which is not known for {device.name}", ""))
    if refusal := fit.refused_by_driver(image, device):
        found.append((refusal, device.remedy(Kind.SYCL)))
    if late := needs.too_new(files, image, device):
        found.append((late, needs.remedy(late)))
    return [_remark(files, image, one, remedy) for one, remedy in found if one]


def _of_symbols(files: SearchPath, device: Device, walk: Walk) -> list[Remark]:
    """Return what the images leave undefined or define twice."""
    images = list(walk.images)
    fellows = None if device.backend else virtual_sets.fellows(files, device, walk.images)
    if fellows is None:
        return list(_symbol_remarks(files, device, images, walk.undecided))
    # The users of a set are all linked together, so one sound link speaks for each of them.
    key = (fellows, *walk.undecided)
    sound = files.once(_sound_links)
    if key in sound:
        return []
    images += (image for image in fellows.images() if image not in walk.images)
    if not (remarks := list(_symbol_remarks(files, device, images, walk.undecided))):
        sound.add(key)
    return remarks


def _sound_links(_: SearchPath) -> set[tuple[object, ...]]:
    return set()


def _symbol_remarks(
    files: SearchPath, device: Device, images: Sequence[Image], undecided: Sequence[Image]
) -> Iterator[Remark]:
    partners = [*images, *undecided]
    on_cpu = "gpu" not in device.aspects
    defined = (files.remembered(symbols.definitions, one) for one in partners if len(partners) > 1)
    found = symbols.gaps(files, images, defined, on_cpu)
    for problem, remedy in found.problems.items():
        # Our own loader binds placeholders in IR, and keeps only what the kernel reaches.
        if device.backend and problem.image and problem.image.code_type is kinds.BITCODE:
            yield Remark(f"{problem}; it loads only if that is bound, or not reached")
        else:
            yield Remark(problem, remedy)
    yield from map(Remark, found.unknowns)
    if len(images) > 1:
        yield from (Remark(*twice) for twice in symbols.defined_twice(files, images))


def _of_runtime(files: SearchPath, walk: Walk) -> Iterator[Remark]:
    """Yield what DPC++'s runtime cannot link. Our own loader can."""
    main = next(iter(walk.images))
    if main.properties.used_virtual_sets and (
        problem := virtual_sets.misread(files, main, walk.images)
    ):
        yield _remark(files, main, problem, virtual_sets.REMEDY)
    for caller in dict.fromkeys(add_on.caller for add_on in walk.add_ons):
        if lacks_selector(files, caller):
            yield _remark(files, caller, Problem(Cause.NO_SELECTOR, caller), symbols.LINK_REMEDY)


def unlinkable(image: Image) -> Problem | None:
    """Return the problem of native code that imports, which the runtime does not link."""
    family = image.parsed_target.family
    if family == SPIRV or not (imports := image.properties.imports):
        return None
    # IR for another target is in no program yet, and `link` can still settle its imports.
    if image.code_type in (kinds.BITCODE, kinds.IR_TEXT):
        return None
    return Problem(Cause.CANNOT_IMPORT, image, imports[0], family)


def lacks_selector(files: SearchPath, image: Image) -> bool:
    """Return whether a linked file calls add-ons from this image, with nothing to choose them."""
    has_calls = bool(image.properties.add_ons)
    return has_calls and not image.has_selector and files.place(image)[0].is_linked


def _collision_warnings(walk: Walk, device: Device) -> tuple[str, ...]:
    return tuple(
        f"add-on {add_on.id} tests a 32-bit value that stands for {' and '.join(leaf.names)} alike"
        for add_on in walk.add_ons
        for leaf in collisions(add_on.condition)
        if device.architecture in leaf.names
    )
