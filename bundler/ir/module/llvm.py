"""Parsing, verifying, linking and writing modules with llvmlite.

LLVM aborts on some input, so call these functions through `isolate`, except `transformed`.
"""

import re
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from ....formats.base import text
from ....formats.base.errors import FormatError, UnsupportedError, UsageError, within
from ....formats.base.region import Region
from ....formats.llvm import bitcode
from . import bodies, dialect

_MAX_SPIRV_ALIGNMENT = 64  # the back end keeps that of a local variable in a signed byte
SPIRV_TRIPLE = "spirv64-unknown-unknown"
_retired_contexts: list[Any] = []


class Source(NamedTuple):
    """A module's name for messages, and a function that returns its bitcode or text."""

    name: str
    read: Callable[[], bytes]


class Linked(NamedTuple):
    """A linked module.

    Attributes:
        text: its text.
        from_libraries: the names of the functions that libraries gave it.
        dropped: the source and the name of each kernel whose code gave way to other code.
    """

    text: str
    from_libraries: frozenset[str]
    dropped: tuple[tuple[str, str], ...]


@cache
def set_up() -> None:
    """Set the options of LLVM that must hold before anything is parsed."""
    # Otherwise a module with debug information is verified while it is parsed, and fatally.
    llvm.set_option("offbin", "-disable-auto-upgrade-debug-info")


def first_line(error: RuntimeError) -> str:
    """Return the cause in one of LLVM's errors, as one line."""
    lines = str(error).removeprefix("LLVM IR parsing error\n").strip().splitlines() or ["no reason"]
    if lines[0] == "LLVM bitcode parsing error":
        return f"damaged bitcode: {' '.join(lines[1:2])}"
    return re.sub(r"<string>:(\d+):\d+: error:", r"line \1:", lines[0])


def parse(source: Source, context: Any) -> Any:
    """Return the llvmlite module of a source, unverified, or raise a FormatError."""
    data = source.read()
    with within(source.name):
        try:
            if data.startswith(bitcode.MAGICS):
                module = llvm.parse_bitcode(data, context)
            elif data.strip() and b"\0" not in data:
                module = llvm.parse_assembly("\n".join(text.lines(data)), context)
            else:
                raise FormatError("is neither LLVM bitcode nor IR text")
        except UnicodeError:
            raise FormatError("is damaged, or not in UTF-8") from None
        except RuntimeError as error:
            raise FormatError(first_line(error)) from None
    return module


def verify_module(module: Any, name: str) -> None:
    """Raise a FormatError that starts with `name` if a parsed module is invalid."""
    try:
        module.verify()
    except (RuntimeError, UnicodeError) as error:
        raise FormatError(f"invalid IR: {str(error).strip().splitlines()[0]}").at(name) from None


def _link(module: Any, other: Any, name: str) -> None:
    try:
        module.link_in(other)
    except RuntimeError as error:
        raise UsageError(f"cannot be linked: {first_line(error)}").at(name) from None


def verify(sources: Sequence[Source]) -> None:
    """Raise a FormatError if one of the sources is damaged or invalid."""
    set_up()
    for source in sources:
        with llvm.create_context() as context, parse(source, context) as module:
            verify_module(module, source.name)


def link(
    sources: Sequence[Source],
    libraries: Sequence[Source],
    is_wanted: Callable[[str], bool],
    spir_only: bool,
) -> Linked:
    """Link the sources into one module, with what they need from the libraries, taken in order.

    The result means nothing unless `verify` passes too, which can run at the same time.

    `is_wanted` tells the functions that a library may define. With `spir_only`, the libraries
    are for SPIR and other modules go without.
    """
    set_up()
    context = llvm.create_context()  # linking across contexts gives a broken module
    module = None
    kernels: set[str] = set()
    dropped: list[tuple[str, str]] = []
    for source in sources:
        other = parse(source, context)
        if module is None:
            module = other
            kernels.update(bodies.kernels(module) if sources[1:] else ())
        elif other.triple != module.triple:
            raise UsageError(f"is for {other.triple}, not {module.triple}").at(source.name)
        else:
            dropped += [(source.name, name) for name in bodies.differing(module, other, kernels)]
            _link(module, other, source.name)
    assert module is not None
    given = frozenset[str]()
    if libraries and (module.triple.startswith("spir") or not spir_only):
        given = link_libraries(module, libraries, is_wanted, context)
    with within(sources[0].name):
        printed = dialect.downgrade(str(module))
    # The worker ends soon, and freeing a module takes a fifth of the time that parsing it does.
    module.detach()
    context.detach()
    return Linked(printed, given, tuple(dropped))


