"""Telling the add-on images in which sycl-post-link would find nothing to lower.

Most actions are a few lines of arithmetic, and starting the tool costs far more than they do.
What is not listed here goes to the tool.
"""

from collections.abc import Iterable

from ...formats.code.undefined import bare_name
from ...formats.sycl.conditions import ACTION_PREFIX
from .module.entities import Function, Global, Variable
from .module.index import Module

_MARKS = frozenset(("#", "dbg", "srcloc", "sycl_fixed_targets", "sycl_used_aspects"))
_OWN_ATTRIBUTES = frozenset(("sycl-module-id", "sycl-optlevel"))
_STEERING = ("sycl", "indirectly", "fpbuiltin", "VC")  # in the name of an attribute
_BUILT_INS = """
    ocl_ BuiltIn Atomic ControlBarrier MemoryBarrier Group Subgroup GenericCastToPtr
"""
_INTRINSICS = """
    abs assume bitreverse bswap ceil copysign cos ctlz ctpop cttz exp exp2 expect fabs floor fma
    fmuladd fshl fshr lifetime log log10 log2 maxnum memcpy memmove memset minnum pow rint round
    sin smax smin sqrt trunc umax umin
"""
_DECLARED = (
    ACTION_PREFIX,
    "llvm.assume",
    *(f"__spirv_{name}" for name in _BUILT_INS.split()),
    *(f"llvm.{name}." for name in _INTRINSICS.split()),
)


def is_plain(module: Module, entities: Iterable[Global]) -> bool:
    """Return whether sycl-post-link would leave the code of these entities as it is."""
    return all(_is_plain(module, entity) for entity in entities)


def _is_plain(module: Module, entity: Global) -> bool:
    attributes = module.attributes(entity).keys() - _OWN_ATTRIBUTES
    if entity.marks.keys() - _MARKS or any(w in name for name in attributes for w in _STEERING):
        return False
    if not entity.is_definition:
        return bare_name(entity.name).startswith(_DECLARED)
    if isinstance(entity, Variable):
        return entity.is_constant and entity.is_local
    return isinstance(entity, Function) and not bare_name(entity.name).startswith("__devicelib_")
