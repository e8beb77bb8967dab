"""`offbin-bundler`: the command line of clang-offload-bundler, upstream's and Intel's."""

import os
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from ...bundler.native_tools import bundling
from ...bundler.native_tools import bundling_targets as targets
from ...formats.base.errors import UsageError, within
from ...formats.base.pieces import Piece
from ...formats.base.region import Region, encode_name
from ...formats.offload import compressed
from ...formats.offload.bundle_id import EntryId
from .. import process
from ..render.terminal import safe
from . import options
from .options import Arguments, say, warn

USAGE = """
Bundle the files that one source gave for several targets, or unbundle them.

usage: offbin-bundler -type=T -targets=ID,... -input=FILE... -output=FILE
       offbin-bundler -type=T -targets=ID,... -input=FILE -output=FILE... -unbundle
       offbin-bundler -type=T -input=FILE -list
       offbin-bundler -type=T -targets=ID -input=FILE -check-section

  -type=T                  i, ii, cui, hipi, d, s, ll: text; bc, gch, ast: binary; o: object;
                           an archive into an archive (a), its one object (ao), a list (aoo)
  -targets=ID,...          <kind>-<triple>[-<processor>[:<feature>+|-]...]
  -input=F, -output=F      once for each file; - is stdin or stdout
  -allow-missing-bundles   write an empty file for a target that is not there
  -bundle-align=N          start each entry of a binary bundle at a multiple of N
  -compress                compress the bundle, unless it is an object
  -compression-level=N     zstd's level; 3 by default
  -check-input-archive     refuse a member whose targets conflict
  -hip-openmp-compatible   let hip and openmp entries serve each other
  -excluded-targets=ID,... pass over the archive members that have these
  -base-temp-dir=DIR       where -type=aoo puts its files
  -add-target-symbols-to-bundled-object[=false]   list the device symbols in .tgtsym
  -verbose                 describe a compressed bundle on stderr
  -###                     accepted; no other program is run

It writes what LLVM 22 writes. Given a target or a flag that only Intel's tool takes, it writes
what that one does: IDs as given, .tgtsym, and version 2 of the compressed bundle.
"""
_INTEL_VALUES = ("excluded-targets", "base-temp-dir")
_ADD_SYMBOLS = "add-target-symbols-to-bundled-object"
_INTEL_FLAGS = ("check-section", _ADD_SYMBOLS)
WITH_VALUE = (
    *("type", "targets", "input", "inputs", "output", "outputs"),
    *("bundle-align", "compression-level", *_INTEL_VALUES),
)
FLAGS = (
    *("unbundle", "list", "allow-missing-bundles", "compress", "verbose", "###"),
    *("check-input-archive", "hip-openmp-compatible", *_INTEL_FLAGS),
)
_LEVELS = range(-(1 << 17), 23)


class _Compression(NamedTuple):
    """What the flags and the environment say about compression."""

    wanted: bool
    version: int
    level: int
    verbose: bool


def main() -> None:
    """Run `offbin-bundler` and exit."""
    process.finish(lambda: options.run(tool, USAGE, WITH_VALUE, FLAGS, sys.argv[1:]))


