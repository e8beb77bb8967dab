"""What a kernel's IR states of its launch bounds, its parameters and its place in the source.

The attributes are in llvm/docs/NVPTXUsage.rst and AMDGPUUsage.rst, and in the SPIR specification.
"""

import posixpath
import re
from collections.abc import Iterable
from typing import Any

from ....formats.base.errors import UnsupportedError
from ....formats.base.lazy import cached_property
from ....formats.base.region import align, decode_name
from ....formats.code.usage import Declaration, Location, Parameter, Resources, most_threads, shape
from . import tokens
from .entities import Function, Global, Variable
from .index import Module
from .types import Types

_LOCAL_SPACE = re.compile(r" addrspace\(3\) (?:externally_initialized )?(?:global|constant) ")
_DEBUG_PARAMETER = re.compile(
    rf"!\d+ = !DILocalVariable\(name: ({tokens.STRING}), arg: (\d+), scope: (!\d+)"
)
_BY_VALUE = ("byval(", "byref(")


class KernelFacts:
    """The facts about the kernels of one module."""

    def __init__(self, module: Module) -> None:
        self._module, self._types = module, Types(module)
        self.local_variables = {
            one.key for one in module.variables() if _LOCAL_SPACE.search(one.head)
        }
        # Before LLVM 21, NVIDIA's bounds were a list of nodes: a function, then keys and values.
        self._annotations: dict[str, dict[Any, Any]] = {}
        for node in module.lists.get("nvvm.annotations", ()):
            pairs = module.value(node)[1:]
            for key in tokens.globals_in(module.nodes[node])[:1]:
                own = self._annotations.setdefault(key, {})
                own.update(zip(pairs[::2], pairs[1::2], strict=False))

    def resources(self, kernel: Function, reached: Iterable[str]) -> Resources:
        """Return a kernel's bounds, and the size of the local variables among what it reaches."""
        required = self._sizes(kernel, "reqd_work_group_size") or self._nvvm(kernel, "reqntid")
        limit = self._sizes(kernel, "max_work_group_size") or self._nvvm(kernel, "maxntid")
        flat = _numbers(self._module.attributes(kernel).get("amdgpu-flat-work-group-size", ""))
        blocks, registers = self._nvvm(kernel, "minctasm"), self._nvvm(kernel, "maxnreg")
        width = self._sizes(kernel, "intel_reqd_sub_group_size")
        local = [self._module.globals[key] for key in self.local_variables.intersection(reached)]
        return Resources(
            shared_bytes=self._total(local),
            max_threads=most_threads(required, limit or shape(flat[1:])),
            required_threads=required,
            min_blocks=blocks[0] if blocks else None,
            max_registers=registers[0] if registers else None,
            sub_group_size=width[0] if width else None,
        )

    def declaration(self, kernel: Function) -> Declaration:
        """Return a kernel's parameters, and the line that its debug information gives."""
        names, types = (
            dict(enumerate(self._module.metadata(kernel, f"kernel_arg_{kind}") or ()))
            for kind in ("name", "type")
        )
        names = self._debug_names.get(kernel.marks.get("dbg", ""), {}) | names
        parameters = []
        for index, text in enumerate(kernel.parameters):
            type_, words = tokens.leading_type(tokens.words(text))
            type_ = next(
                (w[w.index("(") + 1 : -1] for w in words if w.startswith(_BY_VALUE)), type_
            )
            own = tokens.name_of(words[-1]) if words and words[-1].startswith("%") else ""
            name = _text(names.get(index)) or (None if own.isdigit() else own or None)
            parameters.append(Parameter(name, _text(types.get(index)) or type_, self._size(type_)))
        return Declaration(parameters, self._location(kernel))

    @cached_property
    def _debug_names(self) -> dict[str, dict[int, str]]:
        """The names of parameters by position, for each function's debug node."""
        names: dict[str, dict[int, str]] = {}
        for found in filter(None, map(_DEBUG_PARAMETER.match, self._module.nodes.values())):
            name = decode_name(tokens.unescape(found[1]))
            names.setdefault(found[3], {})[int(found[2]) - 1] = name
        return names

    def _sizes(self, kernel: Function, kind: str) -> tuple[int, ...] | None:
        values = self._module.metadata(kernel, kind) or ()
        return shape([value for value in values if isinstance(value, int) and value >= 0])

    def _nvvm(self, kernel: Function, key: str) -> tuple[int, ...] | None:
        if text := self._module.attributes(kernel).get(f"nvvm.{key}"):
            return shape(_numbers(text))
        stated = self._annotations.get(kernel.key, {})
        keys = [key] if key in stated else [key + axis for axis in "xyz"]
        values = [stated.get(one, 1) for one in keys] if stated.keys() & keys else []
        return shape([value for value in values if isinstance(value, int) and value >= 0])

    def _size(self, type_: str) -> int | None:
        try:
            return self._types.shape(type_).size
        except UnsupportedError:  # an image or a sampler
            return None

    def _total(self, variables: list[Global]) -> int | None:
        end = 0
        for variable in sorted(variables, key=lambda one: one.order):
            if isinstance(variable, Variable) and variable.is_definition:
                if (size := self._size(variable.type)) is None:
                    return None
                end = align(end, self._types.shape(variable.type).alignment or 1) + size
        return end

    def _location(self, kernel: Function) -> Location | None:
        nodes = self._module.nodes
        program = re.sub(tokens.STRING, "", nodes.get(kernel.marks.get("dbg", ""), ""))
        place = re.search(r"\bfile: (!\d+), line: (\d+)", program)
        pattern = rf"filename: ({tokens.STRING}), directory: ({tokens.STRING})"
        if not (place and (file := re.search(pattern, nodes.get(place[1], "")))):
            return None
        name, folder = (decode_name(tokens.unescape(text)) for text in file.groups())
        return Location(posixpath.join(folder, name), int(place[2]))


def _numbers(text: str) -> list[str]:
    return re.findall(r"[0-9]{1,9}", text)


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
