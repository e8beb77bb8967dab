"""The verdict on a SYCL kernel whose main image is chosen, from all that is linked with it."""

from collections.abc import Sequence

from ...formats.code import kinds
from ...formats.sycl.logic import collisions
from ..model.image import Image
from ..targets.device import Device
from ..targets.intel import GPU_FAMILY
from ..targets.target import SPIRV, Kind
from . import clashes, fit, local_memory, needs, stock, symbols, virtual_sets
from .index import SearchPath
from .linking import Walk
from .problem import Cause, Problem
from .resolution import Rejection, Resolution

_IMPORT_REMEDY = "name the library that exports it with --library, or link that in"
_STATIC_REMEDY = "link the definition into the image, without device image dependencies"


class _Findings:
    """The problems of one link, each with its remedy or "", and what is not known of it."""

    def __init__(self, files: SearchPath, device: Device, walk: Walk) -> None:
        self._files, self._device, self._walk = files, device, walk
        self.problems = {
            problem: _IMPORT_REMEDY if problem.cause is Cause.MISSING_IMPORT else ""
            for problem in walk.problems
        }
        self.unknowns = list(walk.unknowns)
        self.warnings = list(_collision_warnings(walk, device))

    def add(self, image: Image, found: Problem | str | None, remedy: str = "") -> None:
        """Note a problem of an image, or the words for a doubt about it."""
        if not found:
            return
        label, role = self._files.label(image), image.properties.add_on
        label += f" (add-on {role.id})" if role else ""
        if isinstance(found, Problem):
            self.problems[found.at(label)] = remedy
        else:
            self.unknowns.append(f"{label} {found}")

    def check_image(self, image: Image) -> None:
        """Note what one image needs of the device, its driver and its runtime."""
        device = self._device
        # A taken add-on that the device cannot run fails the kernel; the stub is no way out.
        self.add(image, fit.wrong_target(image, device))
        verdict = fit.check(image, device)
        for problem, remedy in zip(verdict.unmet, verdict.remedies, strict=True):
            self.add(image, problem, remedy)
        for doubt in verdict.unknown:
            self.add(image, doubt)
        for leaf in image.properties.special_constants.values():
            if device.satisfies(leaf) is None:
                self.add(image, f"asks for {leaf}, which is not known for {device.name}")
        if refusal := fit.refused_by_driver(image, device):
            self.add(image, refusal, device.remedy(Kind.SYCL))
        if late := needs.too_new(self._files, image, device):
            self.add(image, late, needs.remedy(late))

    def check_symbols(self) -> None:
        """Note what the images leave undefined or define twice."""
        images = list(self._walk.images)
        if not self._device.backend:
            fellows = virtual_sets.fellow_users(self._files, images)
            images += [one for one in fellows if self._is_linked_too(one)]
        partners = [*images, *self._walk.undecided]
        on_cpu = "gpu" not in self._device.aspects
        found = symbols.gaps(self._files, images, partners if partners[1:] else (), on_cpu)
        for problem, remedy in found.problems.items():
            # Our own loader binds placeholders in IR, and keeps only what the kernel reaches.
            if self._device.backend and problem.image and problem.image.code_type is kinds.BITCODE:
                self.unknowns.append(f"{problem}; it loads only if that is bound, or not reached")
            else:
                self.problems[problem] = remedy
        self.unknowns += found.unknowns
        if len(images) > 1:
            self.problems.update(symbols.defined_twice(self._files, images))

    def _is_linked_too(self, image: Image) -> bool:
        """Return whether the runtime adds another user of virtual functions to the link."""
        main = next(iter(self._walk.images))
        # Another image of the same kernels is an alternative.
        is_other = image not in self._walk.images and set(image.kernels).isdisjoint(main.kernels)
        return is_other and image.target == main.target and not fit.check(image, self._device).unmet

    def check_runtime(self, main: Image) -> None:
        """Note what DPC++'s runtime cannot link. Our own loader can."""
        if problem := unlinkable(main):
            if problem.offer == GPU_FAMILY:
                self.add(main, f"{problem.reason} under Level Zero, only under OpenCL")
            else:
                self.add(main, problem, _STATIC_REMEDY)
        if main.properties.used_virtual_sets:
            problem = virtual_sets.misread(self._files, main, self._walk.images)
            self.add(main, problem, virtual_sets.REMEDY)
        for caller in dict.fromkeys(add_on.caller for add_on in self._walk.add_ons):
            if lacks_selector(self._files, caller):
                self.add(caller, Problem(Cause.NO_SELECTOR, caller), symbols.LINK_REMEDY)

    def check_names(self, process: clashes.Process, kernel: str, main: Image) -> None:
        """Note the names that another library of the process registers too."""
        clash = process.of_kernel(kernel, main, lambda one: not fit.wrong_target(one, self._device))
        if clash and clash.odds is clashes.Odds.SLIGHT:
            self.warnings.append(str(clash.problem.at(self._files.label(main))))
        elif clash:
            found = clash.problem if clash.odds is clashes.Odds.CERTAIN else clash.problem.reason
            self.add(main, found, clashes.REMEDIES[Cause.TWO_BODIES])
        for image in self._walk.images:
            for problem in process.of_variables(image):
                self.add(image, problem, clashes.REMEDIES[problem.cause])


