"""`offbin-packager`: llvm-offload-binary, which older releases call clang-offload-packager."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from ...bundler.native_tools import packager
from ...bundler.system.files import STANDARD_STREAM
from ...bundler.system.output import write_output, write_outputs
from ...formats.base.errors import UsageError
from ...formats.base.pieces import Piece
from .. import process
from . import options

USAGE = """
Pack device images into offload binaries, or extract them.

  offbin-packager -o OUT --image=file=F,triple=T[,arch=A,kind=K,KEY=VALUE]...
  offbin-packager IN [--archive] --image=[file=F,]KEY=VALUE...

  -o FILE     pack the images into FILE
  --image=    one image to pack, or the keys of those to extract; repeated keys are joined by commas
  --archive   write the extracted images to a static archive

IN is an offload binary, an object, a linked file, bitcode or an archive. With no file=, an image
is extracted to STEM-TRIPLE-ARCH.N.EXT. The key member=NAME takes only an archive's member of
that name. A file named - is standard input or output.
"""
WITH_VALUE = ("o", "image")
FLAGS = ("archive",)


def main() -> None:
    """Run `offbin-packager` and exit."""
    process.finish(lambda: options.run(tool, USAGE, WITH_VALUE, FLAGS, sys.argv[1:]))


def tool(arguments: options.Arguments) -> int:
    """Pack or extract as the arguments ask, and return the exit status."""
    inputs, output = arguments.all(""), arguments.last("o")
    images = list(map(_keys, arguments.all("image")))
    if len(inputs) > 1:
        raise UsageError("Too many positional arguments specified!")
    if inputs and output:
        raise UsageError(
            "Packaging to an output file and extracting from an input file are mutually exclusive."
        )
    if output:
        if not all("file" in keys for keys in images):
            raise UsageError("'file' is a required image arguments")
        if not images:
            options.warn(f"no --image is given, so {output} is empty")
        if arguments.flag("archive"):
            options.warn("--archive has no effect when packing")
        write_output(output, [piece for keys in images for piece in packager.pack(keys)])
    elif inputs:
        files = list(_extracted(inputs[0], images, arguments.flag("archive")))
        for name, times in Counter(name for name, _ in files).items():
            if times > 1 and name != STANDARD_STREAM:
                options.warn(f"{name} is written {times} times, and keeps only the last image")
        write_outputs(files)
    else:
        if images:
            options.warn("--image has no effect without -o or an input file")
        print(USAGE.strip())
    return 0


def _keys(image: str) -> packager.Keys:
    keys: dict[str, str] = {}
    for item in image.split(","):
        key, equals, value = item.partition("=")
        if not equals:
            options.warn(f"--image={image}: '{item}' has no value; for a list, repeat the key")
        keys[key] = f"{keys[key]},{value}" if key in keys else value
    if keys.get("kind", "none") not in packager.KINDS:
        options.warn(f"kind={keys['kind']} is taken as none; choose {', '.join(packager.KINDS)}")
    return keys


def _extracted(
    path: str, images: Sequence[packager.Keys], archive: bool
) -> Iterator[tuple[str, list[Piece]]]:
    everything = packager.find(path)
    if not images:
        options.warn("no --image is given, so nothing is extracted")
    for keys in images:
        found = [one for one in everything if packager.matches(one, keys)]
        if not found:
            _report_no_match(path, keys, bool(everything))
            continue
        if archive:
            if "file" not in keys:
                raise UsageError("Image must have a 'file' argument.")
            yield keys["file"], packager.as_archive(found)
        elif "file" in keys:
            if len(found) > 1:
                options.warn(f"Multiple inputs match to a single file, '{keys['file']}'")
            yield keys["file"], [found[-1].entry.image]
        else:
            for number, (_, entry) in enumerate(found):
                yield packager.default_name(path, entry, number), [entry.image]


def _report_no_match(path: str, keys: packager.Keys, has_images: bool) -> None:
    """Warn that nothing matches, since builds count on the native tools' success here.

    With `member`, which is our own key, it is an error.
    """
    wanted = ",".join(f"{key}={value}" for key, value in keys.items() if key != "file")
    cause = f"no image matches {wanted}" if has_images else "holds no offload binary"
    if "member" in keys:
        raise UsageError(f"{path}: {cause}")
    options.warn(f"{path}: {cause}, so {keys.get('file', 'a file')} is not written")
