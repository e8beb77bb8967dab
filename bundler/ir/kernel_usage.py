"""The resources and declarations of the kernels in an image of LLVM IR."""

from ...formats.base.errors import FormatError, UnsupportedError
from ...formats.code.usage import Declaration, Resources
from ..model.image import Image
from ..system.isolate import CrashError
from .graph import Graph
from .inputs import load
from .module.kernel_facts import KernelFacts


def stated(image: Image, kernels: list[str]) -> dict[str, tuple[Resources, Declaration]]:
    """Return what the IR states of these kernels.

    Nothing is returned where LLVM refuses the module, as it does that of a later release. The
    kernels are then still listed, with all else unknown.
    """
    try:
        module = load(image, libraries=(), target=None).module
    except (FormatError, UnsupportedError, CrashError):
        return {}
    facts, graph, wanted = KernelFacts(module), Graph(module), set(kernels)
    return {
        function.name: (
            facts.resources(function, graph.reach([function.key]) if facts.local_variables else ()),
            facts.declaration(function),
        )
        for function in module.functions()
        if function.name in wanted and function.is_definition
    }