def tool(arguments: Arguments) -> int:
    """Do what the arguments ask, and return the exit status."""
    if complaint := _syntax_error(arguments):
        say(complaint)
        return 1
    kind, names = arguments.last("type") or "", arguments.listed("targets")
    upstream = targets.are_upstream(names) and kind not in ("ao", "aoo")
    upstream &= not any(map(arguments.all, (*_INTEL_VALUES, *_INTEL_FLAGS)))
    compression = _compression(arguments, upstream)
    inputs, outputs = _files(arguments, "input"), _files(arguments, "output")
    _check_usage(arguments, kind, len(inputs), len(outputs), len(names))
    ids = targets.parse(names, upstream)
    reading = any(map(arguments.flag, ("unbundle", "list", "check-section")))
    targets.check_hosts(ids, bundling=not reading and bool(ids))
    if kind not in bundling.TYPES:
        raise UsageError(f"'{kind}': invalid file type specified")
    if not reading:
        alignment = _number(arguments.last("bundle-align") or "1") or 1
        symbols = arguments.flag(_ADD_SYMBOLS, default=not upstream)
        pieces, is_object = bundling.bundled(
            kind, [*zip(ids, inputs, strict=True)], alignment, symbols
        )
        if compression.wanted and not is_object:
            pieces = _compressed(pieces, compression)
        _write([(outputs[0], pieces)])
        return 0
    data = bundling.read(inputs[0])
    if compression.verbose and data.head(len(compressed.MAGIC)) == compressed.MAGIC:
        from .bundler_verbose import describe_input

        with within(inputs[0]):
            print(describe_input(compressed.parse(data)), file=sys.stderr)
    if arguments.flag("unbundle"):
        contents = _unbundled(arguments, kind, data, inputs[0], ids)
        _write([(outputs[number], pieces) for number, pieces in contents])
        return 0
    parts = _parts(kind, data, inputs[0])
    if arguments.flag("list"):
        lines = dict.fromkeys(encode_name(safe(part.id.text)) + b"\n" for part in parts)
        sys.stdout.buffer.writelines(lines)
        return 0
    # A short triple, as in the sections of a linked image, does not answer for a full one.
    found = {part.id.triple for part in bundling.Wanted(ids).matching(parts, ids[0])}
    return 0 if found & {ids[0].triple, f"{ids[0].triple}-sycldevice"} else 1


def _write(outputs: Sequence[tuple[str, Sequence[Piece]]]) -> None:
    from ...bundler.system.output import write_outputs  # a listing starts sooner without it

    write_outputs(outputs)


def _parts(kind: str, data: Region, path: str) -> list[bundling.Part]:
    if kind not in ("ao", "aoo"):  # as natively, type `a` does not look into the members
        return bundling.parts_of(data, "o" if kind == "a" else kind, path)
    from ...bundler.native_tools import bundling_archives as archives

    return [part for member in archives.members(data, path) for part in member.parts]


def _unbundled(
    arguments: Arguments, kind: str, data: Region, path: str, ids: Sequence[EntryId]
) -> list[tuple[int, list[Piece]]]:
    flag = arguments.flag
    wanted = bundling.Wanted(ids, flag("allow-missing-bundles"), flag("hip-openmp-compatible"))
    if kind not in bundling.ARCHIVE_TYPES:
        return bundling.unbundled(data, kind, path, wanted, warn)
    from ...bundler.native_tools import bundling_archives as archives

    members = archives.members(data, path, arguments.listed("excluded-targets"))
    if flag("check-input-archive"):
        archives.check(members, path)
    if kind == "a":
        return list(enumerate(archives.as_archives(members, path, wanted)))
    if kind == "ao":
        return list(enumerate(archives.as_objects(members, wanted)))
    folder = arguments.last("base-temp-dir") or ""
    return list(enumerate(archives.as_lists(members, path, wanted, folder)))


def _compressed(pieces: list[Piece], compression: _Compression) -> list[Piece]:
    from ...bundler.model.compress import compress_bundle

    header, stream = compress_bundle(pieces, compression.version, compression.level)
    if compression.verbose and isinstance(header, bytes):
        from .bundler_verbose import describe_output

        print(describe_output(header, compression.version, compression.level), file=sys.stderr)
    return [header, stream]


def _number(text: str) -> int | None:
    """Return the number in a text, read as C and LLVM do; None if there is none."""
    if re.fullmatch(r"-?0[0-7]{1,20}", text):
        return int(text, 8)
    return int(text, 0) if re.fullmatch(r"(?ai)-?(0|[1-9]\d{0,20}|0x[\da-f]{1,20})", text) else None


