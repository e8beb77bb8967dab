"""What IR records of a kernel's parameters: their names, and which belong to accessors."""

import re
from itertools import count

from ....formats.code.declared import Declared, is_range_type
from . import rewrite, tokens
from .calls import Operand
from .entities import Function
from .index import Module
from .tokens import NAME
from .types import Types

_DEBUG_PARAMETER = re.compile(r'!DILocalVariable\(name: "([^"]*)", arg: (\d+), scope: (!\d+)[,)]')


def declared(module: Module, kernel: Function) -> list[Declared]:
    """Return what is recorded of each parameter that the code has, but for its elements."""
    parameters = list(map(Operand.parse, kernel.parameters))
    marks = module.metadata(kernel, "kernel_arg_runtime_aligned") or ()
    if len(marks) != len(parameters):  # some tool changed the parameters, and left the marks
        marks = (0,) * len(parameters)
    return [
        Declared(
            "" if parameter.value[1:].isdigit() else tokens.name_of(parameter.value),
            mark == 1,
            is_range_type(rewrite.by_value_type(parameter) or ""),
        )
        for parameter, mark in zip(parameters, marks, strict=True)
    ]


def with_elements(found: list[Declared], module: Module, kernel: Function) -> list[Declared]:
    """Add the size of each accessor's elements. Unoptimized code shows them only once inlined."""
    types = Types(module)
    return [
        one._replace(element=_element_size(kernel, pointer, types)) if one.is_accessor else one
        for one, pointer in zip(found, map(Operand.parse, kernel.parameters), strict=True)
    ]


def _element_size(kernel: Function, pointer: Operand, types: Types) -> int | None:
    """Return the step by which the kernel indexes an accessor's pointer, if it has just one."""
    indexing = (
        r"= getelementptr (?:(?:inbounds|nuw|nusw) )*(.+), "
        rf"{re.escape(f'{pointer.type} {pointer.value}')}, i64 %{NAME}"
    )
    sizes = {types.shape(kind).size for kind in re.findall(indexing, kernel.text)}
    sizes.discard(1)  # the optimizer may index anything by bytes
    return sizes.pop() if len(sizes) == 1 else None


def positions(module: Module, kernel: Function) -> list[int | None]:
    """Return the position in the code of each argument of the source, or nothing if unrecorded."""
    removed = module.metadata(kernel, "sycl_kernel_omit_args") or ()
    if removed.count(0) != len(kernel.parameters):
        return []
    kept = count()
    return [next(kept) if mark == 0 else None for mark in removed]


def debug_names(module: Module, kernel: Function) -> dict[int, str]:
    """Return the names that `-g` records, by position in the source. Removed ones have theirs."""
    scope = kernel.marks.get("dbg")
    found = map(_DEBUG_PARAMETER.search, module.nodes.values() if scope else ())
    return {int(one[2]) - 1: one[1] for one in found if one and one[3] == scope}
