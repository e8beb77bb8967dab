"""What can be said of the images that a file's own code loads.

The host chooses among them by rules that no file records: it may have one kernel for each
processor, each under another name. So a kernel without an image that fits shows no failure, unless
nothing at all in its library fits.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...formats.code import kinds
from ..model.file import FatBinary, File
from ..model.image import Image
from ..targets.device import Device
from ..targets.target import SPIRV, Fit, Kind, Misfit
from . import native, needs
from .index import Library, SearchPath
from .problem import Problem
from .resolution import Rejection, Resolution

_CHOICE = "the host's own code chooses the image, by rules that no file records"


class Coverage(NamedTuple):
    """How far the host-loaded code of one library serves one device.

    Attributes:
        served: the kernels that have an image which fits.
        unserved: the other kernels that have code for this kind of device.
        problem: why it fails, if nothing at all in the library fits; else None.
        needs_jit: whether all that fits in the library is compiled at run time.
        remedy: what would mend either.
    """

    served: tuple[str, ...]
    unserved: tuple[str, ...]
    problem: Problem | None
    needs_jit: bool
    remedy: str


def _judge(image: Image, device: Device) -> Fit | Misfit:
    if image.parsed_target.family == SPIRV and SPIRV in device.targets:
        return Fit((1,))
    return native.best_case(image, device)


def fits(image: Image, device: Device) -> bool:
    """Return whether the device can take an image that some host code hands to the driver."""
    return isinstance(_judge(image, device), Fit)


def _usable(library: Library, device: Device) -> dict[Image, Fit | Misfit]:
    """Return the images that fit or may fit, be they registered or not."""
    usable: dict[Image, Fit | Misfit] = {}
    verdicts: dict[Hashable, Fit | Misfit] = {}
    for image in library.images:
        # cuFFT has 24,000 of these. CUDA's verdict rests on the target and the kind of code alone.
        code = image.payload.stated_code
        key = (image.target, code) if image.kind == Kind.CUDA and code else image
        verdict = verdicts[key] = verdicts[key] if key in verdicts else _judge(image, device)
        if isinstance(verdict, Fit) or not verdict.is_certain:
            usable[image] = verdict
    return usable


def _shortfall(library: Library, device: Device) -> Problem:
    return native.shortfall(library.images, device).at("the file")


def _remedy(image: Image, device: Device) -> str:
    if image.kind not in set(Kind) and device.is_served_by(image.parsed_target):
        return f"compile its source ahead of time for {device.name}"
    return native.remedy(image, device)


def coverage(file: File, device: Device) -> Coverage | None:
    """Judge all of a library's host-loaded code; None if none is for this kind of device."""
    library = Library(file)
    own = [i for i in library.images if i.loaded_by_host and device.is_served_by(i.parsed_target)]
    if not own:
        return None
    usable = _usable(library, device)
    problem, remedy = None if usable else _shortfall(library, device), _remedy(own[0], device)
    if usable and device.releases:
        files = SearchPath(FatBinary(file), ())
        late = {image: needs.too_new(files, image, device) for image in usable}
        usable = {image: one for image, one in usable.items() if not late[image]}
        if not usable and (first := next(iter(late.values()))):
            problem, remedy = first.at("the file"), needs.remedy(first)
    sure = (i for i in own if isinstance(one := usable.get(i), Fit) and not one.doubt)
    served = {name for image in sure for name in image.kernels}
    unserved = {name for image in own for name in image.kernels} - served
    return Coverage(
        tuple(sorted(served)),
        tuple(sorted(unserved)),
        problem,
        all(image.code_type in (*kinds.PORTABLE, kinds.LTO) for image in usable),
        remedy,
    )


def resolve(files: SearchPath, device: Device, kernel: str, holders: Sequence[Image]) -> Resolution:
    """Return what the host can load for a kernel that only host-loaded images have."""
    verdicts = {image: _judge(image, device) for image in holders}
    fitting = {image: one for image, one in verdicts.items() if isinstance(one, Fit)}
    rejected = tuple(Rejection(i, v.reason) for i, v in verdicts.items() if isinstance(v, Misfit))
    if fitting:
        main = min(fitting, key=lambda image: (bool(fitting[image].doubt), fitting[image].rank))
        doubt = fitting[main].doubt
        if late := needs.too_new(files, main, device):
            readable = (image for image in fitting if not needs.too_new(files, image, device))
            if next(readable, None) is None:
                causes, remedies = (late.at(files.label(main)),), (needs.remedy(late),)
                return Resolution(kernel, device, main, causes=causes, remedies=remedies)
            doubt = f"it {late.reason}, but the host may choose another"
        return Resolution(
            kernel,
            device,
            main,
            (main,),
            rejected=rejected,
            unknowns=(f"{files.label(main)} is for {main.target}; {doubt}",) if doubt else (),
            warnings=(_CHOICE,),
            search_path=files,
        )
    libraries = dict.fromkeys(map(files.library, holders))
    if any(files.remembered(_usable, library, device) for library in libraries):
        unknown = f"none of its images fits, but other code of the file may, and {_CHOICE}"
        return Resolution(kernel, device, None, rejected=rejected, unknowns=(unknown,))
    return Resolution(
        kernel,
        device,
        None,
        rejected=rejected,
        causes=tuple(files.remembered(_shortfall, library, device) for library in libraries),
        remedies=(_remedy(holders[0], device),),
    )
