"""Following a kernel's calls, from image to image, to its first use of an aspect."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...formats.base.errors import within
from ...formats.code import kinds
from ...formats.code.uses import Evidence, Step, Uses, summary
from ..model.image import Image
from ..model.payload import Payload

READABLE = (kinds.SPIRV, kinds.BITCODE, kinds.IR_TEXT)


class Code:
    """The SPIR-V or IR of one image. Each function is read once for each aspect."""

    def __init__(self, uses: Uses) -> None:
        self.uses = uses
        self.other_users: dict[str, list[Link]] = {}  # by aspect, for `explain` to keep
        self._steps: dict[tuple[str, str], list[Step]] = {}

    def steps(self, function: str, aspect: str) -> list[Step]:
        """Return a function's calls and its first uses of an aspect, in order."""
        if (function, aspect) not in self._steps:
            steps = list(self.uses.steps(function, aspect))
            self._steps[function, aspect] = summary(steps, self.uses, function)
        return self._steps[function, aspect]


class Link(NamedTuple):
    """One link of a chain of calls: a function, and its call or use that leads on."""

    code: Code
    function: str
    step: Step


_READ: "WeakKeyDictionary[Image, Code | None]" = WeakKeyDictionary()


def code_of(image: Image) -> Code | None:
    """Return an image's SPIR-V or IR, which Intel's native code may hold too; or None."""
    if image not in _READ:
        with within(image.origin):
            uses = _uses(image)
        _READ[image] = Code(uses) if uses else None
    return _READ[image]


def _uses(image: Image) -> Uses | None:
    from ...formats.code import cpu_image, intel_gpu
    from ...formats.code.spirv_uses import SpirvUses

    kind = image.code_type
    if kind is kinds.SPIRV:
        return SpirvUses(image.payload.region())
    if kind in (kinds.INTEL_GPU, kinds.INTEL_GPUS):
        module = intel_gpu.ir(image.payload.region())
        return SpirvUses(module) if module else None
    if kind is kinds.INTEL_CPU:
        image = replace(image, payload=Payload(cpu_image.opencl_ir(image.payload.region())))
    elif kind not in READABLE:
        return None
    from ..ir.uses import IrUses

    return IrUses(image)


def first_use(
    roots: list[tuple[Code, str]],
    aspect: str,
    user: Code,
    provider: Callable[[str], Code | None] = lambda _: None,
) -> list[Link]:
    """Return the chain from one of the roots to the first use of an aspect in `user`, or [].

    The most telling kind of use is taken. `provider` gives the code that defines a symbol.
    """
    best: list[Link] = []
    least = max(Evidence) + 1
    for chain in _uses_below(roots, aspect, provider):
        code, _, step = chain[-1]
        if code is user and step.evidence and step.evidence < least:
            best, least = list(chain), step.evidence
            if least == Evidence.INSTRUCTION:
                break
    return best


def _uses_below(
    roots: list[tuple[Code, str]], aspect: str, provider: Callable[[str], Code | None]
) -> Iterator[list[Link]]:
    """Yield the chain to each use, depth first. Each is valid until the next is asked for."""
    seen = set()

    def links(code: Code, function: str) -> Iterator[Link]:
        if (symbol := code.uses.imported(function)) and (other := provider(symbol)):
            code, function = other, other.uses.defined(symbol) or ""
        if function and (code, function) not in seen:
            seen.add((code, function))
            yield from (Link(code, function, step) for step in code.steps(function, aspect))

    chain: list[Link] = []
    pending: list[Iterator[Link]] = [(link for root in roots for link in links(*root))]
    while pending:
        del chain[len(pending) - 1 :]
        if (link := next(pending[-1], None)) is None:
            pending.pop()
            continue
        chain.append(link)
        if link.step.callee:
            pending.append(links(link.code, link.step.callee))
        else:
            yield chain