def link_libraries(
    module: Any, libraries: Sequence[Source], is_wanted: Callable[[str], bool], context: Any
) -> frozenset[str]:
    """Link in the wanted functions that the module declares, and return all new names."""

    def names(declared: bool) -> set[str]:
        return {f.name for f in module.functions if f.is_declaration == declared}

    wanted = list(filter(is_wanted, names(declared=True)))
    own = names(declared=False) if wanted else None
    for source in libraries:
        if not wanted:
            break
        data = source.read()
        if data.startswith(bitcode.MAGICS):
            with within(source.name):
                table = bitcode.names(Region(data))
            if not any(name.encode() in table for name in wanted):
                continue
        library = parse(source._replace(read=lambda data=data: data), context)  # type: ignore[misc]
        verify_module(library, source.name)
        for value in [*library.functions, *library.global_variables]:
            # The linker takes these only if something refers to them.
            if not value.is_declaration and value.linkage.name in (
                "external",
                "weak_any",
                "weak_odr",
            ):
                value.linkage = "linkonce_odr"
        library.triple = module.triple
        _link(module, library, source.name)
        wanted = list(filter(is_wanted, names(declared=True)))
    return frozenset(() if own is None else names(declared=False) - own)


def _parse_part(text: str, context: Any) -> Any:
    """Return the module of text that we have cut from another."""
    try:
        return llvm.parse_assembly(text, context)
    except RuntimeError as error:
        raise UnsupportedError(f"has IR that offbin cannot cut: {first_line(error)}") from None


def assemble(text: str, disguise: str) -> bytes:
    """Return bitcode that LLVM 21 reads, from text whose intrinsics are disguised."""
    set_up()
    # In a shared context, a type that is parsed again would be renamed.
    with llvm.create_context() as context, _parse_part(text, context) as module:
        return dialect.restore(module.as_bitcode(), disguise, text)


def target_of(triple: str) -> Any:
    """Return LLVM's target for a triple, ready to generate code."""
    if triple == llvm.get_process_triple():  # setting up all takes a millisecond of each load
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
    else:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple)


@cache
def _spirv_target(extensions: str) -> Any:
    target = target_of(SPIRV_TRIPLE)
    llvm.set_option("offbin", f"-spirv-ext={extensions}")
    return target


def to_spirv(text: str, extensions: Sequence[str]) -> bytes:
    """Return SPIR-V from LLVM's own back end, which may use these extensions."""
    alignment = max(map(int, re.findall(r" = alloca .*, align (\d+)", text)), default=0)
    if alignment > _MAX_SPIRV_ALIGNMENT:
        raise UnsupportedError(
            f"has a local variable aligned to {alignment} bytes, which LLVM's SPIR-V back end "
            "gets wrong; put llvm-spirv on PATH"
        )
    set_up()
    with llvm.create_context() as context, _parse_part(text, context) as module:
        module.triple = SPIRV_TRIPLE
        target = _spirv_target(",".join(f"+{name}" for name in extensions))
        with target.create_target_machine(opt=0) as machine:  # it keeps state from one module
            return bytes(machine.emit_object(module))


def transformed(text: str, callback: Callable[[Any], Any]) -> str:
    """Return the text of the module once `callback` has edited or replaced it.

    `text` is verified, so this alone is safe to run in the caller's process.
    """
    set_up()
    module = llvm.parse_assembly(text, _lent_context())
    result = callback(module)
    return str(module if result is None else result)


def _lent_context() -> Any:
    """Return a context that outlives its modules, whatever the user's code does with them.

    A module in a reference cycle, such as a kept traceback, is freed in no fixed order with its
    context, and crashes if it comes second. So modules get a handle that frees nothing, and the
    context is freed by a later call, once that handle is gone.
    """
    _retired_contexts.clear()
    owner = llvm.create_context()
    handle = llvm.context.GlobalContextRef(owner)
    weakref.finalize(handle, _retired_contexts.append, owner).atexit = False
    return handle
