"""Optimizing a module, and compiling and loading it for one processor."""

import os
from collections.abc import Container
from functools import cache
from itertools import count
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ....formats.base.errors import UnsupportedError, UsageError
from ....formats.base.region import Region
from ....formats.code.declared import VARIABLE_PREFIX
from ....formats.elf.symbols import SymbolTable
from . import dialect, libcalls
from .llvm import SPIRV_TRIPLE, Source, first_line, parse, set_up, target_of, verify_module

VERSION: str = llvmlite.__version__
_VISIBLE = ("llvm.", VARIABLE_PREFIX)
_TARGET_INTRINSICS = ("llvm.nvvm.", "llvm.amdgcn.", "llvm.genx.", "llvm.spv.")

# A worker that is forked while another thread is inside LLVM would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    _lock = llvm.ffi.lib._lock
    os.register_at_fork(
        before=_lock.__enter__, after_in_parent=_lock.__exit__, after_in_child=_lock.__exit__
    )


@cache
def host_processor() -> tuple[str, str, str]:
    """Return the triple, name and features of this machine's processor."""
    return (
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features().flatten(),
    )


class Compiler:
    """One module on its way to machine code. Only `keep` stays visible."""

    def __init__(self, source: Source, keep: str, processor: tuple[str, str, str] | None) -> None:
        """Parse a module for a processor's triple, name and features; None keeps its target."""
        set_up()
        self._context = llvm.create_context()
        self._module, self._keep = parse(source, self._context), keep
        triple, name, features = processor or (SPIRV_TRIPLE, "", "")
        self._machine = target_of(triple).create_target_machine(
            name, features, opt=3, reloc="pic", codemodel="small"
        )
        self._generic = processor is None
        if processor:
            self._module.triple, self._module.data_layout = triple, str(self._machine.target_data)
        verify_module(self._module, source.name)

    def add_library(self, source: Source) -> None:
        """Link in the functions of a library that the module needs."""
        library = parse(source, self._context)
        library.triple, library.data_layout = self._module.triple, self._module.data_layout
        for function in library.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"
        self._module.link_in(library)

    def optimize(self) -> None:
        """Inline and optimize: fully for a processor, and else only as far as SPIR-V allows."""
        for function in self._module.functions:
            if not function.is_declaration and function.name != self._keep:
                function.linkage = "internal"
                if not any(b"noinline" in attributes.split() for attributes in function.attributes):
                    function.add_function_attribute("alwaysinline")
        for variable in () if self._generic else self._module.global_variables:
            if not variable.is_declaration and not variable.name.startswith(_VISIBLE):
                variable.linkage = "internal"
        builder = llvm.create_pass_builder(self._machine, llvm.PipelineTuningOptions(speed_level=3))
        passes = _portable_passes() if self._generic else builder.getModulePassManager()
        passes.run(self._module, builder)

    def undefined(self, provided: Container[str] = ()) -> list[str]:
        """Return what the module only declares, less `provided` and the processor's intrinsics."""
        own = "llvm.nvvm." if self._module.triple.startswith("nvptx") else None
        foreign = tuple(prefix for prefix in _TARGET_INTRINSICS if prefix != own)
        values = [*self._module.functions, *self._module.global_variables]
        names = (v.name for v in values if v.is_declaration and v.name not in provided)
        return [name for name in names if name.startswith(foreign) or not name.startswith("llvm.")]

    def text(self) -> str:
        """Return the module as IR text, in LLVM 21's form."""
        return dialect.downgrade(str(self._module))

    def object_code(self) -> bytes:
        """Return the module as an object file, or raise if this host lacks a function for it."""
        code = bytes(self._machine.emit_object(self._module))
        _imports(code)
        return code

    def assembly(self) -> bytes:
        """Return the module as assembly text, which for NVPTX is PTX."""
        return str(self._machine.emit_assembly(self._module)).encode()


def _portable_passes() -> Any:
    """Return the few passes whose results SPIR-V can express. The driver does the rest."""
    passes = llvm.create_new_module_pass_manager()
    for name in ("always_inliner", "sroa", "sccp", "simplify_cfg", "dead_code_elimination"):
        getattr(passes, f"add_{name}_pass")()
    passes.add_global_dead_code_eliminate_pass()
    return passes


@cache
def _jit() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler()


@cache
def _conversions() -> Any:
    """Load our own conversions, and return the library, which gives their addresses by name."""
    builder = llvm.JITLibraryBuilder().add_ir(libcalls.CONVERSIONS_IR)
    for name in libcalls.CONVERSIONS:
        builder.export_symbol(name)
    library = builder.link(_jit(), f"offbin{next(_libraries)}")
    _kept.append(library)  # two threads may both get here, and the cache keeps only one's
    return library


def _imports(code: bytes) -> dict[str, int | None]:
    """Return the address of each function that object code calls; None for our own conversions.

    Raises an UnsupportedError if one is missing, since the JIT may crash on that.
    """
    names = SymbolTable(Region(code)).unresolved()
    found = {n: libcalls.system_address(n) for n in names if n not in libcalls.CONVERSIONS}
    if missing := [name for name, address in found.items() if address is None]:
        raise UnsupportedError(
            f"its machine code calls {', '.join(missing)}, which host does not provide"
        )
    return {name: found.get(name) for name in names}


_libraries = count()
_kept: list[object] = []


def load_object(code: bytes, symbol: str, *others: str) -> tuple[int, Any]:
    """Load object code, and return the symbol's address and an object that keeps it loaded.

    Each load has its own variables. Indexing that object gives the addresses of `others`.
    """
    builder = llvm.JITLibraryBuilder().add_object_img(code)
    for name, address in _imports(code).items():
        builder.import_symbol(name, address or _conversions()[name])
    for other in others:
        builder.export_symbol(other)
    try:
        library = builder.export_symbol(symbol).link(_jit(), f"offbin{next(_libraries)}")
    except RuntimeError as error:
        raise UsageError(f"the host cannot load the kernel: {first_line(error)}") from None
    return library[symbol], library
