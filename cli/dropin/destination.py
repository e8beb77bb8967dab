"""The -o of LLVM's tools, where `-` is standard output."""

import sys
from collections.abc import Iterable, Sequence

from ...bundler.output import write_file
from ...formats.pieces import Piece, chunks_of


def write_output(path: str, pieces: Sequence[Piece], inputs: Iterable[str] = ()) -> None:
    if path != "-":
        write_file(path, pieces, inputs)
        return
    for piece in pieces:
        sys.stdout.buffer.writelines(chunks_of(piece))
