"""`offbin-packager`: llvm-offload-binary, which older releases call clang-offload-packager."""

import sys
from collections.abc import Iterator, Sequence

from ...bundler import packager
from ...bundler.bundling.jobs import write, write_each
from ...formats.errors import UsageError
from ...formats.pieces import Piece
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
is extracted to STEM-TRIPLE-ARCH.N.EXT. A file named - is standard input or output.
"""
WITH_VALUE = ("o", "image")
FLAGS = ("archive",)


def main() -> None:
    process.finish(lambda: options.run(tool, USAGE, WITH_VALUE, FLAGS, sys.argv[1:]))


def tool(arguments: options.Arguments) -> int:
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
        write(output, [piece for keys in images for piece in packager.pack(keys)])
    elif inputs:
        write_each(list(_extracted(inputs[0], images, arguments.flag("archive"))))
    else:
        print(USAGE.strip())
    return 0


def _keys(image: str) -> packager.Keys:
    keys: dict[str, str] = {}
    for item in image.split(","):
        key, _, value = item.partition("=")
        keys[key] = f"{keys[key]},{value}" if key in keys else value
    return keys


def _extracted(
    path: str, images: Sequence[packager.Keys], archive: bool
) -> Iterator[tuple[str, list[Piece]]]:
    everything = packager.find(path)
    for keys in images:
        found = [one for one in everything if packager.matches(one.entry, keys)]
        if not found:
            continue
        if archive:
            if "file" not in keys:
                raise UsageError("Image must have a 'file' argument.")
            yield keys["file"], packager.as_archive(found)
        elif "file" in keys:
            if len(found) > 1:
                options.say(f"warning: Multiple inputs match to a single file, '{keys['file']}'")
            yield keys["file"], [found[-1].entry.image]
        else:
            for number, (_, entry) in enumerate(found):
                yield packager.default_name(path, entry, number), [entry.image]
