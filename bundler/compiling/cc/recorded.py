"""The driver's command line, which `-g` and `-sox` have the compiler put into its output.

Ours has `-###` and a temporary path. With those in it, no two builds would give the same code.
"""

import re
from collections.abc import Sequence

_ASKING = " -###"
_LENGTH = re.compile(r"(?<=^ProducerFlags_)\d+")  # icpx states it before the command line


def as_given(words: Sequence[str], ours: Sequence[str]) -> tuple[str, ...]:
    """Return a command whose record lacks `-###`, and those of `ours` that follow it there."""
    return tuple(_without(word, ours) if _ASKING in word else word for word in words)


def _without(record: str, ours: Sequence[str]) -> str:
    start, _, rest = record.partition(_ASKING)
    for word in ours:
        rest = rest.removeprefix(" " + re.sub(r"[ \\]", r"\\\g<0>", word))
    if start + _ASKING + rest == record:  # some text of the user's
        return record
    removed = len(record.encode(errors="replace")) - len((start + rest).encode(errors="replace"))
    return _LENGTH.sub(lambda length: str(int(length[0]) - removed), start + rest)
