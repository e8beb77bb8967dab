"""Reading and linking the inputs of `split`, with the device libraries that they need."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ...formats.base.errors import FormatError, UsageError
from ...formats.base.region import Region
from ...formats.elf import structs as elf
from ...formats.hosts import archive
from ...formats.llvm import bitcode
from ...formats.offload import offload_binary
from ...formats.sycl import architectures
from ..containers.offload_binary.details import OffloadEntry
from ..model.file import State
from ..model.filters import select
from ..model.image import Image
from ..model.names import short_name, some
from ..reading import scan
from ..system import toolchain
from ..system.files import StrPath, read_file
from ..system.isolate import CrashError, isolated
from .image_properties import is_users
from .module import llvm
from .module.index import Module
from .warning import SplitWarning

IrInput = StrPath | bytes | Image

# The libraries that icpx links, and the bfloat16 conversions, which it leaves to the runtime.
_DEVICE_LIBRARIES = """
    crt complex complex-fp64 cmath cmath-fp64 imf imf-fp64 imf-bf16 bfloat16 fallback-cassert
    fallback-cstring fallback-complex fallback-complex-fp64 fallback-cmath fallback-cmath-fp64
    fallback-imf fallback-imf-fp64 fallback-imf-bf16 fallback-bfloat16 itt-user-wrappers
    itt-compiler-wrappers itt-stubs
"""
_INTEL_COMPILER = "Intel(R) oneAPI DPC++/C++ Compiler "
_INTEL_GPU_TRIPLE = "spir64_gen-unknown-unknown"
_FIRST_YEAR_OF_ABI_9 = "2026"
# Damaged bitcode can ask for any amount of memory; sound bitcode needs far less than this.
_MEMORY, _MEMORY_FOR_EACH_BYTE = 1 << 30, 400


class Loaded(NamedTuple):
    """The inputs of a split as one module, with its name for messages and the files read."""

    module: Module
    name: str
    from_libraries: frozenset[str]
    paths: tuple[str, ...]
    gpu: str | None = None  # the Intel GPU that fat objects say it was compiled for


class _Input(NamedTuple):
    name: str
    data: bytes
    gpu: str | None = None


def load(
    inputs: IrInput | Iterable[IrInput], libraries: Sequence[StrPath] | None, target: str | None
) -> Loaded:
    """Read and link the inputs, with what they need from the device libraries.

    With `libraries` None, those of the icpx on PATH are used. `target` chooses among the targets
    of a fat object.
    """
    single = isinstance(inputs, str | os.PathLike | bytes | Image)
    given: list[IrInput] = [inputs] if single else list(inputs)  # type: ignore[arg-type,list-item]
    modules = [named for item in given for named in _modules(item, target)]
    if not modules:
        raise UsageError("there is no IR to split")
    name = some((one.name for one in modules), limit=1)
    gpus = sorted({one.gpu for one in modules if one.gpu})
    if len(gpus) > 1:
        raise UsageError(f"is IR for {' and '.join(gpus)}; split each on its own").at(name)
    found = toolchain.dpcpp_path("lib") if libraries is None else None
    files = [
        f for path in libraries or filter(None, [found]) for f in _library_files(os.fspath(path))
    ]
    sources = [llvm.Source(one.name, partial(bytes, one.data)) for one in modules]
    extra = [llvm.Source(path, partial(read_file, path)) for path in files]
    link = partial(llvm.link, sources, extra, is_users, spir_only=libraries is None)
    memory = _MEMORY + _MEMORY_FOR_EACH_BYTE * sum(len(one.data) for one in modules)
    try:
        linked = isolated(link, memory, check=partial(llvm.verify, sources))
    except CrashError as error:
        raise FormatError(f"damaged IR: {error}").at(name) from None
    for source, kernel in linked.dropped:
        cause = (
            f"its code for {short_name(kernel)} is dropped for an earlier input's, which differs"
        )
        warnings.warn(SplitWarning(cause, source, "give one of them another name"), stacklevel=2)
    paths = [os.fspath(item) for item in given if isinstance(item, str | os.PathLike)]
    module, gpu = Module(linked.text), next(iter(gpus), None)
    return Loaded(module, name, linked.from_libraries, (*paths, *files), gpu)


def _modules(item: IrInput, target: str | None) -> Iterator[_Input]:
    if isinstance(item, Image):
        yield _Input(str(item.origin), item.payload.read(), _gpu_of(item))
        return
    name = "<bytes>" if isinstance(item, bytes) else os.fspath(item)
    data = item if isinstance(item, bytes) else read_file(name)
    if not _is_container(data):
        yield _Input(name, data)
        return
    fat = scan.open(item)
    if lost := next((one for one in fat.unopened if one.state is State.DAMAGED), None):
        raise FormatError(lost.unopened).at(lost.origin)
    images = select(fat.images, target=target)
    targets = sorted({image.target for image in images})
    if len(targets) != 1:
        found = f"IR for {' and '.join(targets)}; choose one with --target" if images else "no IR"
        raise UsageError(
            f"{name}: holds {found}" + (f" for {target}" if target and not images else "")
        )
    for image in images:
        if image.payload.head(len(bitcode.MAGIC)) not in bitcode.MAGICS:
            raise UsageError(f"is {image.code}, not LLVM IR").at(image.origin)
        yield from _modules(image, target)


def _gpu_of(image: Image) -> str | None:
    """Return the Intel GPU that an image of IR was compiled for, or None.

    The IR does not name it: the old driver adds it to the triple, and the new one has a key.
    """
    if not image.target.startswith(_INTEL_GPU_TRIPLE):
        return None
    strings = OffloadEntry.of(image).strings or {}
    name = image.target.removeprefix(_INTEL_GPU_TRIPLE).lstrip("-") or strings.get("arch", "")
    return architectures.canonical(name)


def _is_container(data: bytes) -> bool:
    if data.startswith(bitcode.MAGICS):
        # Damage is left for LLVM to describe.
        with suppress(FormatError):
            return bool(bitcode.variables_in(Region(data), (offload_binary.SECTION,)))
    return data.startswith((elf.MAGIC, archive.MAGIC, archive.THIN_MAGIC, offload_binary.MAGIC))


def _library_files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    names = (os.path.join(path, f"libsycl-{name}.bc") for name in _DEVICE_LIBRARIES.split())
    return list(filter(os.path.exists, names))


def recorded_abi(module: Module) -> int | None:
    """Return the SYCL ABI of the Intel compiler that made the module, or None for any other."""
    producers = (text for node in module.lists.get("llvm.ident", ()) for text in module.value(node))
    years = {
        str(p).removeprefix(_INTEL_COMPILER)[:4]
        for p in producers
        if str(p).startswith(_INTEL_COMPILER)
    }
    abis = {9 if year >= _FIRST_YEAR_OF_ABI_9 else 8 for year in years}
    if len(abis) > 1:
        raise UsageError(
            f"comes from DPC++ {' and '.join(sorted(years))}, whose aspect numbers differ"
        )
    return abis.pop() if abis else None
