"""What a launch must know of a kernel in SPIR-V, which goes to the driver as it is."""

from collections.abc import Sequence

from ...formats.base.errors import UnsupportedError, within
from ...formats.code.scalars import Contents
from ...formats.code.spirv_module import SpirvModule
from ..model.names import demangle, short_name
from ..system import toolchain
from .bindings import Request
from .pipeline import Bound, listed_variables


def spirv_bound(
    wanted: Request, modules: Sequence[SpirvModule], emulated: bytes, contents: list[Contents]
) -> Bound:
    """Return the kernel's parameters and variables. The modules are those of `wanted.images`."""
    main, kernel = modules[0], wanted.kernel
    has_state = any(module.has_variables() for module in modules)
    variables = {one.name: one for module in modules for one in module.device_globals(kernel)}
    used = {name for module in modules for name in module.device_globals_used(kernel)}
    # Only the properties tell whether a variable holds its value or a pointer to it.
    are_known = used <= variables.keys() & listed_variables(wanted).keys()
    bound = Bound(main.parameters(kernel), emulated, {}, has_state, [], contents)
    return bound._replace(
        declared=main.declared(kernel), variables=list(variables.values()) if are_known else None
    )


def lacks_storage(wanted: Request) -> bool:
    """Return whether the kernel's SPIR-V uses a device_global that only IR can give its memory.

    Raises an UnsupportedError if so, and nothing is there to translate it.
    """
    unbacked = {name for name, one in listed_variables(wanted).items() if not one.image_scope}
    for image in wanted.images if unbacked else ():
        with within(image.origin):
            used = SpirvModule(image.payload.read()).device_globals_used(wanted.kernel)
        if names := unbacked.intersection(used):
            if toolchain.find("llvm-spirv"):
                return True
            raise UnsupportedError(
                f"the device_global {demangle(min(names))} needs llvm-spirv on PATH, "
                "or an image of LLVM IR"
            ).at(short_name(wanted.kernel))
    return False
