"""What DPC++'s own runtime does with a kernel, where that is not what `resolve` chooses."""

from collections.abc import Sequence

from ..model.image import Image
from ..targets.device import Device
from . import fit
from .index import SearchPath
from .linking import Walk
from .resolution import StockRuntime


def predict(
    files: SearchPath, device: Device, loadable: Sequence[Image], ours: Walk | None
) -> StockRuntime | None:
    """Return what the stock runtime does, or None if that is what `resolve` chose.

    `loadable` has the kernel's images of a fitting target, in the runtime's order. `ours` is what
    `resolve` links, or None if no main image fits.
    """
    if not loadable:
        return StockRuntime(False, None, 'throws errc::runtime, "No kernel named ... was found"')
    first = loadable[0]
    if first.before_link:
        return None
    if fit.check(first, device, conditional=False).unmet:
        note = f"takes {files.label(first)} and throws errc::kernel_not_supported"
        if ours:
            fitting = files.label(next(iter(ours.images)))
            note += f", as it does not fall back on {fitting}; a kernel bundle does"
        return StockRuntime(False, first, note)
    if ours is None or first not in ours.images:
        note = f"ignores conditional aspects, and tries {files.label(first)}"
        return StockRuntime(True, first, note)
    if first.target == "spir64" and first.code in ("bitcode", "ir"):
        return StockRuntime(False, first, "needs SPIR-V, not LLVM IR; split with --emit spirv")
    selects = all(add_on.caller.has_selector for add_on in ours.add_ons)
    for pair_id, _, _, image, caller in ours.add_ons if selects else ():
        if image and image.group != caller.group:
            return StockRuntime(False, first, f"throws errc::build, naming add-on {pair_id}")
        if image and False in map(device.has, image.properties.requirements.aspects):
            note = f"throws errc::kernel_not_supported, for an aspect that add-on {pair_id} needs"
            return StockRuntime(False, first, note)
    walk = ours if selects else Walk(files, device, first, conditions=False)
    if any(provider is None for _, provider, _ in walk.imports):
        note = 'throws errc::build, "No device image found for external symbol"'
        return StockRuntime(False, first, note)
    undecided = any(add_on.real is None for add_on in ours.add_ons)
    if not selects and (undecided or walk.images.keys() != ours.images.keys()):
        halves = [files.label(image) for image in walk.images if image.properties.add_on]
        if halves:
            note = f"ignores the conditions, and links {', '.join(halves)} by imported symbol"
        else:
            note = "ignores add-on images, and fails on the actions; link with `offbin cc`"
        return StockRuntime(bool(halves), first, note)
    if any(image.properties.special_constants for image in ours.images):
        return StockRuntime(True, first, "leaves the constants that stand for the device unset")
    return None
