"""Symbol lists, the .sym files of sycl-post-link (llvm/tools/sycl-post-link in intel/llvm)."""

from collections.abc import Sequence

from ..base import text
from ..base.errors import UnsupportedError
from ..base.region import encode_name


def parse(data: bytes) -> list[str]:
    """Return the names in a symbol list, which has one on each line."""
    return list(filter(None, map(str.strip, text.lines(data))))


def build(names: Sequence[str]) -> bytes:
    """Return a symbol list, or raise `UnsupportedError` if a name would not read back."""
    data = encode_name("\n".join([*names, ""]))
    if parse(data) != list(names):
        raise UnsupportedError(
            "a .sym file cannot hold a name that is empty, breaks the line or has outer spaces"
        )
    return data
