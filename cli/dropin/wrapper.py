"""`offbin-wrapper`, in place of Intel's clang-offload-wrapper."""

import re
import sys
from collections.abc import Collection, Iterator
from itertools import groupby, takewhile

from ...bundler.containers.sycl.compression import COMPRESS_FROM, DEFAULT_LEVEL
from ...bundler.native_tools import wrap_ir
from ...bundler.packaging.wrap import MAX_LEVEL, machine_of
from ...bundler.system.output import write_output
from ...formats.base.errors import UnsupportedError, UsageError
from .. import process
from ..render.terminal import safe
from . import options

USAGE = """
usage: offbin-wrapper [OPTION...] -kind=KIND IMAGE [MANIFEST] ... -o OUTPUT

Writes a module of LLVM IR that holds the images and registers them. `clang -c` compiles it.

For the files that follow, until given again:
  -kind=KIND              sycl, openmp, hip or host
  -target=TARGET          such as spir64
  -format=FORMAT          none, native, spirv or llvmbc
  -compile-opts=TEXT      options for the runtime's compiler
  -link-opts=TEXT         and for its linker
  -entries=FILE           the kernels' names, one a line
  -properties=FILE        the property sets

For the whole module:
  -batch                  each file is a table of Code, Symbols, Properties and Manifest
  -host=TRIPLE            x86-64 or AArch64 ELF; by default, this machine
  -offload-compress       compress the SYCL images of format none with zstd
  -offload-compression-level=N      by default 10
  -offload-compression-threshold=N  the least size to compress; by default 512
  -emit-reg-funcs=0       leave out the registration
  -desc-name=NAME         export the descriptor as .KIND_offloading.NAME
  -sycl-abi=8|9           by default, that of the DPC++ that runs this, else of the one on PATH
  -v                      name each image on standard error
  -o OUTPUT               the file to write, or - for standard output
"""
_PER_IMAGE = {name: name for name in ("kind", "target", "format", "entries", "properties")}
_PER_IMAGE |= {"compile-opts": "compile_options", "link-opts": "link_options"}
_CHOICES: dict[str, Collection[str]] = {
    "kind": ("unknown", "host", "openmp", "hip", "sycl"),
    "format": wrap_ir.FORMATS,
}
_LEVEL, _THRESHOLD = "offload-compression-level", "offload-compression-threshold"
WITH_VALUE = (*_PER_IMAGE, _LEVEL, _THRESHOLD, "o", "host", "desc-name", "sycl-abi")
WITH_VALUE += ("sym-prop-bc-files",)
FLAGS = ("batch", "offload-compress", "emit-reg-funcs", "v", "add-omp-offload-notes")


def tool(arguments: options.Arguments) -> int:
    """Write the wrapper module, and return the exit status."""
    output = arguments.output()
    if not arguments.all(""):
        raise UsageError("Not enough positional command line arguments specified!")
    if arguments.last("sym-prop-bc-files"):
        raise UnsupportedError("-sym-prop-bc-files needs Intel's own clang-offload-wrapper")
    host = arguments.last("host")
    machine = machine_of(host)
    compression = wrap_ir.Compression(
        min(_number(arguments, _LEVEL, DEFAULT_LEVEL), MAX_LEVEL),
        _number(arguments, _THRESHOLD, COMPRESS_FROM),
    )
    settings = wrap_ir.Options(
        host or machine.triple,
        _number(arguments, "sycl-abi", 0) if arguments.all("sycl-abi") else None,
        compression if arguments.flag("offload-compress") else None,
        arguments.flag("emit-reg-funcs", True),
        arguments.last("desc-name"),
    )
    inputs = list(_inputs(arguments))
    for remark in _without_effect(arguments):
        options.warn(remark)
    for one in inputs if arguments.flag("v") else ():
        print(safe(f"adding image: {one.kind} {one.target} {one.code}"), file=sys.stderr)
    paths = [path for i in inputs for path in (i.code, i.entries, i.properties, i.manifest)]
    pieces = wrap_ir.module(inputs, settings)
    write_output(output, pieces, [*arguments.all(""), *paths])
    return 0


def _without_effect(arguments: options.Arguments) -> Iterator[str]:
    """Yield a sentence for each option that is accepted, as by the native tool, but unused."""
    names = [name for name, _ in arguments.items]
    for name in takewhile(bool, reversed(names)):
        if name in _PER_IMAGE:
            yield f"-{name} has no effect, as no file follows it"
    for name in (_LEVEL, _THRESHOLD):
        if name in names and not arguments.flag("offload-compress"):
            yield f"-{name} has no effect without -offload-compress"
    if arguments.flag("add-omp-offload-notes"):
        yield "-add-omp-offload-notes has no effect: offbin adds no notes to OpenMP images"


def _inputs(arguments: options.Arguments) -> Iterator[wrap_ir.Input]:
    """Yield the images. Two files with no option between them are an image and its manifest."""
    state, batch = wrap_ir.Input(), arguments.flag("batch")
    items = [item for item in arguments.items if item[0] in ("", *_PER_IMAGE)]
    for name, run in groupby(items, lambda item: item[0]):
        values = [value for _, value in run]
        if name:
            for value in values:
                if value not in _CHOICES.get(name, values):
                    raise UsageError(
                        f"for the --{name} option: Cannot find option named '{value}'!"
                    )
            state = state._replace(**{_PER_IMAGE[name]: values[-1]})  # type: ignore[arg-type]
            continue
        if state.kind == "unknown":
            raise UsageError(f"offload model not set: give -kind before {values[0]}")
        if len(values) > 2:
            raise UsageError(
                f"too many inputs for a single binary image: {', '.join(values)}; "
                "only a manifest may follow it"
            )
        if batch and len(values) > 1:
            options.warn(
                f"{values[1]} is taken for the manifest of {values[0]}, not for a table; "
                "give -target before each table"
            )
        one = state._replace(code=values[0], manifest="".join(values[1:]))
        yield from wrap_ir.from_table(one) if batch else [one]


def _number(arguments: options.Arguments, name: str, default: int) -> int:
    value = arguments.last(name)
    if value is not None and not re.fullmatch(r"-?[0-9]{1,9}", value):
        raise UsageError(f"for the --{name} option: '{value}' value invalid for integer argument!")
    return default if value is None else int(value)


def main() -> None:
    """Run `offbin-wrapper` and exit."""
    process.finish(lambda: options.run(tool, USAGE, WITH_VALUE, FLAGS, sys.argv[1:]))
