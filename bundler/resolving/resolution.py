"""The answer to "what loads for this kernel on this device, and why does the rest not?"."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...formats.sycl.conditions import Condition
from ...formats.sycl.known import Requirements
from ..model import Image
from ..targets.device import Device
from .index import Program


class AddOn(NamedTuple):
    """One pair. `real` and `image` are None if the device's profile cannot decide the condition."""

    id: str
    condition: Condition
    real: bool | None
    image: Image | None
    caller: Image


class Import(NamedTuple):
    symbol: str
    image: Image | None  # None if nothing exports it
    importer: Image


class Rejection(NamedTuple):
    image: Image
    reason: str


class StockRuntime(NamedTuple):
    """What DPC++'s own runtime does, where it fails or chooses otherwise."""

    ok: bool
    image: Image | None  # the main image that it takes
    note: str


@dataclass(frozen=True)
class Resolution:
    kernel: str
    device: Device
    main: Image | None
    images: tuple[Image, ...] = ()  # all that must be linked, the main image first
    add_ons: tuple[AddOn, ...] = ()
    imports: tuple[Import, ...] = ()
    requirements: Requirements = Requirements()  # noqa: RUF009 - immutable; the union of `images`
    # The boolean specialization constants that stand for the device, by image and SpecId.
    constants: Mapping[Image, Mapping[int, bool | None]] = field(default_factory=dict)
    rejected: tuple[Rejection, ...] = ()
    problems: tuple[str, ...] = ()  # why it does not run
    unknowns: tuple[str, ...] = ()  # what could not be checked
    warnings: tuple[str, ...] = ()
    stock_runtime: StockRuntime | None = None
    remedies: tuple[str, ...] = ()
    # All the files that were searched, for a later look-up of exported functions.
    program: Program | None = field(default=None, repr=False, compare=False)

    @property
    def ok(self) -> bool | None:
        """Whether the kernel runs; None if that hangs on something in `unknowns`."""
        return False if self.problems else None if self.unknowns else True
