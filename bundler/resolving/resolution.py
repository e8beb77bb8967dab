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
    """The choice that `resolve()` made between the two images of an add-on pair.

    The real image holds the code of a conditional call. The stub defines the same functions as
    empty.

    Attributes:
        id: the id by which other images refer to the pair.
        condition: what the device must satisfy to get the real image.
        real: True if the real image is chosen, False if the stub is, and None if it is not known
            whether the condition holds.
        image: the image that is chosen; None if that is not known.
        caller: the image that calls into the pair.
    """

    id: str
    condition: Condition
    real: bool | None
    image: Image | None
    caller: Image


class Import(NamedTuple):
    """A symbol that one image needs from another, and the image that supplies it.

    Attributes:
        symbol: the symbol's mangled name.
        image: the image that exports it; None if none does.
        importer: the image that needs it.
    """

    symbol: str
    image: Image | None
    importer: Image


class Rejection(NamedTuple):
    """An image that `resolve()` considered and did not choose.

    Attributes:
        image: the image.
        reason: why it was not chosen. The text continues a sentence that starts with the image, as
            in "is for spir64; the device loads nvptx64".
    """

    image: Image
    reason: str


class StockRuntime(NamedTuple):
    """What the unmodified DPC++ runtime would do with a kernel, if it fails or chooses otherwise.

    Attributes:
        ok: whether that runtime runs the kernel.
        image: the main image that it chooses, if any.
        note: what it does. The text continues a sentence that starts with "the stock runtime".
    """

    ok: bool
    image: Image | None
    note: str


@dataclass(frozen=True)
class Resolution:
    """The result of `resolve()`: whether a kernel runs on a device, and with which images.

    Test `ok` first. If it is true, `load()` and `link()` take this object. If it is false,
    `problems` and `remedies` say why and what to do.

    Attributes:
        kernel: the kernel's mangled name.
        device: the device that was asked about.
        main: the chosen image that holds the kernel; None if none fits the device.
        images: all the images that must be linked together, with `main` first.
        add_ons: the choice between real image and stub, for each add-on pair.
        imports: the image that supplies each imported symbol.
        requirements: what `images` together require of the device.
        constants: the values of the boolean specialization constants by which the code tests the
            device, by image and then by SpecId. A value is None if it is not known.
        rejected: the images that were considered and not chosen, with the reasons.
        causes: the reasons why the kernel does not run, for code to test.
        unknowns: sentences that say what could not be checked.
        warnings: sentences about what may surprise you, even if the kernel runs.
        stock_runtime: what the unmodified DPC++ runtime would do, if it fails or chooses otherwise;
            else None.
        remedies: sentences that say what would make the kernel run.
        is_rebuilt: whether the driver must compile the IR inside a native image, because none of
            that image's machine code fits the device.
        search_path: for offbin's own use: the files that were searched.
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
        """The `causes` as sentences."""
        return tuple(map(str, self.causes))

    @property
    def ok(self) -> bool | None:
        """True if the kernel runs, False if not, and None if that depends on the `unknowns`."""
        if self.causes:
            return False
        return None if self.unknowns else True