def _syntax_error(arguments: Arguments) -> str | None:
    """Return what LLVM's option parser would report, which lacks the word `error`; or None."""
    for word in arguments.all(""):
        return f"Unknown command line argument '{word}'"
    for name, low, high, kind in (
        ("bundle-align", 0, 1 << 32, "uint"),
        ("compression-level", -1 << 31, 1 << 31, "integer"),
    ):
        for text in arguments.all(name):
            if (value := _number(text)) is None or not low <= value < high:
                return f"for the --{name} option: '{text}' value invalid for {kind} argument!"
    if not arguments.all("type"):
        return "for the --type option: must be specified at least once!"
    return None


def _files(arguments: Arguments, name: str) -> list[str]:
    if not arguments.all(f"{name}s"):
        return arguments.all(name)
    if arguments.all(name):
        raise UsageError(f"-{name}s and -{name} cannot be used together, use only -{name} instead")
    warn(f"-{name}s is deprecated, use -{name} instead")
    return arguments.listed(f"{name}s")


def _compression(arguments: Arguments, upstream: bool) -> _Compression:
    """Return the settings for compression. A flag overrides the environment."""
    settings = {} if os.environ.get("OFFLOAD_BUNDLER_IGNORE_ENV_VAR") == "1" else os.environ
    level, version = compressed.DEFAULT_LEVEL, 3 if upstream else 2
    if (text := settings.get(name := "OFFLOAD_BUNDLER_COMPRESSION_LEVEL")) is not None:
        if re.fullmatch(r"-?[0-9]{1,9}", text):
            level = int(text)
        else:
            print(f"Warning: Invalid value for {name}: {safe(text)}. Ignoring it.", file=sys.stderr)
    if (text := settings.get(name := "COMPRESSED_BUNDLE_FORMAT_VERSION")) in ("2", "3"):
        version = int(text)
    elif text is not None:
        advice = f"Valid values are 2 or 3. Using default version {version}."
        print(f"Warning: Invalid value for {name}: {safe(text)}. {advice}", file=sys.stderr)
    if (given := _number(arguments.last("compression-level") or "")) is not None:
        level = given
    return _Compression(
        arguments.flag("compress", settings.get("OFFLOAD_BUNDLER_COMPRESS") == "1"),
        version,
        min(max(level, _LEVELS[0]), _LEVELS[-1]),
        arguments.flag("verbose", settings.get("OFFLOAD_BUNDLER_VERBOSE") == "1"),
    )


def _check_usage(arguments: Arguments, kind: str, inputs: int, outputs: int, ids: int) -> None:
    """Raise the first fault among the options, in the native tool's order."""
    unbundle, check = arguments.flag("unbundle"), arguments.flag("check-section")
    faults: dict[str, object]
    if arguments.flag("list"):
        faults = {
            "-unbundle and -list cannot be used together": unbundle,
            "only one input file supported for -list": inputs != 1,
            "-outputs option is invalid for -list": outputs,
            "-targets option is invalid for -list": ids,
        }
    else:
        checks_archive = arguments.flag("check-input-archive")
        faults = {
            "-check-input-archive cannot be used while bundling": checks_archive and not unbundle,
            "-check-input-archive can only be used for unbundling archives (-type=a)": (
                checks_archive and kind != "a"
            ),
            "no output file specified!": not (outputs or check),
            "for the --targets option: must be specified at least once!": not ids,
            "-unbundle and -check-section are not compatible options": unbundle and check,
        }
        if check:
            faults |= {
                "only one input file supported in checking mode": inputs != 1,
                "only one target supported in checking mode": ids != 1,
                "no output file supported in checking mode": outputs,
            }
        elif unbundle:
            faults |= {
                "only one input file supported in unbundling mode": inputs != 1,
                "number of output files and targets should match in unbundling mode": outputs
                != ids,
            }
        else:
            faults |= {
                "Archive files are only supported for unbundling": kind == "a",
                "only one output file supported in bundling mode": outputs != 1,
                "number of input files and targets should match in bundling mode": inputs != ids,
                "bundling is not supported for archives": kind in bundling.ARCHIVE_TYPES,
            }
        faults["-excluded-targets option should be used only in conjunction with -unbundle"] = (
            arguments.all("excluded-targets") and not unbundle
        )
    for message, found in faults.items():
        if found:
            raise UsageError(message)
