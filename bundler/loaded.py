"""Every image that a device may need, which is what `prune` keeps."""

from itertools import groupby

from ..formats.sycl.set_names import VIRTUAL_FUNCTIONS
from . import fit, native
from .device import Device
from .model import FatBinary, Image
from .resolve import loadable_on, resolve_in
from .symbols import Program, units, with_add_ons


def loaded_images(fat: FatBinary, device: Device) -> set[Image]:
    """All that the device may load: for any kernel, in any runtime's way, or for another file.

    That takes in what a later link may need, and whatever is not known to be of no use.
    """
    linked = {origin[:2] for origin, host in fat.hosts if host.elf and not host.elf.is_object}
    loaded = {
        image
        for unit in units(fat.containers)
        for image in native.candidates(unit, device, unit[0].origin[:2] in linked)
    }
    sycl = [
        container for container in fat.containers if any(i.kind == "sycl" for i in container.images)
    ]
    # A kernel's copy in one library or archive member is no substitute for its copy in another.
    for _, group in groupby(sycl, lambda container: (container.origin[:2], container.scope)):
        loaded |= _loaded_sycl(FatBinary(list(group), fat.name), device)
    return loaded


def _loaded_sycl(own: FatBinary, device: Device) -> set[Image]:
    images = [image for image in own.images if image.kind == "sycl"]
    fitting = [i for i in images if not (i.properties.add_on or fit.wrong_target(i, device))]
    loaded = {image for image in images if fit.is_open(image, device)}
    if loaded.issuperset(fitting):
        return set(with_add_ons(own, loaded))
    program = Program(own, ())
    for answer in (resolve_in(program, device, name) for name in program.own.kernels):
        stock_image = answer.stock_runtime and answer.stock_runtime.image
        loaded.update(answer.images, filter(None, [stock_image]))
        if answer.unknowns:  # the choice may turn out unfit, and the next is then taken
            loaded.update(loadable_on(program.holders(answer.kernel), device, []))
    # Exported functions, device libraries and variables may be wanted by any other file.
    loaded.update(
        image
        for image in fitting
        if image.properties.exports or not image.kernels or VIRTUAL_FUNCTIONS in image.properties
    )
    variables = {name for image in loaded for name in image.properties.device_globals}
    loaded.update(i for i in fitting if not variables.issuperset(i.properties.device_globals))
    return set(with_add_ons(own, loaded))
