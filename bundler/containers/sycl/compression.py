"""Which SYCL images the runtime can use in compressed form.

`wrap`, the wrapper drop-in and `compress` all ask here, so they cannot disagree.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from ....formats.base.errors import OffbinWarning, UnsupportedError, UsageError
from ....formats.sycl.set_names import DEVICELIB_METADATA, EXPORTS, IMPORTS
from ....formats.sycl.sets import PropertySets
from ...model.abi import libsycl_major
from ...targets import intel
from ...targets.releases import Version
from ...targets.target import HOST_CPU
from ...targets.vendors import parse_target

# As `icpx --offload-compress`.
DEFAULT_LEVEL = 10
COMPRESS_FROM = 512
# Every libsycl.so.9 decompresses. The libsycl.so.8 of 2025.0.0 does not, nor does any older one.
ZSTD_ABI = 9
_OLDEST_CAPABLE_MAJOR = 8
_ZSTD_FROM = (2025, 1)
_LINKS_ZSTD_FROM = (2025, 3)
CAPABLE_RELEASES = "DPC++ 2025.1 and later"


class Reason(Enum):
    """Why an image must stay uncompressed. Each value ends a sentence that starts with "they"."""

    IMAGE_SCOPE = "hold a device_image_scope variable, which the runtime could then not reach"
    OTHER_VENDOR = "are not for an Intel target"
    LINKED = "import or export functions, which needs --runtime dpcpp=2025.3 or later"


class Runtime(NamedTuple):
    """The oldest SYCL runtime that must load the images."""

    abi: int | None
    release: Version = ()  # of DPC++, if the user has named it

    @property
    def links_any_form(self) -> bool:
        """Older runtimes link an importer only with exporters that are stored as it is."""
        return self.abi == ZSTD_ABI or self.release >= _LINKS_ZSTD_FROM


class Candidate(NamedTuple):
    """An image that is about to be written."""

    target: str
    properties: PropertySets
    wanted: bool  # whether it should be compressed
    by_vendor: bool  # whether DPC++ itself compressed it for this ABI, or would


def breaks_when_compressed(properties: PropertySets) -> bool:
    """Return whether the image has a variable that no runtime is known to reach if compressed."""
    # A copy to such a variable builds its image, and DPC++ 2025.3 does not decompress it first.
    return any(variable.image_scope for variable in properties.device_globals.values())


def why_plain(target: str, properties: PropertySets, runtime: Runtime) -> Reason | None:
    """Return why a plain image must not be compressed, or None."""
    if breaks_when_compressed(properties):
        return Reason.IMAGE_SCOPE
    parsed = parse_target(target)
    if parsed.vendor is not intel.VENDOR or parsed.family == HOST_CPU:
        return Reason.OTHER_VENDOR
    if _is_linked(properties) and not runtime.links_any_form:
        return Reason.LINKED
    return None


def _is_linked(properties: PropertySets) -> bool:
    """Return whether the runtime joins the image with others.

    The bfloat16 libraries count, since older runtimes copy them without decompressing.
    """
    return bool(properties.get(IMPORTS) or properties.get(EXPORTS)) or (
        DEVICELIB_METADATA in properties
    )


def choose(candidates: Sequence[Candidate], runtime: Runtime) -> list[bool]:
    """Return for each image of a new file whether to compress it, and warn of those held back.

    What the vendor compressed stays so unless that is known to fail, because the images that it
    is linked with may be in another file, compressed too.
    """
    reasons = [why_plain(one.target, one.properties, runtime) for one in candidates]
    tolerated = {Reason.OTHER_VENDOR}
    if all(
        one.wanted and one.by_vendor and reason is not Reason.IMAGE_SCOPE
        for one, reason in zip(candidates, reasons, strict=True)
        if _is_linked(one.properties)
    ):
        tolerated.add(Reason.LINKED)
    chosen, spared = [], Counter[Reason]()
    for one, reason in zip(candidates, reasons, strict=True):
        allowed = reason is None or (one.by_vendor and reason in tolerated)
        chosen.append(one.wanted and allowed)
        if reason and one.wanted and not allowed:
            spared[reason] += 1
    for note in notes_on(spared):
        warnings.warn(note, OffbinWarning, stacklevel=2)
    return chosen


def notes_on(spared: Counter[Reason]) -> list[str]:
    """Return a sentence for each reason of `why_plain`, given the number of images for each."""
    return [
        f"{n} of the SYCL images stay uncompressed: they {why.value}" for why, n in spared.items()
    ]


def refuse_old_runtime(release: Version, libraries: Iterable[str]) -> None:
    """Raise if the named release, or a libsycl among `libraries`, has no decompressor."""
    cannot = f"cannot read compressed SYCL images; {CAPABLE_RELEASES} can"
    if release and release < _ZSTD_FROM:
        raise UsageError(f"DPC++ {'.'.join(map(str, release))} {cannot}")
    for name in libraries:
        major = libsycl_major(name)
        if major is not None and major < _OLDEST_CAPABLE_MAJOR:
            raise UnsupportedError(f"needs {name}, which {cannot}")
