"""The entry points of a module, and which of them share an image."""

from collections.abc import Callable, Container, Hashable, Mapping
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ...formats.base.region import encode_name
from ...formats.code.undefined import bare_name
from ..model.names import demangle
from . import features
from .module.entities import Function
from .module.index import Module

VIRTUAL = "indirectly-callable"
_BUILT_IN_PREFIXES = ("__spirv_", "__sycl_", "__esimd_", "__builtin_")


class EntryPoint(NamedTuple):
    """A kernel or exported function, as `split()` passes it to your grouping function.

    Attributes:
        name: the mangled name.
        is_kernel: True for a kernel; False for an exported or virtual function.
        attributes: the function's string attributes in the IR, by name.
    """

    name: str
    is_kernel: bool
    attributes: Mapping[str, str]  # the function's string attributes

    @property
    def demangled(self) -> str:
        """The name as the source spells it."""
        return demangle(self.name)

    @property
    def source(self) -> str:
        """The path of the source file that defines it, or "" if the IR does not say."""
        # Intel's compiler and upstream LLVM spell the attribute differently.
        return self.attributes.get("sycl-module-id", self.attributes.get("module-id", ""))


Grouping = Callable[[EntryPoint], Hashable]
_GROUPINGS: dict[str, Grouping] = {
    "kernel": lambda entry: entry.name,
    "source": lambda entry: entry.source,
    "none": lambda _: "",
}


def only_needs(_entry: EntryPoint) -> str:
    """Group everything together, except that different needs get separate images."""
    return ""


def grouping(by: str | Grouping) -> Grouping:
    """Return the function that `by` stands for, or raise a UsageError if it is no known rule."""
    if callable(by):
        return by
    kind, _, attribute = by.partition(":")
    if kind == "attribute" and attribute:
        return lambda entry: entry.attributes.get(attribute, "")
    if by not in _GROUPINGS:
        raise UsageError(f"cannot split by {by!r}; choose kernel, source, none or attribute:NAME")
    return _GROUPINGS[by]


def is_exported(module: Module, function: Function) -> bool:
    """Return whether a function is SYCL_EXTERNAL, which shows in its carrying its source's name."""
    attributes = module.attributes(function)
    return (
        function.is_definition
        and ("sycl-module-id" in attributes or "module-id" in attributes)
        and not function.is_kernel
        and not function.is_local
        and not bare_name(function.name).startswith(_BUILT_IN_PREFIXES)
    )


def is_copied(function: Function, imports: bool) -> bool:
    """Return whether every image that calls this exported function needs a copy of its own.

    So it is with an inline function, and, as no image imports one, with a reserved name.
    """
    return function.is_discardable or (imports and bare_name(function.name).startswith("__"))


def entry_points(module: Module, exports: bool, hidden: Container[str]) -> list[Function]:
    """Return the kernels and virtual functions; with `exports`, also exports not in `hidden`."""
    return [
        function
        for function in module.functions()
        if function.is_definition
        and (
            function.is_kernel
            or VIRTUAL in module.attributes(function)
            or (exports and is_exported(module, function) and function.name not in hidden)
        )
    ]


def group(
    module: Module,
    entries: list[Function],
    by: str | Grouping,
    conditional_needs: Callable[[Function], Hashable],
) -> list[list[Function]]:
    """Return the entry points of each image, in sycl-post-link's order.

    Only `none` lets entry points with different needs share an image.
    """
    key_of = grouping(by)
    groups: dict[tuple[Hashable, str, Hashable], list[Function]] = {}
    needs: dict[Hashable, str] = {}  # by marks, which most kernels of a source have in common
    for function in entries:
        label = key_of(EntryPoint(function.name, function.is_kernel, module.attributes(function)))
        if by in ("kernel", "none"):
            key: tuple[Hashable, str, Hashable] = (label, "", None)
        else:
            if (marks := tuple(function.marks.items())) not in needs:
                needs[marks] = _optional_features(module, function)
            key = (label, needs[marks], conditional_needs(function))
        groups.setdefault(key, []).append(function)
    separator = "" if by == "kernel" else "-"
    order = sorted(groups, key=lambda k: encode_name(f"{k[0]}{separator}{k[1]}"), reverse=True)
    return [groups[key] for key in order] or [[]]


def asks_no_more(module: Module, function: Function, entries: list[Function]) -> bool:
    """Return whether a function needs only aspects that one of these entry points needs too."""
    own, *others = (
        set(features.numbers(module, one, "sycl_used_aspects")) for one in (function, *entries)
    )
    return own <= set().union(*others)


def _optional_features(module: Module, function: Function) -> str:
    """Return a key for what a function needs of a device.

    A device must be able to build a whole image, so the key is the same throughout one.
    """
    attributes = module.attributes(function)
    sizes = (features.WORK_GROUP_SIZE, "work_group_num_dim", features.SUB_GROUP_SIZE)
    # The compiler's own aspects, which are negative, count here: one marks -ffp-accuracy.
    aspects = {n % 2**32 for n in features.numbers(module, function, "sycl_used_aspects")}
    before = [tuple(sorted(aspects))]
    before += [features.numbers(module, function, kind) for kind in sizes]
    after = [features.texts(module, function, f"sycl_joint_matrix{end}") for end in ("", "_mad")]
    fields = [
        attributes.get(VIRTUAL, ""),
        attributes.get("sycl-register-alloc-mode", ""),
        attributes.get("sycl-grf-size", ""),
        *("".join(f"-{item}" for item in items) for items in before),
        attributes.get("sycl-optlevel", ""),
        *("".join(f"-{item}" for item in items) for items in after),
    ]
    return "".join(f"{field}-" for field in fields)
