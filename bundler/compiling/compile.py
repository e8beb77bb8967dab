"""SYCL source text into images, cached by content.

A cache hit must cost little more than Python's start, so a build imports its modules late.
"""

import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from ...formats.base.errors import UsageError
from ...formats.sycl import properties
from ...formats.sycl.sets import PropertySets
from ..model.file import FatBinary
from ..model.image import Image, Origin
from ..model.payload import Payload
from ..system import cache, toolchain
from ..system.files import StrPath
from . import compile_inputs
from .compile_job import Job

Includes = Mapping[str, str | bytes] | Iterable[tuple[str, str | bytes]]

FORMS = ("bitcode", "spirv")
# The environment variables that steer the compiler's driver or its preprocessor.
_ENVIRONMENT = (
    *("CPATH", "CPLUS_INCLUDE_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "ICPXCFG", "ICXCFG"),
    *("CCC_OVERRIDE_OPTIONS", "CLANG_NO_DEFAULT_CONFIG", "SOURCE_DATE_EPOCH"),
)
_HOW_TO_GET_ONE = (
    "install Intel's DPC++ (`conda install -c conda-forge dpcpp_linux-64`, or the oneAPI "
    "toolkit) and put icpx on PATH, or give the compiler's path"
)


class Compiled(FatBinary):
    """The result of `compile()`: a `FatBinary` of the new images, with the compiler's log.

    Attributes:
        log: the warnings of the compiler and of offbin. A result from the cache has them too.
        cached: whether the images came from the cache, so that no compiler ran.
    """

    def __init__(self, images: Sequence[Image], name: str, log: str, cached: bool) -> None:
        super().__init__(FatBinary.of(images, name).root)
        self.log = log
        self.cached = cached


def compile(
    source: str,
    *,
    includes: Includes = (),
    options: Iterable[str] = (),
    registered: Iterable[str] = (),
    emit: str = "bitcode",
    compiler: StrPath | None = None,
    name: str = "<source>",
) -> Compiled:
    """Compile SYCL source text into device images, using an installed DPC++ compiler.

    The result is cached, so the same call again runs no compiler.

    Args:
        source: the text of one translation unit.
        includes: headers that the source may include, as a mapping or pairs of name and content.
            They are found before the headers on disk.
        options: further arguments for the compiler, such as `["-DN=4"]`.
        registered: C++ expressions that name kernels, such as `["scale<float, 3>"]`. Each
            instantiates its template, and `resolve()` then finds the kernel by the same string.
        emit: the form of the images: "bitcode" or "spirv".
        compiler: the compiler's name or path. The default is the `icpx` on PATH.
        name: what the log and error messages call the source.

    Returns:
        The images and the compiler's log. `resolve()` and `wrap()` take this result.

    Raises:
        CompileError: the source does not compile, or its code cannot be made into images.
        UsageError: no compiler was found, or an option, a header's name or `emit` is not allowed.
        TypeError: `source` is not a string, or `options` or `registered` is a single string instead
            of a list.
    """
    if not isinstance(source, str):
        raise TypeError(f"source is the text itself, not a {type(source).__name__}")
    if emit not in FORMS:
        raise UsageError(f"cannot emit {emit!r}; choose {' or '.join(FORMS)}")
    job = Job(
        _encoded(source.removeprefix("\ufeff")),
        name,
        _checked_includes(includes),
        _words(options, "options"),
        tuple(dict.fromkeys(_words(registered, "registered"))),
        emit,
        _find_compiler(compiler),
    )
    key = _key(job)
    if stored := cache.get(key):
        inputs, _, result = stored.partition(b"\n")
        if compile_inputs.unchanged(inputs):
            return _restore(result, name, cached=True)
    from .compile_command import build

    images, log, record = build(job)
    result = _dump(images, log)
    if record:
        cache.put(key, record + b"\n" + result)
    return _restore(result, name, cached=False)


def _encoded(content: str | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.encode(errors="surrogateescape")


def _words(words: Iterable[str], what: str) -> tuple[str, ...]:
    if isinstance(words, str):
        raise TypeError(f"{what} is a list of strings, not one string")
    return tuple(map(os.fspath, words))


def _checked_includes(includes: Includes) -> tuple[tuple[str, bytes], ...]:
    files: dict[str, bytes] = {}
    for given, content in includes.items() if isinstance(includes, Mapping) else includes:
        name = os.path.normpath(given)
        if os.path.isabs(name) or name.split(os.sep)[0] == os.pardir:
            raise UsageError(f"include name {given!r} leads out of the include folder")
        if name == os.curdir or not name.isprintable() or "\\" in name:
            raise UsageError(f"include name {given!r} is no file name")
        if name in files:
            raise UsageError(f"include name {given!r} is given twice")
        files[name] = _encoded(content)
    for name in files:
        folder = name
        while folder := os.path.dirname(folder):
            if folder in files:
                raise UsageError(f"include name {folder!r} is both a file and the folder of {name}")
    return tuple(sorted(files.items()))


def _find_compiler(compiler: StrPath | None) -> str:
    wanted = os.fspath(compiler or "icpx")
    path = shutil.which(wanted)
    if path is None:
        raise UsageError(
            f"compiling needs a SYCL compiler, and found no {wanted}; {_HOW_TO_GET_ONE}"
        )
    return os.path.abspath(path)


def _key(job: Job) -> str:
    """Return the cache key, from what is known before the build.

    The files that the build reads are recorded in the entry instead.
    """
    translator = toolchain.find("llvm-spirv") if job.emit == "spirv" else None
    # icpx only starts the real compiler.
    clang = os.path.join(os.path.dirname(os.path.realpath(job.compiler)), "compiler", "clang")
    programs = filter(os.path.exists, [job.compiler, clang, translator or ""])
    tools = list(map(toolchain.identity, programs))
    environment = [os.getenv(name) for name in _ENVIRONMENT]
    return cache.key_of(cache.own_version(), job, tools, environment)


def _dump(images: Sequence[Image], log: str) -> bytes:
    facts, blobs = [], []
    for image in images:
        code, sets = image.payload.read(), properties.build(image.properties)
        described = [image.target, list(image.entries), image.sycl_abi, image.compile_options]
        facts.append([*described, len(code), len(sets)])
        blobs += [code, sets]
    return b"".join([json.dumps([log, facts]).encode(), b"\n", *blobs])


def _restore(result: bytes, name: str, cached: bool) -> Compiled:
    at = result.index(b"\n") + 1
    log, facts = json.loads(result[:at])
    images, group = [], object()
    for index, (target, symbols, abi, options, code_size, sets_size) in enumerate(facts):
        origin, middle = Origin(name, (f"part {index}",)), at + code_size
        payload = Payload(result[at:middle], None, origin)
        at = middle + sets_size
        sets = PropertySets(partial(properties.parse, result[middle:at]), abi, origin)
        images.append(
            Image(payload, target, symbols, sets, options, origin=origin, index=index, group=group)
        )
    return Compiled(images, name, log, cached)
