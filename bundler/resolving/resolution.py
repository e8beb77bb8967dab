"""The answer to "what loads for this kernel on this device, and why does the rest not?"."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...formats.sycl.conditions import Condition
from ...formats.sycl.known import Requirements
from ..model.image import Image
from ..targets.device import Device
from .index import SearchPath
from .problem import Problem


class AddOn(NamedTuple):
    """The choice between the two images of one add-on pair.

    Attributes:
        id: the pair's id.
        condition: what the device must satisfy for the real image.
        real: whether the real image is taken, and not the stub; None if that is not known.
        image: the half that is taken; None if that is not known.
        caller: the image that names the pair.
    """

    id: str
    condition: Condition
    real: bool | None
    image: Image | None
    caller: Image


class Import(NamedTuple):
    """A symbol that one image takes from another.

    Attributes:
        symbol: the mangled name.
        image: the image that exports it; None if none does.
        importer: the image that needs it.
    """

    symbol: str
    image: Image | None
    importer: Image


class Rejection(NamedTuple):
    """An image that is not taken.

    Attributes:
        image: the image.
        reason: why not, as the end of a sentence that starts with the image.
    """

    image: Image
    reason: str


class StockRuntime(NamedTuple):
    """What DPC++'s own runtime does, where it fails or chooses otherwise.

    Attributes:
        ok: whether it runs the kernel.
        image: the main image that it takes, if any.
        note: what it does, as the end of a sentence that starts with the runtime.
    """

    ok: bool
    image: Image | None
    note: str


@dataclass(frozen=True)
class Resolution:
    """What loads for one kernel on one device.

    Attributes:
        kernel: the mangled name.
        device: the device.
        main: the image that holds the kernel; None if none fits.
        images: all that must be linked, the main image first.
        add_ons: the choice for each add-on pair.
        imports: where each imported symbol comes from.
        requirements: the union of those of `images`.
        constants: the boolean constants that stand for the device, by image and SpecId.
        rejected: the images that were considered and not taken.
        causes: why it does not run; `problems` has the same as sentences.
        unknowns: what could not be checked.
        warnings: what may surprise, though it runs.
        stock_runtime: what DPC++'s own runtime does, if that differs.
        remedies: what would make it run.
        is_rebuilt: whether the driver compiles the IR inside a native image, as none of it fits.
        search_path: the files that were searched, for a later look-up of exported functions.
    """

    kernel: str
    device: Device
    main: Image | None
    images: tuple[Image, ...] = ()
    add_ons: tuple[AddOn, ...] = ()
    imports: tuple[Import, ...] = ()
    requirements: Requirements = Requirements()  # noqa: RUF009 - immutable
    constants: Mapping[Image, Mapping[int, bool | None]] = field(default_factory=dict)
    rejected: tuple[Rejection, ...] = ()
    causes: tuple[Problem, ...] = ()
    unknowns: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    stock_runtime: StockRuntime | None = None
    remedies: tuple[str, ...] = ()
    is_rebuilt: bool = False
    search_path: SearchPath | None = field(default=None, repr=False, compare=False)

    @property
    def problems(self) -> tuple[str, ...]:
        """Why it does not run, as sentences."""
        return tuple(map(str, self.causes))

    @property
    def ok(self) -> bool | None:
        """Whether the kernel runs; None if that hangs on something in `unknowns`."""
        if self.causes:
            return False
        return None if self.unknowns else True
