"""One link for all late binding: add-ons, imports, constants, functions and arguments."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ...formats.base.errors import UsageError
from ...formats.sycl import set_names
from ...formats.sycl.sets import PropertySets
from ..ir.emit import FORMS
from ..model.image import Image, Origin
from ..model.names import demangle
from ..model.payload import Payload
from ..resolving.resolution import Resolution
from ..targets.target import Kind
from .bindings import Functions, Request, Transform, request
from .pipeline import IR_CODES, build_from_ir, portable_code
from .ready import set_constants

_SETTLED = (
    set_names.ADD_ON_IMAGES,
    set_names.IMPORTS,
    set_names.EXPORTS,
    set_names.SPECIAL_CONSTANTS,
    set_names.OPAQUE,
)
_CONSTANT_SETS = (set_names.SPEC_CONSTANTS, set_names.SPEC_DEFAULTS)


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
    """Link a kernel with its add-ons and imports into one self-contained image.

    This does the linking of `load()`, but returns the code instead of building it for a device.

    Args:
        choice: the result of `resolve()` for the kernel and the device.
        constants: values for specialization constants, by source name or mangled name. A value is a
            number, a list of a composite's scalars, or bytes.
        functions: what to call in place of each placeholder function, by the placeholder's name. A
            value is the name of a device function, the path of an IR file, a `Definition`, or a
            list of these to call in turn.
        arguments: numbers to compile into the kernel as constants, by the position of the argument
            in the source, from 0. A launch must still pass the same values.
        transform: a function that is given the linked module, as llvmlite's `ModuleRef`, before it
            is optimized. It may edit the module, or return another module or IR text.
        emit: the form of the result: "bitcode", "text" or "spirv". The default is the form of the
            main image.
        freeze: turn the specialization constants of a single SPIR-V image into ordinary constants.
            Otherwise they only get new defaults. Code that is linked as LLVM IR always has them
            frozen.

    Returns:
        The new image, ready for `wrap()` or `extract()`.

    Raises:
        UsageError: the kernel does not run on the device, a constant, function or argument does not
            suit it, or the request needs IR and the image is already compiled further.
        OffbinError: the code is damaged, or LLVM cannot handle it.
    """
    wanted = request(choice, constants, functions, arguments, transform)
    main = wanted.images[0]
    form = emit or {"ir": "text"}.get(main.code, main.code)
    if form == main.code and form not in IR_CODES and not (wanted.images[1:] or wanted.edits_ir):
        ready = set_constants(wanted, main, freeze)
        defaults = ready.emulated if freeze else ready.defaults
        return _image(wanted, ready.code, defaults, main.entries)
    if form not in FORMS:
        raise UsageError(f"cannot link into {form}; choose {', '.join(FORMS)}")
    code, bound = build_from_ir(wanted, partial(portable_code, wanted.kernel, form), loading=False)
    wanted.warn_of_unused(bound.absent)
    return _image(wanted, code, bound.emulated, [wanted.kernel])


def _image(wanted: Request, code: bytes, defaults: bytes, symbols: Iterable[str]) -> Image:
    main = wanted.images[0]
    origin = Origin(main.origin.file, (demangle(wanted.kernel),))
    properties = PropertySets(_sets(wanted, defaults), main.sycl_abi, origin)
    if main.sycl_abi:
        properties = PropertySets(properties.encoded(main.sycl_abi), main.sycl_abi, origin)
    return dataclasses.replace(
        main,
        payload=Payload(code, None, origin),
        symbols=[name for name in symbols if name not in main.properties.exports],
        properties=properties,
        origin=origin,
        index=0,
        description=None,
        # Bare IR is only taken for CUDA or HIP, and may still go into a SYCL object.
        target_is_inferred=main.target_is_inferred and main.kind != Kind.SYCL,
        has_selector=False,
        wants_compression=False,
        sources=wanted.sources,
    )


def _sets(wanted: Request, defaults: bytes) -> dict[str, dict[str, Any]]:
    """Return the property sets of the linked image.

    They are the main image's, less what is now settled, plus the others' aspects and variables.
    """
    main, *others = (image.properties for image in wanted.images)
    dropped = (*_SETTLED, *(() if defaults else _CONSTANT_SETS))
    sets: dict[str, dict[str, Any]] = {n: dict(v) for n, v in main.items() if n not in dropped}
    if defaults:
        sets[set_names.SPEC_DEFAULTS] = {"all": defaults}
    own = main.get(set_names.REQUIREMENTS, {}).items()
    sets[set_names.REQUIREMENTS] = {
        **{key: value for key, value in own if not key.startswith("condition")},
        "aspects": " ".join(wanted.choice.requirements.aspects),
    }
    for other in others:
        if variables := other.get(set_names.DEVICE_GLOBALS):
            sets.setdefault(set_names.DEVICE_GLOBALS, {}).update(variables)
    return sets
