"""From a request to one bound module of LLVM IR, which a back end or `link` then finishes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from ...formats.base.errors import UsageError, within
from ...formats.code.declared import Declared, Storage
from ...formats.code.scalars import FLOAT, INTEGER, Contents, Slot
from ...formats.sycl import set_names
from ...formats.sycl.values import DeviceGlobal
from ..ir import bind, defaults, device_globals
from ..ir.emit import Emitter
from ..ir.graph import Graph
from ..ir.module import accesses, declarations, generate, llvm, machine, rewrite
from ..ir.module.index import Module
from ..model import constants
from ..model.image import Image
from ..model.names import short_name
from ..model.values import encode
from ..system import toolchain
from ..system.isolate import isolated
from .arguments import kept_positions
from .bindings import Request
from .ready import set_constants, translated

IR_CODES = ("bitcode", "ir")
_Result = TypeVar("_Result")


class Bound(NamedTuple):
    """What a launch must know about a kernel with everything bound."""

    parameters: list[Slot]
    emulated: bytes  # the buffer of an emulated image's constants; empty for a native one
    fixed: dict[int, bytes]  # the specialized arguments, by their position in the code
    has_state: bool  # whether a launch can leave something behind for the next
    absent: list[str]  # placeholders that the code does not have
    contents: list[Contents]  # for each parameter; empty if the code is not for a launch
    declared: Sequence[Declared] = ()  # for each parameter; empty if the code records nothing
    debug_names: Sequence[tuple[int, str]] = ()  # by position in the source
    variables: Sequence[Storage] | None = None  # None if the code does not show them
    positions: Sequence[int | None] = ()  # as `kept_positions` gives them, if the code has them


def build_from_ir(
    wanted: Request, finish: Callable[[str], _Result], loading: bool = True
) -> tuple[_Result, Bound]:
    """Bind the kernel, apply the user's transform, and return what `finish` makes of the IR text.

    LLVM and `finish` run in a worker. `loading` is False if the code is for a SYCL runtime.
    """

    def bind_and_finish() -> tuple[_Result, Bound]:
        text, bound = _bind(wanted, loading)
        return finish(text), bound

    def check_and_finish(text: str, bound: Bound) -> tuple[_Result, Bound]:
        module = bind.read([("the transformed module", text.encode())])
        if bind.parameters(module, wanted.kernel) != bound.parameters:
            raise UsageError("the transform changed the kernel's parameters")
        contents = _contents(module, wanted.kernel, text)[0] if loading else []
        return finish(text), bound._replace(contents=contents)

    with within(short_name(wanted.kernel)):
        if wanted.transform is None:
            return isolated(bind_and_finish)
        text, bound = isolated(partial(_bind, wanted, loading))
        text = llvm.transformed(text, wanted.transform)
        return isolated(partial(check_and_finish, text, bound))


def _bind(wanted: Request, loading: bool) -> tuple[str, Bound]:
    parts = [(str(image.origin), *_module(wanted, image)) for image in wanted.images]
    _, module, emulated = parts[0]
    definitions, plug_ins = _definitions(wanted, module)
    if parts[1:] or plug_ins:
        module = bind.joined([(name, part) for name, part, _ in parts] + plug_ins)
    absent = defaults.replace(module, wanted.kernel, definitions, _history(wanted))
    parameters = bind.parameters(module, wanted.kernel)
    fixed = _fixed_arguments(wanted, parameters)
    kernel = bind.kernel_of(module, wanted.kernel)
    declared = declarations.declared(module, kernel)
    names = sorted(declarations.debug_names(module, kernel).items())
    positions = declarations.positions(module, kernel)
    bind.specialize(module, wanted.kernel, fixed)
    roots = [kernel.key]
    variables = None
    if loading:
        variables = device_globals.expose(module, kernel.key, listed_variables(wanted))
    else:  # the host program may refer to these
        roots += Graph(module).visible_variables
    rewrite.allow_inlining(module)
    has_state = bind.has_state(module, wanted.kernel)
    text = bind.printed(module, roots)
    contents: list[Contents] = []
    if loading:
        contents, shown = _contents(module, wanted.kernel, text)
        declared = declarations.with_elements(declared, shown, bind.kernel_of(shown, wanted.kernel))
    return text, Bound(
        parameters,
        emulated,
        fixed,
        has_state,
        absent,
        contents,
        declared,
        names,
        variables,
        positions,
    )


def listed_variables(wanted: Request) -> dict[str, DeviceGlobal]:
    """Return the device_globals in the properties of the images, by unique name."""
    return dict(item for one in wanted.images for item in one.properties.device_globals.items())


def _contents(module: Module, kernel: str, text: str) -> tuple[list[Contents], Module]:
    """Return what the kernel takes each of its buffers to hold, and the module that shows it.

    `text` is the module's text. It is optimized only if nothing else shows a pointer's uses.
    """
    found = accesses.contents(module, bind.kernel_of(module, kernel))
    if not any(contents.is_hidden for contents in found):
        return found, module
    inlined = _inlined(kernel, text)
    return accesses.contents(inlined, bind.kernel_of(inlined, kernel)), inlined


def _inlined(kernel: str, text: str) -> Module:
    compiler = machine.Compiler(llvm.Source("the bound module", text.encode), kernel, None)
    compiler.optimize()
    compiler.optimize()  # a kernel's captures leave memory only after the pointers to them have
    return Module(compiler.text())


def _module(wanted: Request, image: Image) -> tuple[Module, bytes]:
    """Return the image as IR with its native constants frozen, and its buffer of emulated ones."""
    name = str(image.origin)
    if image.code in IR_CODES:
        module = bind.read([(name, image.payload.read())])
        if not (native := bind.native_constant_types(module)):
            types = bind.emulated_constant_types(module)
            return module, constants.defaults_with(image, wanted.constants, {}, types)
        values = constants.defaults_with(image, wanted.constants, native)
        special = wanted.choice.constants.get(image, {})
        bind.freeze_constants(module, constants.by_id(image, values, wanted.constants, special))
        return module, b""
    translator = toolchain.find("llvm-spirv") if image.code == "spirv" else None
    if translator is None:
        hint = ", and llvm-spirv is not on PATH to translate it" if image.code == "spirv" else ""
        raise UsageError(f"is {image.code}, not LLVM IR{hint}").at(name)
    ready = set_constants(wanted, image, freeze=True)
    with within(name):
        bitcode = translated(translator, ready.code)
    return bind.read([(name, bitcode)]), ready.emulated


def _definitions(
    wanted: Request, main: Module
) -> tuple[dict[str, list[str]], list[tuple[str, Module]]]:
    """Return the names of each placeholder's functions, and the plug-ins that define some."""
    definitions: dict[str, list[str]] = {placeholder: [] for placeholder in wanted.functions}
    plug_ins: list[tuple[str, Module]] = []
    for placeholder, sequence in wanted.functions.items():
        for one in sequence:
            name = one if isinstance(one, str) else f"offbin.plug_in.{len(plug_ins)}"
            definitions[placeholder].append(name)
            if not isinstance(one, str):
                module = bind.read([(one.label, one.data)])
                with within(one.label):
                    bind.as_plug_in(module, one.name, placeholder, generate.key_of(name), main)
                plug_ins.append((one.label, module))
    return definitions, plug_ins


