"""What a run-time compilation is asked to do, and how it fails."""

from typing import NamedTuple

from ...formats.base.errors import OffbinError


class CompileError(OffbinError):
    """The source given to `compile()` did not build. The message is the first error.

    Attributes:
        log: everything that the compiler printed.
    """

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class Job(NamedTuple):
    """The checked arguments of one call of `compile`."""

    source: bytes
    name: str
    includes: tuple[tuple[str, bytes], ...]
    options: tuple[str, ...]
    registered: tuple[str, ...]
    emit: str
    compiler: str
