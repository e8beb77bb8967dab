"""Choosing the images for a kernel on a device. Pure: it loads and runs nothing."""

from collections.abc import Iterable, Sequence

from ...formats.base.errors import UsageError, suggestion
from ...formats.sycl.logic import collisions
from ..model import FatBinary, Image
from ..model import identify as target
from ..model.filters import any_of, matching_kernels
from ..model.names import demangle
from ..targets.device import Device
from . import fit, native, stock
from .index import Program
from .linking import Walk
from .resolution import Rejection, Resolution

_SUGGEST_UP_TO = 500
_IMPORT_REMEDY = "name the library that exports it with --library, or link that in"


def resolve(
    fat: FatBinary,
    device: Device | str,
    kernel: str | None = None,
    *,
    libraries: Sequence[FatBinary] = (),
) -> Resolution:
    """What loads for one kernel, given by mangled or source name, or for a file's only kernel."""
    program = Program(fat, libraries)
    names = list(program.own.kernels) if kernel is None else program.kernels_called(kernel)
    if not names:
        raise _no_such_kernel(fat, program, kernel)
    if len(names) > 1:
        some = ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
        which = f"{kernel} names {len(names)} kernels" if kernel else f"holds {len(names)} kernels"
        raise UsageError(f"{fat.name}: {which}; choose one of {some}")
    return resolve_in(program, Device.of(device), names[0])


def resolve_all(
    fat: FatBinary,
    device: Device | str,
    kernel: str | Iterable[str] | None = None,
    *,
    libraries: Sequence[FatBinary] = (),
) -> list[Resolution]:
    """What loads for each kernel that matches one of the names or globs; for all, if given none."""
    program, device = Program(fat, libraries), Device.of(device)
    names: set[str] = set()
    patterns: Sequence[str | None] = any_of(kernel, "kernel")
    for pattern in patterns or [None]:
        found = [] if pattern is None else program.kernels_called(pattern)
        found = found or matching_kernels(program.own.kernels, pattern)
        if not found:
            raise _no_such_kernel(fat, program, pattern)
        names.update(found)
    return [resolve_in(program, device, name) for name in sorted(names)]


def _no_such_kernel(fat: FatBinary, program: Program, name: str | None) -> UsageError:
    kernels = program.own.kernels
    if name is None or not kernels:
        return UsageError(f"{fat.name}: holds no kernels")
    close = suggestion(name, list(map(demangle, kernels))) if len(kernels) < _SUGGEST_UP_TO else ""
    return UsageError(
        f"{fat.name}: no kernel matches {name}{close or '; `offbin kernels` lists them'}"
    )


