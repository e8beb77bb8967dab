"""One link for all late binding: add-ons, imports, constants, functions and arguments."""

import dataclasses
import warnings
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ...formats.errors import OffbinWarning, UnsupportedError, UsageError, within
from ...formats.scalars import FLOAT, INTEGER, Slot
from ...formats.spirv_module import SpirvModule
from ...formats.sycl import set_names
from ...formats.sycl.sets import PropertySets
from .. import toolchain
from ..ir import bind
from ..ir.emit import FORMS, Emitter
from ..ir.module import generate, llvm, machine, rewrite
from ..ir.module.index import Module
from ..isolate import isolated
from ..model import Image, Origin
from ..names import demangle
from ..payload import Payload
from ..resolution import Resolution
from . import constants as spec_constants
from .arguments import kept_positions
from .bindings import Functions, Request, Transform, request
from .values import encode

IR_CODES = ("bitcode", "ir")
_Result = TypeVar("_Result")
_SETTLED = (
    set_names.ADD_ON_IMAGES,
    set_names.IMPORTS,
    set_names.EXPORTS,
    set_names.SPECIAL_CONSTANTS,
)
_CONSTANT_SETS = (set_names.SPEC_CONSTANTS, set_names.SPEC_DEFAULTS)


class Bound(NamedTuple):
    """One module with everything bound, before it is optimized."""

    text: str
    parameters: list[Slot]
    emulated: bytes  # the buffer of an emulated image's constants; empty for a native one
    fixed: dict[int, bytes]  # the specialized arguments, by their position in the code
    has_state: bool
    absent: list[str]  # placeholders that the code does not have


def link(
    choice: Resolution,
    *,
    constants: Mapping[str, Any] | None = None,
    functions: Functions | None = None,
    arguments: Mapping[int, Any] | None = None,
    transform: Transform | None = None,
    emit: str | None = None,
    freeze: bool = False,
) -> Image:
    """One image for the chosen kernel, which needs no other. `emit` defaults to the main image's form.

    A single SPIR-V image only gets new defaults for its constants, unless `freeze` is set.
    """
    wanted = request(choice, constants, functions, arguments, transform)
    main = wanted.images[0]
    form = emit or {"ir": "text"}.get(main.code, main.code)
    if (
        len(wanted.images) == 1
        and not wanted.edits_ir
        and form == main.code
        and form not in IR_CODES
    ):
        code, defaults = set_constants(wanted, main, freeze)
        return _image(
            wanted, code, b"" if freeze and main.code == "spirv" else defaults, main.entries
        )
    if form not in FORMS:
        raise UsageError(f"cannot link into {form}; choose {', '.join(FORMS)}")
    code, bound = build_from_ir(wanted, partial(portable_code, wanted.kernel, form), storage=False)
    return _image(wanted, code, bound.emulated, [wanted.kernel])


def _image(wanted: Request, code: bytes, defaults: bytes, symbols: Any) -> Image:
    main, *others = wanted.images
    dropped = (*_SETTLED, *(() if defaults else _CONSTANT_SETS))
    sets: dict[str, dict[str, Any]] = {
        n: dict(v) for n, v in main.properties.items() if n not in dropped
    }
    if defaults:
        sets[set_names.SPEC_DEFAULTS] = {"all": defaults}
    own = {
        k: v
        for k, v in sets.get(set_names.REQUIREMENTS, {}).items()
        if not k.startswith("condition")
    }
    sets[set_names.REQUIREMENTS] = {**own, "aspects": " ".join(wanted.choice.requirements.aspects)}
    for other in others:
        if set_names.DEVICE_GLOBALS in other.properties:
            sets.setdefault(set_names.DEVICE_GLOBALS, {}).update(
                other.properties[set_names.DEVICE_GLOBALS]
            )
    origin = Origin(main.origin.file, (demangle(wanted.kernel),))
    properties = PropertySets(sets, main.sycl_abi, origin)
    if main.sycl_abi:
        properties = PropertySets(properties.encoded(main.sycl_abi), main.sycl_abi, origin)
    kept = [name for name in symbols if name not in main.properties.exports]
    payload = Payload(code, None, origin)
    return dataclasses.replace(
        main,
        payload=payload,
        symbols=kept,
        properties=properties,
        origin=origin,
        index=0,
        fields={},
    )


def set_constants(wanted: Request, image: Image, freeze: bool = False) -> tuple[bytes, bytes]:
    """Code that is not IR, with its constants set; and all their values, back to back."""
    code = image.payload.read()
    with within(image.origin):
        if image.code != "spirv":
            return code, spec_constants.defaults_with(image, wanted.constants, {})
        module = SpirvModule(code)
        defaults = spec_constants.defaults_with(image, wanted.constants, module.constant_types())
        values = spec_constants.by_id(image, defaults, wanted.choice.constants.get(image, {}))
        return module.with_constants(values, freeze), defaults


def refuse_device_globals(wanted: Request, image: Image, code: bytes) -> None:
    """The SYCL runtime gives each its memory. In IR that is done here, but SPIR-V is past that."""
    scopes = {
        n: g.image_scope for i in wanted.images for n, g in i.properties.device_globals.items()
    }
    if not all(scopes.values()):
        kernel = wanted.kernel if image is wanted.images[0] else None
        for name in SpirvModule(code).device_globals_used(kernel):
            if not scopes.get(name, True):
                raise UnsupportedError(
                    f"{image.origin}: the device_global {demangle(name)} needs the SYCL runtime, "
                    "or an image of LLVM IR"
                )


