"""Why a kernel does not run: a cause that code can test, and its wording for people."""

from enum import StrEnum
from typing import NamedTuple

from ..model.image import Image
from ..model.names import short_name


class Cause(StrEnum):
    """The kinds of `Problem`. The comment on each says what its `subject` is."""

    WRONG_KIND = "wrong-kind"  # the image's kind, which is not SYCL
    WRONG_TARGET = "wrong-target"  # the image's target
    WRONG_CODE = "wrong-code"  # the image's kind of code, which a live device does not load
    WRONG_DEVICE = "wrong-device"  # the device that the image was compiled for
    LACKS_ASPECT = "lacks-aspect"  # the aspect
    WORK_GROUP_SIZE = "work-group-size"  # the size that is required
    SUB_GROUP_SIZE = "sub-group-size"  # the size that is required
    MISSING_IMPORT = "missing-import"  # the mangled symbol
    CONDITIONS_DISAGREE = "conditions-disagree"  # the id of the add-on pair
    NEVER_LINKED = "never-linked"  # the targets that the kernel was compiled for
    LEFT_OUT_OF_LINK = "left-out-of-link"  # likewise
    NO_IMAGES = "no-images"  # why the file has none, with the remedy
    RELOCATABLE = "relocatable"  # none
    UNDEFINED_BUNDLE = "undefined-bundle"  # none
    NO_CODE = "no-code"  # the device
    NO_CODE_NOR_PTX = "no-code-nor-ptx"  # the device
    KERNEL_LEFT_OUT = "kernel-left-out"  # the target of the image that is taken
    NOT_LOWERED = "not-lowered"  # none
    NO_SELECTOR = "no-selector"  # none
    DEFINED_TWICE = "defined-twice"  # the mangled symbol
    CANNOT_IMPORT = "cannot-import"  # the first mangled symbol that it imports
    TWO_BODIES = "two-bodies"  # the mangled kernel
    MAYBE_TWO_BODIES = "maybe-two-bodies"  # likewise; this one is never among the causes
    SHARED_VARIABLE = "shared-variable"  # the variable's unique name
    SET_MISREAD = "set-misread"  # the mangled name of the set of virtual functions
    LOCAL_MEMORY = "local-memory"  # how much is needed, in words
    TOO_NEW = "too-new"  # the release that is needed, and for what
    NOT_IN_DEVICE_CODE = "not-in-device-code"  # the kind of code that the host registers it as
    BUILD_FAILED = "build-failed"  # what the driver or compiler said


_WORDING = {
    Cause.WRONG_KIND: "is {subject} code, not SYCL",
    Cause.WRONG_TARGET: "is for {subject}; the device loads {offer}",
    Cause.WRONG_CODE: "is {subject} code; {device} loads {offer}",
    Cause.WRONG_DEVICE: "was compiled for {subject}, not {offer}",
    Cause.LACKS_ASPECT: "needs aspect {subject}, which {device} lacks",
    Cause.WORK_GROUP_SIZE: "needs work-group size {subject}; {offer}",
    Cause.SUB_GROUP_SIZE: "needs sub-group size {subject}; {device} has {offer}",
    Cause.MISSING_IMPORT: "imports {subject}, which {offer}",
    Cause.CONDITIONS_DISAGREE: "add-on {subject} has conditions that disagree here: {offer}",
    Cause.NEVER_LINKED: "it was compiled for {subject}, but the device link never ran",
    Cause.LEFT_OUT_OF_LINK: (
        "it was compiled for {subject}, but the device link ran for {offer} without it"
    ),
    Cause.NO_IMAGES: "{subject}",
    Cause.RELOCATABLE: "it was compiled with -rdc, but the device link never ran",
    Cause.UNDEFINED_BUNDLE: "the host code needs a symbol __hip_fatbin, which nothing defines",
    Cause.NO_CODE: "has {offer}: nothing for {subject}",
    Cause.NO_CODE_NOR_PTX: "has {offer}: nothing for {subject}, and no PTX to fall back on",
    Cause.KERNEL_LEFT_OUT: "({subject}) is taken, but lacks this kernel",
    Cause.NOT_LOWERED: "has a conditional call that was never lowered",
    Cause.NO_SELECTOR: "has add-on images, but its file lacks the code that chooses among them",
    Cause.DEFINED_TWICE: "defines {subject}, and is linked with {offer}, which does too",
    Cause.CANNOT_IMPORT: "imports {subject}, but the runtime links no {offer} images",
    Cause.TWO_BODIES: "has {subject}, and {offer} has other code by that name; one serves both",
    Cause.MAYBE_TWO_BODIES: "has {subject}, and so has {offer}, whose code may do something else",
    Cause.SHARED_VARIABLE: "has {subject} with device_image_scope, and so has {offer}",
    Cause.SET_MISREAD: (
        "uses the virtual functions of the set {subject}, but the runtime misses {offer}, "
        "as it reads past the end of the set's name"
    ),
    Cause.LOCAL_MEMORY: "needs {subject}; {device} has {offer}",
    Cause.TOO_NEW: "needs {subject}; {device} has {offer}",
    Cause.NOT_IN_DEVICE_CODE: "the host code registers it, but no {subject} image has it",
    Cause.BUILD_FAILED: "does not build on {device}: {subject}",
}
_NAME_A_SYMBOL = (
    *(Cause.MISSING_IMPORT, Cause.DEFINED_TWICE, Cause.CANNOT_IMPORT, Cause.SET_MISREAD),
    *(Cause.TWO_BODIES, Cause.MAYBE_TWO_BODIES, Cause.SHARED_VARIABLE),
)


class Problem(NamedTuple):
    """One reason why a kernel does not run. `str` gives it as a sentence.

    Attributes:
        cause: what kind of problem it is.
        image: the image that has it, if one does.
        subject: what is needed, missing or wrong; each `Cause` says which.
        offer: what there is instead, in words.
        device: the name of the device, where the sentence needs it.
        place: what the sentence starts with, such as "image 3".
    """

    cause: Cause
    image: Image | None = None
    subject: str = ""
    offer: str = ""
    device: str = ""
    place: str = ""

    @property
    def reason(self) -> str:
        """The sentence without its place."""
        subject = short_name(self.subject) if self.cause in _NAME_A_SYMBOL else self.subject
        return _WORDING[self.cause].format(subject=subject, offer=self.offer, device=self.device)

    def at(self, place: str) -> "Problem":
        """Return the same problem, worded as being at `place`."""
        return self._replace(place=place)

    def __str__(self) -> str:
        return f"{self.place} {self.reason}" if self.place else self.reason
