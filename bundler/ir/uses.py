"""Where an image of IR uses aspects: in its instructions, and by the compiler's own marks."""

from collections.abc import Iterator

from ...formats.code.uses import Evidence, Step
from ...formats.sycl.aspects import name_of
from ..model.image import Image
from .features import used_aspects
from .inputs import load
from .module.uses import ModuleUses

_MARKS = {"sycl_declared_aspects": Evidence.ATTRIBUTE, "sycl_used_aspects": Evidence.RECORD}


class IrUses(ModuleUses):
    """An image of IR as `Uses`. LLVM reads it in a forked process."""

    def __init__(self, image: Image) -> None:
        super().__init__(load(image, libraries=(), target=None).module)
        self._abi = image.sycl_abi

    def steps(self, function: str, aspect: str) -> Iterator[Step]:
        """Yield a function's calls and its uses of an aspect, in order.

        Its marks come last. Callers inherit them, so the search must find the deepest one.
        """
        yield from super().steps(function, aspect)
        for kind, evidence in _MARKS.items():
            numbers = used_aspects(self._module, [self._module.globals[function]], kind)
            if any(name_of(number, self._abi) == aspect for number in numbers):
                yield Step(evidence=evidence)
