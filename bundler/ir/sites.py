"""Conditional calls: `call_if_on_device_conditionally(action, closure, words...)`."""

import hashlib
import warnings
from collections.abc import Mapping
from typing import NamedTuple

from ...formats.base.errors import UnsupportedError, within
from ...formats.sycl.conditions import CALLER, TAG_DIGITS, Condition, from_words
from ...formats.sycl.logic import collisions
from ..model.names import short_name
from .module import generate
from .module.calls import Call, Operand, calls_to, global_behind
from .module.entities import Function
from .module.index import Module
from .warning import SplitWarning

# LLVM does not inline across a difference in these.
_INHERITED = ("denormal-fp-math", "denormal-fp-math-f32", "target-cpu", "target-features")


class Site(NamedTuple):
    """One conditional call, with its action, its closure and its condition."""

    call: Call
    action: str  # a function's key
    closure: Operand
    condition: Condition


def find_sites(module: Module, abi: int | None) -> dict[str, list[Site]]:
    """Return the module's conditional calls, by the key of the function that they are in."""
    callers = {f.key for f in module.functions() if CALLER in f.key and not f.is_definition}
    sites: dict[str, list[Site]] = {}
    for function in module.functions() if callers else ():
        if function.is_definition and not callers.isdisjoint(function.references):
            with within(short_name(function.name)):
                sites[function.key] = [
                    _site(module, function, c, abi) for c in calls_to(function, callers)
                ]
    _warn_of_collisions(module, sites)
    faults = [
        f"the action in {short_name(module.globals[key].name)} {fault}"
        for key, found in sites.items()
        for site in found
        if (fault := _signature_fault(action_of(module, site.action)))
    ]
    if faults:
        raise UnsupportedError("; ".join(dict.fromkeys(faults)) + "; pass `[&] { fn(); }` instead")
    return sites


def action_of(module: Module, key: str) -> Function:
    """Return the function with this key, which the caller knows to be one."""
    action = module.globals[key]
    assert isinstance(action, Function)
    return action


def _site(module: Module, function: Function, call: Call, abi: int | None) -> Site:
    action = global_behind(function, call.arguments[0]) if len(call.arguments) > 2 else None
    if action is None or not isinstance(module.globals[action], Function):
        raise UnsupportedError("a conditional call's action is no known function")
    closure = call.arguments[1]
    words = [argument.integer for argument in call.arguments[2:]]
    if None in words or not closure.type.startswith("ptr") or call.result:
        raise UnsupportedError(
            "a conditional call's condition is no constant, or its closure no pointer"
        )
    return Site(call, action, closure, from_words([word or 0 for word in words], abi))


def _signature_fault(action: Function) -> str | None:
    """Return why an action cannot be called with its closure alone, or None if it can.

    The compiler drops the call of the action, and with it every argument but the closure.
    """
    if action.parameter_with("sret") is not None:
        return "returns a structure"
    types = action.parameter_types
    if len(types) > 1 or not all(kind.startswith("ptr") for kind in types):
        return "takes an argument, perhaps a default one"
    return None


def _warn_of_collisions(module: Module, sites: Mapping[str, list[Site]]) -> None:
    users = {
        leaf: key
        for key, found in sites.items()
        for site in found
        for leaf in collisions(site.condition)
    }
    for leaf, key in users.items():
        cause = (
            f"{short_name(module.globals[key].name)} tests a 32-bit architecture value in which "
            f"{', '.join(leaf.names)} collide, so its clause holds on all of them"
        )
        warnings.warn(SplitWarning(cause), stacklevel=2)


def stable_tag(*parts: object) -> str:
    """Return the digits that set a new symbol's name apart, which depend on the parts alone.

    A count across the module would change with other code, and cached images would be made again.
    """
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:TAG_DIGITS]


def forwarder(module: Module, name: str, site: Site, empty: bool = False) -> Function:
    """Return the function that a site calls in place of the compiler's; with `empty`, its stub."""
    action = action_of(module, site.action)
    own = module.attributes(action)
    attributes = {key: own[key] for key in _INHERITED if key in own}
    attributes["sycl-module-id"] = "offbin"  # marks it as exported, for sycl-post-link
    return generate.forwarder(name, site.closure.type, action, attributes, empty)
