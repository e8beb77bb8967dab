"""Text files as people save them."""

from typing import Any

from .errors import FormatError


def lines(data: bytes) -> list[str]:
    """Return the lines, without a byte-order mark or line ends.

    Blank lines stay, so that line numbers are right.
    """
    if b"\0" in data:
        raise FormatError("holds NUL bytes, so it is no UTF-8 text; save it as UTF-8")
    text = data.decode("utf-8", "surrogateescape").removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.split("\n")


def toml(data: bytes) -> dict[str, Any]:
    """Return the tables of a TOML file, or raise a `FormatError`."""
    import tomllib

    try:
        return tomllib.loads("\n".join(lines(data)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FormatError(str(error)) from None