def unlinkable(image: Image) -> Problem | None:
    """Return the problem of native code that imports, which the runtime does not link."""
    family, imports = image.parsed_target.family, image.properties.imports
    # IR for another target is in no program yet, and `link` can still settle its imports.
    if not imports or family == SPIRV or image.code_type in (kinds.BITCODE, kinds.IR_TEXT):
        return None
    return Problem(Cause.CANNOT_IMPORT, image, imports[0], family)


def lacks_selector(files: SearchPath, image: Image) -> bool:
    """Return whether a linked file calls add-ons from this image, with nothing to choose them."""
    has_calls = bool(image.properties.add_ons)
    return has_calls and not image.has_selector and files.place(image)[0].is_linked


def judge_link(
    files: SearchPath,
    device: Device,
    kernel: str,
    walk: Walk,
    loadable: Sequence[Image],
    rejected: Sequence[Rejection],
    process: clashes.Process | None,
) -> Resolution:
    """Return the resolution of a kernel whose main image fits, by checking all of `walk`."""
    main, found = next(iter(walk.images)), _Findings(files, device, walk)
    for image in walk.images:
        found.check_image(image)
    found.check_symbols()
    excess = local_memory.excess(files, device, kernel, [main, *loadable])
    found.add(main, excess, local_memory.REMEDY)
    if not device.backend:
        found.check_runtime(main)
    if process:
        found.check_names(process, kernel, main)
    refused = dict.fromkeys([*rejected, *walk.rejected])
    is_rebuilt = not device.backend and fit.is_rebuilt(main, device)
    rebuilt = (
        f"{files.label(main)} has no native code for {device.name}; the driver compiles its IR"
    )
    return Resolution(
        kernel,
        device,
        main,
        images=tuple(walk.images),
        add_ons=tuple(walk.add_ons),
        imports=tuple(walk.imports),
        requirements=fit.union(walk.images, device),
        constants={
            image: {id_: device.satisfies(leaf) for id_, leaf in special.items()}
            for image in walk.images
            if (special := image.properties.special_constants)
        },
        rejected=tuple(one for one in refused if one.image not in walk.images),
        causes=tuple(found.problems),
        unknowns=tuple(found.unknowns),
        warnings=(*found.warnings, *([rebuilt] if is_rebuilt else [])),
        stock_runtime=None if device.backend else stock.predict(files, device, loadable, walk),
        remedies=tuple(dict.fromkeys(filter(None, found.problems.values()))),
        is_rebuilt=is_rebuilt,
        search_path=files,
    )


def _collision_warnings(walk: Walk, device: Device) -> tuple[str, ...]:
    return tuple(
        f"add-on {add_on.id} tests a 32-bit value that stands for {' and '.join(leaf.names)} alike"
        for add_on in walk.add_ons
        for leaf in collisions(add_on.condition)
        if device.architecture in leaf.names
    )
