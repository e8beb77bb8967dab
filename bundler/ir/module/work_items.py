"""Defining a module's built-ins for another processor, above all the queries of a work-item."""

import re
from collections.abc import Callable, Mapping, Sequence

from . import builtins, preparation, tokens
from .calls import Operand
from .entities import Function
from .generate import function
from .index import Module
from .tokens import NAME

_BUILT_IN = "@__spirv_BuiltIn"
_LOAD = re.compile(
    rf"^  (%{NAME}) = load (i64|i32|<3 x i64>), ([^\n]*{_BUILT_IN}(\w+)[^\n]*)", re.M
)
_OFFSET = re.compile(r"getelementptr [^(]*\((i8)?.*, i\d+ (\d+)\)")
_PER_AXIS = re.compile(r"(?:(%\w)|(\.)D)\b")
_OPENCL_QUERIES = {
    "get_global_id": "GlobalInvocationId",
    "get_global_size": "GlobalSize",
    "get_global_offset": "GlobalOffset",
    "get_local_id": "LocalInvocationId",
    "get_local_size": "WorkgroupSize",
    "get_group_id": "WorkgroupId",
    "get_num_groups": "NumWorkgroups",
}
# A query is a number, "operation query query", or, from the back end, the instructions for one
# dimension D that leave it in %r.
Queries = Mapping[str, int | str | Sequence[str]]


def provide(
    module: Module,
    queries: Queries,
    own: Mapping[str, Sequence[str]],
    library: Callable[[str], str],
) -> None:
    """Define the built-ins that are known. The others stay undefined, and are refused by name.

    `own` has the processor's bodies for some, by base name. `library` gives its symbol for a
    function of C's maths library.
    """
    preparation.decide_address_casts(module)
    for name, rule in queries.items():
        module.put(_query(name, rule))
    names: dict[str, str] = {}
    for declared in list(module.functions()):
        if declared.is_definition:
            if _BUILT_IN in declared.text:
                module.put(_without_built_in_variables(declared, queries))
            continue
        base, name = builtins.base_name(declared.name), f"offbin.builtin.{len(names)}"
        body = own.get(base) or _query_call(declared, base, queries)
        head = f"internal {declared.return_type}"
        made = [function(name, head, declared.parameter_types, body)] if body else []
        if made := made or builtins.define(declared, name, library):
            names[declared.key] = made[0].key
            del module.globals[declared.key]
            for new in made:
                module.globals.setdefault(new.key, new)
    module.rename(names)


def _query(name: str, rule: int | str | Sequence[str]) -> Function:
    """Return the function `i64 offbin.<name>(i32 dimension)`, which answers a query by its rule."""
    if isinstance(rule, int):
        body = [f"ret i64 {rule}"]
    elif isinstance(rule, str):
        operation, *operands = rule.split()
        body = [
            f"%o{i} = call i64 @offbin.{operand}(i32 %p0)" for i, operand in enumerate(operands)
        ]
        body += [f"%r = {operation} i64 %o0, %o1", "ret i64 %r"]
    else:
        body = ["switch i32 %p0, label %x [ i32 1, label %y i32 2, label %z ]"]
        for axis in "xyz":
            # Each block has its own names.
            lines = (_PER_AXIS.sub(rf"\1\2{axis}", line) for line in rule)
            body += [f"{axis}:", *lines, f"ret i64 %r{axis}"]
    return function(f"offbin.{name}", "internal i64", ["i32"], body)


def _read_query(result: str, kind: str, name: str, dimension: int | str, prefix: str) -> list[str]:
    call = f"call i64 @offbin.{name}(i32 {dimension})"
    if kind == "i64":
        return [f"{result} = {call}"]
    if kind == "i32":
        return [f"{prefix} = {call}", f"{result} = trunc i64 {prefix} to i32"]
    lines, vector = [], "poison"
    for axis in range(3):
        target = result if axis == 2 else f"{prefix}.v{axis}"
        lines += _read_query(f"{prefix}.{axis}", "i64", name, axis, "")
        lines.append(f"{target} = insertelement {kind} {vector}, i64 {prefix}.{axis}, i32 {axis}")
        vector = target
    return lines


def _without_built_in_variables(user: Function, queries: Queries) -> Function:
    lines = {}
    for match in _LOAD.finditer(user.text):
        result, kind, operands, name = match.groups()
        offset = _OFFSET.search(Operand.parse(tokens.items(operands)[0]).value)
        dimension = 0 if not offset else int(offset[2]) // (8 if offset[1] else 1)
        if name in queries:
            lines[match.start()] = _read_query(
                result, kind, name, dimension, f"%query.{match.start()}"
            )
    return user.with_body_lines(lines)


def _query_call(declared: Function, base: str, queries: Queries) -> list[str]:
    """Return the body of a declared function that asks a query, or nothing if it is no such one.

    The forms are `__spirv_BuiltInX(dimension)`, `__spirv_X_y()` and those of OpenCL C.
    """
    name, _, axis = _OPENCL_QUERIES.get(base, base.removeprefix("BuiltIn")).partition("_")
    if name not in queries:
        return []
    kind, types = declared.return_type, declared.parameter_types
    if kind not in ("i32", "i64") or types not in ((), ("i32",)):
        return []
    dimension = "%p0" if types else {"y": 1, "z": 2}.get(axis, 0)
    return [*_read_query("%r", kind, name, dimension, "%wide"), f"ret {kind} %r"]
