"""Why a kernel does not run: a cause that code can test, and its wording for people."""

from enum import StrEnum
from typing import NamedTuple

from ..model.image import Image
from ..model.names import short_name


class Cause(StrEnum):
    """The kind of a `Problem`, for code to test.

    The description of each value says what `Problem.subject` then holds, if anything.

    Attributes:
        WRONG_KIND: the image is not SYCL code. Subject: its kind.
        WRONG_TARGET: the device does not load this target. Subject: the image's target.
        WRONG_CODE: a live device does not load this kind of code. Subject: that kind.
        WRONG_DEVICE: the image was compiled for another device. Subject: that device.
        LACKS_ASPECT: the device lacks a required aspect. Subject: the aspect.
        WORK_GROUP_SIZE: the required work-group size does not fit. Subject: that size.
        SUB_GROUP_SIZE: the device lacks the required sub-group size. Subject: that size.
        MISSING_IMPORT: nothing usable defines a symbol. Subject: its mangled name.
        CONDITIONS_DISAGREE: the conditions on one add-on pair disagree. Subject: its id.
        NEVER_LINKED: the device link never ran. Subject: the targets compiled for.
        LEFT_OUT_OF_LINK: the device link ran without the kernel. Subject: its targets.
        NO_IMAGES: the file has no images. Subject: the reason and the remedy.
        RELOCATABLE: the code was compiled with `-rdc`, and the device link never ran.
        UNDEFINED_BUNDLE: the host code needs `__hip_fatbin`, which nothing defines.
        NO_CODE: no image fits the device. Subject: the device.
        NO_CODE_NOR_PTX: no cubin fits, and there is no PTX. Subject: the device.
        KERNEL_LEFT_OUT: the image that is chosen lacks the kernel. Subject: its target.
        NOT_LOWERED: a conditional call was never turned into add-on images.
        NO_SELECTOR: the file has add-on images, but not the code that chooses among them.
        DEFINED_TWICE: two linked images define a symbol. Subject: its mangled name.
        CANNOT_IMPORT: the runtime does not link this target. Subject: the first import.
        TWO_BODIES: two different kernels share a name. Subject: the mangled name.
        MAYBE_TWO_BODIES: as `TWO_BODIES`, but not certain. It is never in `Resolution.causes`.
        SHARED_VARIABLE: two images hold one `device_image_scope` variable. Subject: its unique
            name.
        SET_MISREAD: the runtime misreads the name of a set of virtual functions. Subject: that
            mangled name.
        LOCAL_MEMORY: the kernel needs too much local memory. Subject: how much, in words.
        TOO_NEW: the driver or runtime is too old. Subject: the release needed, and why.
        NOT_IN_DEVICE_CODE: the host code registers a kernel that no image has. Subject: the kind of
            code.
        BUILD_FAILED: a trial build failed. Subject: the driver's or compiler's message.
    """

    WRONG_KIND = "wrong-kind"
    WRONG_TARGET = "wrong-target"
    WRONG_CODE = "wrong-code"
    WRONG_DEVICE = "wrong-device"
    LACKS_ASPECT = "lacks-aspect"
    WORK_GROUP_SIZE = "work-group-size"
    SUB_GROUP_SIZE = "sub-group-size"
    MISSING_IMPORT = "missing-import"
    CONDITIONS_DISAGREE = "conditions-disagree"
    NEVER_LINKED = "never-linked"
    LEFT_OUT_OF_LINK = "left-out-of-link"
    NO_IMAGES = "no-images"
    RELOCATABLE = "relocatable"
    UNDEFINED_BUNDLE = "undefined-bundle"
    NO_CODE = "no-code"
    NO_CODE_NOR_PTX = "no-code-nor-ptx"
    KERNEL_LEFT_OUT = "kernel-left-out"
    NOT_LOWERED = "not-lowered"
    NO_SELECTOR = "no-selector"
    DEFINED_TWICE = "defined-twice"
    CANNOT_IMPORT = "cannot-import"
    TWO_BODIES = "two-bodies"
    MAYBE_TWO_BODIES = "maybe-two-bodies"
    SHARED_VARIABLE = "shared-variable"
    SET_MISREAD = "set-misread"
    LOCAL_MEMORY = "local-memory"
    TOO_NEW = "too-new"
    NOT_IN_DEVICE_CODE = "not-in-device-code"
    BUILD_FAILED = "build-failed"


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
    Cause.TOO_NEW: "needs {subject}, but must load with {offer}",
    Cause.NOT_IN_DEVICE_CODE: "the host code registers it, but no {subject} image has it",
    Cause.BUILD_FAILED: "does not build on {device}: {subject}",
}
_NAME_A_SYMBOL = (
    *(Cause.MISSING_IMPORT, Cause.DEFINED_TWICE, Cause.CANNOT_IMPORT, Cause.SET_MISREAD),
    *(Cause.TWO_BODIES, Cause.MAYBE_TWO_BODIES, Cause.SHARED_VARIABLE),
)


class Problem(NamedTuple):
    """One reason why a kernel does not run. `str()` gives it as a sentence.

    Attributes:
        cause: the kind of problem.
        image: the image that has the problem; None if it is not about one image.
        subject: the thing that is needed, missing or wrong. `Cause` says what it is for each kind.
        offer: what the device or the file has instead, in words.
        device: the name of the device, if the sentence mentions it.
        place: the start of the sentence, such as "image 3".
    """

    cause: Cause
    image: Image | None = None
    subject: str = ""
    offer: str = ""
    device: str = ""
    place: str = ""

    @property
    def reason(self) -> str:
        """The sentence without `place` at its start."""
        subject = short_name(self.subject) if self.cause in _NAME_A_SYMBOL else self.subject
        return _WORDING[self.cause].format(subject=subject, offer=self.offer, device=self.device)

    def at(self, place: str) -> "Problem":
        """Return the same problem, worded as being at `place`."""
        return self._replace(place=place)

    def __str__(self) -> str:
        return f"{self.place} {self.reason}" if self.place else self.reason
