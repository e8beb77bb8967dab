"""The name of a family of kernels, in a table."""

_WIDTH = 80


def clipped(text: str) -> str:
    """Return the name of a family, without the start of its scope if it is long."""
    return text if len(text) <= _WIDTH else f"...{text[3 - _WIDTH :]}"
