"""What DPC++'s own runtime does with a kernel, where that is not what `resolve` chooses."""

from collections.abc import Sequence
from typing import NamedTuple

from ..model.image import Image
from ..targets.device import Device
from . import fit
from .index import SearchPath
from .linking import Walk
from .resolution import StockRuntime


class Prediction(NamedTuple):
    """Whether the stock runtime runs a kernel, and what it does, as in `StockRuntime`."""

    ok: bool
    note: str


def predict(
    files: SearchPath,
    device: Device,
    loadable: Sequence[Image],
    main: Image | None = None,
    of_its_link: Prediction | None = None,
) -> StockRuntime | None:
    """Return what the stock runtime does, or None if that is what `resolve` chose.

    `loadable` has the kernel's images of a fitting target, in the runtime's order. `main` is the
    one that `resolve` takes, if any fits.
    """
    if not loadable:
        return StockRuntime(False, None, 'throws errc::runtime, "No kernel named ... was found"')
    first = loadable[0]
    if first.before_link:
        return None
    if first is not main and fit.check(first, device, conditional=False).unmet:
        note = f"takes {files.label(first)} and throws errc::kernel_not_supported"
        if main:
            note += f", as it does not fall back on {files.label(main)}; a kernel bundle does"
        return StockRuntime(False, first, note)
    if first is not main:
        note = f"ignores conditional aspects, and tries {files.label(first)}"
        return StockRuntime(True, first, note)
    if first.target == "spir64" and first.code in ("bitcode", "ir"):
        return StockRuntime(False, first, "needs SPIR-V, not LLVM IR; split with --emit spirv")
    return of_its_link and StockRuntime(of_its_link.ok, first, of_its_link.note)


def of_link(files: SearchPath, device: Device, ours: Walk) -> Prediction | None:
    """Return what the stock runtime does with the main image of `ours`, if it links otherwise."""
    selects = all(add_on.caller.has_selector for add_on in ours.add_ons)
    for pair_id, _, _, image, caller in ours.add_ons if selects else ():
        if image and image.group != caller.group:
            return Prediction(False, f"throws errc::build, naming add-on {pair_id}")
        if image and False in map(device.has, image.properties.requirements.aspects):
            note = f"throws errc::kernel_not_supported, for an aspect that add-on {pair_id} needs"
            return Prediction(False, note)
    main = next(iter(ours.images))
    walk = ours if selects else Walk(files, device, main, conditions=False, is_idle=ours.is_idle)
    if any(provider is None for _, provider, _ in walk.imports):
        return Prediction(False, 'throws errc::build, "No device image found for external symbol"')
    undecided = any(add_on.real is None for add_on in ours.add_ons)
    if not selects and (undecided or walk.images.keys() != ours.images.keys()):
        halves = [files.label(image) for image in walk.images if image.properties.add_on]
        if halves:
            note = f"ignores the conditions, and links {', '.join(halves)} by imported symbol"
        else:
            note = "ignores add-on images, so conditional calls fail; link with `offbin cc`"
        return Prediction(bool(halves), note)
    if any(image.properties.special_constants for image in ours.images):
        return Prediction(True, "leaves the constants that stand for the device unset")
    return None
