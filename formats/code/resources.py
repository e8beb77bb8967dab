"""The resources and the declaration of each kernel, for every kind of code that states them."""

from collections.abc import Callable

from ..base.region import Region
from . import kinds
from .usage import Declaration, Parameter, Resources


def of_code(kind: kinds.Code, code: Region) -> dict[str, Resources]:
    """Return what code for one processor states, by kernel. Kernels may be missing."""
    if kind is kinds.PTX:
        from . import ptx_kernels

        return ptx_kernels.resources(code)
    if kind is kinds.SPIRV:
        from . import spirv_kernels

        return spirv_kernels.resources(code)
    readers = _machine_readers(kind)
    return readers[0](code) if readers else {}


def declarations(kind: kinds.Code, code: Region, kernels: list[str]) -> dict[str, Declaration]:
    """Return how some kernels are declared, as far as the code states it."""
    if kind is kinds.PTX:
        from . import ptx_kernels

        return ptx_kernels.declarations(code, kernels)
    if kind is kinds.SPIRV:
        from . import spirv_kernels

        return spirv_kernels.declarations(code, kernels)
    if not (readers := _machine_readers(kind)):
        return {}
    from ..elf.debug_sections import DebugSections

    parameters, debug = readers[1](code), DebugSections(code)
    if not debug:
        return {name: Declaration(parameters.get(name)) for name in kernels}
    from . import dwarf

    places, names = dwarf.locations(debug, set(kernels)), dwarf.parameter_names(debug, set(kernels))
    return {
        name: Declaration(_named(parameters.get(name), names.get(name, [])), places.get(name))
        for name in kernels
    }


def _named(parameters: list[Parameter] | None, names: list[str | None]) -> list[Parameter] | None:
    """Return the parameters with the names of debug information, if it has as many."""
    if parameters is None or len(parameters) != len(names):
        return parameters
    return [one._replace(name=one.name or n) for one, n in zip(parameters, names, strict=True)]


_Readers = tuple[
    Callable[[Region], dict[str, Resources]], Callable[[Region], dict[str, list[Parameter]]]
]


def _machine_readers(kind: kinds.Code) -> _Readers | None:
    """Return the readers of resources and of parameters. Each is loaded only for its own code."""
    if kind is kinds.CUBIN:
        from . import cubin_info

        return cubin_info.resources, cubin_info.parameters
    if kind is kinds.AMDGPU:
        from . import amdgpu_metadata

        return amdgpu_metadata.resources, amdgpu_metadata.parameters
    if kind is kinds.INTEL_GPU:
        from . import ze_info

        return ze_info.resources, ze_info.parameters
    return None