def _history(wanted: Request) -> defaults.History:
    main, files = wanted.images[0], wanted.choice.search_path
    return defaults.History(
        {name for image in wanted.images for name in image.properties.get(set_names.OPAQUE, ())},
        is_spirv=any(image.code == "spirv" for image in wanted.images),
        at_level_zero=main.properties.decoded(set_names.MISC).get("optLevel") == 0,
        file_images=files.own.scopes if files else (),
    )


def _fixed_arguments(wanted: Request, parameters: list[Slot]) -> dict[int, bytes]:
    positions = kept_positions(wanted.images[0], wanted.kernel, len(parameters))
    fixed = {}
    for index, value in wanted.arguments.items():
        if not 0 <= index < len(positions):
            raise UsageError(f"has no argument {index}; it takes {len(positions)}, counted from 0")
        if (position := positions[index]) is not None:
            with within(f"argument {index}"):
                if parameters[position].kind not in (INTEGER, FLOAT):
                    raise UsageError(f"is {parameters[position]}; only numbers can be specialized")
                fixed[position] = encode(value, parameters[position])
    return fixed


def portable_code(kernel: str, form: str, text: str) -> bytes:
    """Return the kernel, with its calls inlined, in the form `form` for the module's own target.

    This runs LLVM, so it belongs in a worker.
    """
    module = _inlined(kernel, text)
    return Emitter(module, form).emit(module.globals)
