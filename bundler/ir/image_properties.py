"""The property sets of a part, as sycl-post-link computes them (ComputeModuleRuntimeInfo.cpp)."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from ...formats.base.region import encode_name
from ...formats.code.undefined import LIBRARY_PREFIXES, bare_name
from ...formats.sycl import set_names as sets
from ...formats.sycl import values
from ...formats.sycl.properties import ByteArray, RawSets, Value
from . import device_libraries, features
from .graph import Graph
from .groups import VIRTUAL
from .module import generate
from .module.entities import Function, Global
from .module.index import Module
from .module.part import registered_kernels
from .parts import Part

_Values = dict[str, Value]
_ASSERT = "@__devicelib_assert_fail"
_BFLOAT16_CONVERSIONS = ("__devicelib_ConvertFToBF16INTEL", "__devicelib_ConvertBF16ToFINTEL")
_MISC_ATTRIBUTES = {
    "sycl-register-alloc-mode": "sycl-register-alloc-mode",
    "sycl-grf-size": "sycl-grf-size",
    "sycl-optlevel": "optLevel",
}


def _text(text: str) -> ByteArray:
    return ByteArray.of(encode_name(text))


def _sizes(numbers: Sequence[int]) -> Value:
    return values.pack(values.UINT32, (number % 2**32 for number in numbers))


def _number(numbers: Sequence[int]) -> Value:
    return numbers[0] % 2**32


# By a function's metadata: the ending of the key, and how the value is stored.
_PROGRAM_METADATA = {
    features.WORK_GROUP_SIZE: ("reqd_work_group_size", _sizes),
    features.SUB_GROUP_SIZE: ("reqd_sub_group_size", _number),
    "work_group_num_dim": ("work_group_num_dim", _number),
    "max_work_group_size": ("max_work_group_size", _sizes),
    "max_linear_work_group_size": ("max_linear_work_group_size", _number),
}


def undefined_functions(module: Module, part: Part) -> list[str]:
    """Return the functions that a part declares, and that no device or add-on provides."""
    declared = [
        e for e in part.entities.values() if isinstance(e, Function) and not e.is_definition
    ]
    return [
        function.name
        for function in sorted(declared, key=attrgetter("order"))
        if is_users(function.name)
        and function.key not in part.from_family
        and VIRTUAL not in module.attributes(function)
    ]


def is_users(name: str) -> bool:
    """Return whether a library or the program must define the function, and not the device."""
    return name.startswith(LIBRARY_PREFIXES) or not bare_name(name).startswith(("llvm.", "__"))


def is_importable(name: str) -> bool:
    """Return whether another image may export a function that the program must define.

    The runtime refuses an image with an import that none exports. Of the device libraries, only
    the bfloat16 conversions come as images.
    """
    return not name.startswith(LIBRARY_PREFIXES) or name.startswith(_BFLOAT16_CONVERSIONS)


class PropertyBuilder:
    """The maker of the property sets for the parts of one module."""

    def __init__(self, graph: Graph, abi: int | None, imports: bool) -> None:
        self._graph, self._module = graph, graph.module
        self._abi, self._imports = abi, imports
        self._registered: dict[str, list[tuple[int, str]]] = {}
        for order, node in enumerate(registered_kernels(self._module)):
            label, kernel = self._module.value(node)
            self._registered.setdefault(generate.key_of(kernel), []).append((order, label))

    def build(self, part: Part, constants: RawSets, compile_target: str | None) -> RawSets:
        """Return all the property sets of a part. `constants` has those of its constants."""
        module = self._module
        entities = sorted(part.entities.values(), key=attrgetter("order"))
        kernels = [entry for entry in part.entries if entry.is_kernel]
        exports = [
            e.name for e in part.entries if not e.is_kernel and VIRTUAL not in module.attributes(e)
        ]
        result: RawSets = {}
        if self._abi != 9:
            left = entities if module.triple.startswith("spir") else ()
            result[sets.DEVICELIB_MASK] = {"DeviceLibReqMask": device_libraries.mask(left)}
        result[sets.REQUIREMENTS] = self._requirements(entities, part.entries, compile_target)
        result |= constants
        result[sets.PARAM_OPT] = dict(self._removed_arguments(kernels))
        # Without an ABI, only the aspects that both share have names, so either will do.
        conditions: _Values = {
            i: values.pack_condition(c, self._abi or 8) for i, c in part.add_ons.items()
        }
        undefined = undefined_functions(module, part) if self._imports else []
        optional: RawSets = {
            sets.EXPORTS: dict.fromkeys(exports, 1),
            sets.IMPORTS: dict.fromkeys(filter(is_importable, undefined), 1),
            sets.PROGRAM_METADATA: {}
            if module.triple.startswith("spir")
            else dict(self._program_metadata(entities)),
            sets.MISC: dict(self._misc(part.entries)),
            sets.ASSERT_USED: dict.fromkeys(self._asserting(part, kernels), 1),
            sets.IMPLICIT_LOCAL_ARG: dict(self._implicit_local_arguments(kernels)),
            sets.DEVICE_GLOBALS: dict(self._device_globals(entities)),
            sets.VIRTUAL_FUNCTIONS: self._virtual_functions(entities, part.entries),
            sets.REGISTERED_KERNELS: self._registered_kernels(kernels),
            sets.ADD_ON_IMAGES: conditions,
            sets.ADD_ON_IMAGE: {part.role.id: int(part.role.real)} if part.role else {},
        }
        return result | {name: found for name, found in optional.items() if found}

    def _requirements(
        self, entities: Sequence[Global], entries: Sequence[Function], compile_target: str | None
    ) -> _Values:
        module = self._module
        found: _Values = {
            "aspects": values.pack(values.UINT32, features.used_aspects(module, entities))
        }
        if fixed := features.used_aspects(module, entities, "sycl_fixed_targets"):
            found["fixed_target"] = values.pack(values.UINT32, fixed)
        # The runtime launches no kernel of the image with another size, so all must state the same.
        launched = [entry for entry in entries if entry.is_kernel] or entries
        sizes = {features.work_group_size(module, entry) for entry in launched}
        if len(sizes) == 1 and (size := sizes.pop()):
            found["reqd_work_group_size_uint64_t"] = values.pack(values.UINT64, size)
        for key in ("joint_matrix", "joint_matrix_mad"):
            kind = f"sycl_{key}"
            shapes = {
                s for e in entities if kind in e.marks for s in features.texts(module, e, kind)
            }
            if shapes := shapes - {""}:
                found[key] = _text(";".join(sorted(shapes)))
        if sub_groups := self._stated(entries, features.SUB_GROUP_SIZE):
            found["reqd_sub_group_size"] = max(sub_groups)
        sized = next(([e] for e in entries if features.WORK_GROUP_SIZE in e.marks), entries)
        if dimensions := self._stated(sized, "work_group_num_dim"):
            found["work_group_num_dim"] = dimensions[-1]
        if compile_target:
            found["compile_target"] = _text(compile_target)
        return found

    def _stated(self, entities: Iterable[Global], kind: str) -> list[int]:
        """Return the number that each entity has as its metadata `kind`, if it has any."""
        marked = (entity for entity in entities if kind in entity.marks)
        return [n % 2**32 for e in marked for n in features.numbers(self._module, e, kind)[:1]]

    def _removed_arguments(self, kernels: Iterable[Function]) -> Iterator[tuple[str, Value]]:
        for kernel in kernels:
            if flags := features.numbers(self._module, kernel, "sycl_kernel_omit_args"):
                mask = sum(bool(flag) << index for index, flag in enumerate(flags))
                yield (
                    kernel.name,
                    ByteArray(mask.to_bytes((len(flags) + 7) // 8, "little"), len(flags)),
                )

    def _misc(self, entries: Sequence[Function]) -> Iterator[tuple[str, Value]]:
        for attribute, key in _MISC_ATTRIBUTES.items():
            for entry in entries:
                if (
                    number := features.attribute_number(self._module, entry, attribute)
                ) is not None:
                    yield key, number
                    break

    def _asserting(self, part: Part, kernels: Iterable[Function]) -> list[str]:
        if _ASSERT not in part.entities:
            return []
        graph = self._graph
        # A pointer to one of these may come to any kernel.
        pointed_at = [
            k for keys in graph.indirect_targets.values() for k in keys if k in part.entities
        ]
        if _ASSERT in graph.reach(pointed_at, part.entities):
            return [kernel.name for kernel in kernels]
        return [k.name for k in kernels if _ASSERT in graph.reach([k.key], part.entities)]

    def _implicit_local_arguments(self, kernels: Iterable[Function]) -> Iterator[tuple[str, Value]]:
        for kernel in kernels:
            if "sycl-work-group-static" in self._module.attributes(kernel):
                index = kernel.parameter_with("sycl-implicit-local-arg")
                yield kernel.name, 0xFFFFFFFF if index is None else index

    def _unique_id(self, variable: Global) -> str:
        return self._module.attributes(variable).get("sycl-unique-id", variable.name)

    def _device_globals(self, entities: Iterable[Global]) -> Iterator[tuple[str, Value]]:
        for variable in filter(self._graph.is_device_global, entities):
            size = features.attribute_number(self._module, variable, features.DEVICE_GLOBAL_SIZE)
            scoped = features.has_image_scope(self._module, variable)
            record = values.DEVICE_GLOBAL.pack(size, scoped)
            yield self._unique_id(variable), ByteArray.of(record)

    def _program_metadata(self, entities: Sequence[Global]) -> Iterator[tuple[str, Value]]:
        """Yield what the CUDA and HIP adapters cannot read from the code."""
        for entity in entities:
            for kind, (key, encode) in _PROGRAM_METADATA.items():
                if kind in entity.marks and (found := features.numbers(self._module, entity, kind)):
                    yield f"{entity.name}@{key}", encode(found)
        for variable in filter(self._graph.is_device_global, entities):
            yield f"{self._unique_id(variable)}@global_id_mapping", _text(variable.name)

    def _virtual_functions(
        self, entities: Iterable[Global], entries: Sequence[Function]
    ) -> _Values:
        attributes_of = self._module.attributes
        found: _Values = {}
        if provided := [attributes_of(e)[VIRTUAL] for e in entries if VIRTUAL in attributes_of(e)]:
            found["virtual-functions-set"] = _text(provided[0])
        defined = [attributes_of(entity) for entity in entities if entity.is_definition]
        lists = [
            attributes["calls-indirectly"]
            for attributes in defined
            if "calls-indirectly" in attributes
        ]
        if used := dict.fromkeys(name for names in lists for name in names.split(",") if name):
            found["uses-virtual-functions-set"] = _text(",".join(used))
        return found

    def _registered_kernels(self, kernels: Iterable[Function]) -> _Values:
        found = [(*named, k.name) for k in kernels for named in self._registered.get(k.key, ())]
        return {label: _text(kernel) for _, label, kernel in sorted(found)}
