"""Why a kernel needs an aspect, as lines and as JSON."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ...bundler.model.image import Image
from ...bundler.model.names import NAME_WIDTH, demangle, family

if TYPE_CHECKING:
    from ...bundler.reports.explain import AspectUse


def use_facts(
    use: "AspectUse", label: Callable[[Image], str], mangled: bool
) -> Iterator[tuple[str, str]]:
    """Yield the titled lines of an explanation: its reason, then one for each function."""
    yield "why", f"{use.aspect} in {label(use.image)}: {use.reason}"
    last = use.image if all(call.image is use.image for call in use.chain) else None
    for call in use.chain:
        text = call.function if mangled else _brief(call.function)
        text += f" at {call.file}:{call.line}" if call.file else ""
        text += ", inlined" if call.is_inlined else ""
        text += f", in {label(call.image)}" if call.image is not last else ""
        last = call.image
        yield "", f"  {text}"


def _brief(symbol: str) -> str:
    """Return a function's source name; if that is long, without its arguments."""
    text = demangle(symbol)
    return text if len(text) <= NAME_WIDTH else family(text)


def use_document(use: "AspectUse") -> dict[str, Any]:
    """Return an explanation as JSON has it."""
    return {
        "aspect": use.aspect,
        "image": use.image.index,
        "file": use.image.origin.file,
        "basis": use.basis,
        "reason": use.reason,
        # JSON has no numbers for infinity and NaN.
        "constants": [one if math.isfinite(one) else str(one) for one in use.constants],
        "chain": [
            {
                "function": call.function,
                "demangled": demangle(call.function),
                "source": call.file,
                "line": call.line,
                "inlined": call.is_inlined,
                "image": call.image.index,
                "file": call.image.origin.file,
            }
            for call in use.chain
        ],
    }