def resolve_in(program: Program, device: Device, kernel: str) -> Resolution:
    holders = program.holders(kernel)
    if not holders:
        return _never_linked(program, device, kernel)
    others = [image for image in holders if image.kind != "sycl"]
    own_kind = any(native.vendor_of(image) == device.vendor for image in others)
    if own_kind or len(others) == len(holders):
        return native.resolve(program, device, kernel, others)
    rejected: list[Rejection] = []
    loadable = loadable_on(holders, device, rejected)
    main = _main_image(program, loadable, device, rejected)
    if main is None:
        return Resolution(
            kernel,
            device,
            None,
            rejected=tuple(rejected),
            problems=tuple(f"{program.label(image)} {reason}" for image, reason in rejected),
            remedies=tuple(
                dict.fromkeys(r for i in loadable for r in fit.check(i, device).remedies)
            )
            or (fit.target_remedy(device),),
            stock_runtime=None
            if device.backend
            else stock.predict(program, device, loadable, None),
        )
    walk = Walk(program, device, main, conditions=True)
    problems, unknowns, constants = list(walk.problems), list(walk.unknowns), {}
    remedies = [_IMPORT_REMEDY] if any(one.image is None for one in walk.imports) else []
    for image in walk.images:
        # A taken add-on that the device cannot run fails the kernel; the stub is no way out.
        unmet, unknown, advice = fit.check(image, device)
        remedies += advice
        label, role = program.label(image), image.properties.add_on
        label += f" (add-on {role.id})" if role else ""
        problems += [f"{label} {why}" for why in [fit.wrong_target(image, device), *unmet] if why]
        unknowns += [f"{label} {why}" for why in unknown]
        if special := image.properties.special_constants:
            constants[image] = {
                spec_id: device.satisfies(leaf) for spec_id, leaf in special.items()
            }
            unknowns += [
                f"{label} asks for {leaf}, which is not known for {device.name}"
                for leaf in special.values()
                if device.satisfies(leaf) is None
            ]
    return Resolution(
        kernel,
        device,
        main,
        tuple(walk.images),
        tuple(walk.add_ons),
        tuple(walk.imports),
        fit.union(walk.images, device),
        constants,
        tuple(r for r in dict.fromkeys([*rejected, *walk.rejected]) if r.image not in walk.images),
        tuple(dict.fromkeys(problems)),
        tuple(unknowns),
        _collision_warnings(walk, device),
        None if device.backend else stock.predict(program, device, loadable, walk),
        tuple(dict.fromkeys(remedies)),
        program,
    )


def _never_linked(program: Program, device: Device, kernel: str) -> Resolution:
    targets = program.own.unlinked[kernel]
    linked = dict.fromkeys(image.target for image in program.own.scopes if image.kind == "sycl")
    what = f"ran for {', '.join(linked)} without it" if linked else "never ran"
    return Resolution(
        kernel,
        device,
        None,
        problems=(f"it was compiled for {', '.join(targets)}, but the device link {what}",),
        stock_runtime=stock.predict(program, device, (), None),
        remedies=(f"link with the SYCL compiler and -fsycl -fsycl-targets={','.join(targets)}",),
    )


def loadable_on(images: Iterable[Image], device: Device, rejected: list[Rejection]) -> list[Image]:
    """Return the images of a fitting target, in the order in which the runtime prefers them.

    Native code comes first, the last registered at its head; then SPIR-V, in order of registration.
    """
    loadable = []
    for image in images:
        if reason := fit.wrong_target(image, device):
            rejected.append(Rejection(image, reason))
        else:
            loadable.append(image)
    portable = [image for image in loadable if target.family(image.target) == "spir64"]
    compiled = [image for image in reversed(loadable) if target.family(image.target) != "spir64"]
    if device.backend:  # our own loader binds constants, which such an image no longer has
        compiled.sort(key=lambda image: image.properties.has_frozen_constants)
    return sorted(compiled + portable, key=lambda i: device.targets.index(target.family(i.target)))


def _main_image(
    program: Program, loadable: Sequence[Image], device: Device, rejected: list[Rejection]
) -> Image | None:
    main = None
    for image in loadable:
        if unmet := fit.check(image, device).unmet:
            rejected.append(Rejection(image, "; ".join(unmet)))
        elif main is None:
            main = image
        else:
            why = _why_preferred(main, image)
            rejected.append(Rejection(image, f"fits too, but {program.label(main)} {why}"))
    return main


def _why_preferred(main: Image, other: Image) -> str:
    family = target.family(main.target)
    if family != target.family(other.target):
        return "is native code"
    if main.properties.has_frozen_constants:
        return "is taken while no specialization constant is set"
    if other.properties.has_frozen_constants:
        return "can have its specialization constants set"
    return "comes first" if family == "spir64" else "is registered later"


def _collision_warnings(walk: Walk, device: Device) -> tuple[str, ...]:
    return tuple(
        f"add-on {add_on.id} tests a 32-bit value that stands for {' and '.join(leaf.names)} alike"
        for add_on in walk.add_ons
        for leaf in collisions(add_on.condition)
        if device.architecture in leaf.names
    )