def build_from_ir(
    wanted: Request, finish: Callable[[str], _Result], storage: bool = True
) -> tuple[_Result, Bound]:
    """Bind, let the user's transform have its turn, and `finish` the text. LLVM runs in a worker."""

    def bind_and_finish() -> tuple[_Result, Bound]:
        bound = _bind(wanted, storage)
        return finish(bound.text), bound._replace(text="")

    with within(demangle(wanted.kernel)):
        if wanted.transform is None:
            result, bound = isolated(bind_and_finish)
        else:
            bound = isolated(partial(_bind, wanted, storage))
            result = isolated(partial(finish, llvm.transformed(bound.text, wanted.transform)))
            bound = bound._replace(has_state=True)
    for name in bound.absent:
        message = f"{demangle(wanted.kernel)} has no function {name}, so its definition is unused"
        warnings.warn(message, OffbinWarning, stacklevel=3)
    return result, bound


def _bind(wanted: Request, storage: bool) -> Bound:
    modules, buffers = zip(
        *(_module(wanted, image, storage) for image in wanted.images), strict=True
    )
    sources = [
        (str(i.origin), bind.printed(m).encode())
        for i, m in zip(wanted.images, modules, strict=True)
    ]
    definitions: dict[str, list[str]] = {}
    for placeholder, sequence in wanted.functions.items():
        for one in sequence:
            name = one if isinstance(one, str) else f"offbin.plug_in.{len(sources)}"
            definitions.setdefault(placeholder, []).append(name)
            if not isinstance(one, str):
                plug_in = bind.read([(one.label, one.data)])
                with within(one.label):
                    bind.as_plug_in(
                        plug_in, one.name, placeholder, generate.key_of(name), modules[0]
                    )
                sources.append((one.label, bind.printed(plug_in).encode()))
    module = bind.read(sources) if len(sources) > 1 else modules[0]
    absent = bind.define_functions(module, definitions)
    parameters = bind.parameters(module, wanted.kernel)
    fixed = _fixed_arguments(wanted, parameters)
    bind.specialize(module, wanted.kernel, fixed)
    if storage:
        bind.give_device_globals_storage(module)
    rewrite.allow_inlining(module)
    visible = (
        []
        if storage
        else [v.key for v in module.variables() if v.is_definition and not v.is_discardable]
    )
    text = bind.printed(module, [bind.kernel_of(module, wanted.kernel).key, *visible])
    return Bound(text, parameters, buffers[0], fixed, bind.has_state(module, wanted.kernel), absent)


def _module(wanted: Request, image: Image, loading: bool) -> tuple[Module, bytes]:
    """The image as IR with its native constants frozen; and its buffer, if they are emulated."""
    name = str(image.origin)
    if image.code in IR_CODES:
        module = bind.read([(name, image.payload.read())])
        native = bind.native_constant_types(module)
        types = bind.emulated_constant_types(module) if not native else None
        defaults = spec_constants.defaults_with(image, wanted.constants, native, types)
        special = wanted.choice.constants.get(image, {})
        bind.freeze_constants(
            module, spec_constants.by_id(image, defaults if native else b"", special)
        )
        return module, b"" if native else defaults
    translator = toolchain.find("llvm-spirv") if image.code == "spirv" else None
    if translator is None:
        hint = ", and llvm-spirv is not on PATH to translate it" * (image.code == "spirv")
        raise UsageError(f"{name}: is {image.code}, not LLVM IR{hint}")
    code, _ = set_constants(wanted, image, freeze=True)
    if loading:
        refuse_device_globals(wanted, image, code)
    options = ["-r", "--spirv-target-env=SPV-IR", "--spirv-builtin-format=global", "-o", "-"]
    return bind.read([(name, toolchain.run([translator, *options], code))]), b""


def _fixed_arguments(wanted: Request, parameters: list[Slot]) -> dict[int, bytes]:
    positions = kept_positions(wanted.images[0], wanted.kernel, len(parameters))
    fixed = {}
    for index, value in wanted.arguments.items():
        if not 0 <= index < len(positions):
            raise UsageError(f"has no argument {index}, only 0 to {len(positions) - 1}")
        if (position := positions[index]) is not None:
            with within(f"argument {index}"):
                if parameters[position].kind not in (INTEGER, FLOAT):
                    raise UsageError(f"is {parameters[position]}; only numbers can be specialized")
                fixed[position] = encode(value, parameters[position])
    return fixed


def portable_code(kernel: str, form: str, text: str) -> bytes:
    """Inlined, for the module's own target. This runs LLVM, so it belongs in a worker."""
    compiler = machine.Compiler(llvm.Source("the bound module", text.encode), kernel, None)
    compiler.optimize()
    module = Module(compiler.text())
    return Emitter(module, form).emit(module.globals)


def refuse_undefined(
    compiler: machine.Compiler, backend: str, provided: Container[str] = ()
) -> None:
    """Before any code is generated: LLVM would abort on some, and the loader would miss others."""
    foreign = ("llvm.nvvm.",) * (backend != "cuda") + ("llvm.amdgcn.", "llvm.genx.", "llvm.spv.")
    missing = [
        name
        for name in compiler.undefined()
        if name not in provided and (name.startswith(foreign) or not name.startswith("llvm."))
    ]
    if missing:
        names = ", ".join(map(demangle, missing))
        raise UnsupportedError(
            f"uses {names}, which nothing defines and {backend} does not provide"
        )
