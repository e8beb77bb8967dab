"""Why a kernel needs an aspect that its device lacks. Nothing here runs unless it is asked for."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from ...formats.base.errors import OffbinError
from ...formats.code import kinds
from ...formats.code.uses import ATOMICS, FP16, FP64, MATRIX, SHOWN_BY_CODE, Evidence
from ..model.image import Image
from ..model.names import short_name
from ..resolving import fit
from ..resolving.problem import Cause
from ..resolving.resolution import Resolution
from .explain_search import READABLE, Code, Link, code_of, first_use


class Basis(StrEnum):
    """The kind of evidence that `explain()` found for why an image requires an aspect.

    Attributes:
        INSTRUCTION: the kernel reaches an instruction that needs the aspect.
        ATTRIBUTE: the last function in the chain of calls has the attribute `device_has`.
        VARIABLE: a variable, parameter or pointer has a type that needs the aspect.
        RECORD: the compiler recorded the need on the last function in the chain, before it
            optimized the code.
        ELSEWHERE: the need comes from another kernel or function in the image, which this kernel
            does not call.
        NOT_IN_CODE: nothing in the image's code needs the aspect.
        UNKNOWN: the code cannot be read, or a use of this aspect would not show in it.
    """

    INSTRUCTION = "instruction"
    ATTRIBUTE = "attribute"
    VARIABLE = "variable"
    RECORD = "record"
    ELSEWHERE = "elsewhere"
    NOT_IN_CODE = "not-in-code"
    UNKNOWN = "unknown"


class Call(NamedTuple):
    """One function in the chain of calls that leads from a kernel to the use of an aspect.

    Attributes:
        function: the function's name, mangled if the code has it so.
        file: the source file where it makes the next call or uses the aspect; None without debug
            information.
        line: the line in that file; None without debug information.
        is_inlined: whether it was inlined into the previous function in the chain.
        image: the image in whose code it was found.
    """

    function: str
    file: str | None
    line: int | None
    is_inlined: bool
    image: Image


class AspectUse(NamedTuple):
    """The reason why an image requires an aspect, as `explain()` found it.

    Attributes:
        aspect: the aspect's name, such as `fp64`.
        image: the image that requires it.
        basis: the kind of evidence.
        reason: the evidence, in words.
        chain: the calls that lead from the kernel to the use. With `Basis.ELSEWHERE`, they start at
            the other kernel or function.
        constants: the first few constants of the aspect's type on the source line of the use, such
            as a `0.5` that was meant to be `0.5f`.
    """

    aspect: str
    image: Image
    basis: Basis
    reason: str
    chain: tuple[Call, ...] = ()
    constants: tuple[float, ...] = ()


_THINGS = {
    FP64: "a double",
    FP16: "a half",
    MATRIX: "a joint matrix",
    **{aspect: f"a {width}-bit atomic" for width, aspect in ATOMICS.items()},
}
_LAST = "the last function of this chain"
_UNSEEN = "a device_has attribute or code that was optimized away"


def explain(answer: Resolution) -> list[AspectUse]:
    """Find where in its code a kernel uses each aspect that the device lacks.

    Call this when `resolve()` rejects a kernel for lack of an aspect such as `fp64`. For native
    code, the SPIR-V or IR of the same kernel is searched instead, if the file has any. Bitcode is
    read in a forked process.

    Args:
        answer: the result of `resolve()` for the kernel and the device.

    Returns:
        An entry for each missing aspect, or several if the kernel's images need it for different
        reasons. Empty if no aspect is missing.
    """
    found: dict[object, AspectUse] = {}
    for image, aspect in _lacking(answer):
        try:
            use = _Search(answer, image, aspect).result()
        except OffbinError as error:  # the verdict stands without the code
            use = AspectUse(aspect, image, Basis.UNKNOWN, f"its code cannot be read: {error}")
        found.setdefault((aspect, use.reason, *(call[:3] for call in use.chain)), use)
    return list(found.values())


def _lacking(answer: Resolution) -> Iterator[tuple[Image, str]]:
    """Yield each image that the kernel needs, with each of its aspects that the device lacks."""
    for cause in answer.causes:
        problems = [cause]
        if cause.cause is Cause.MISSING_IMPORT:  # its exporters may have been refused for that
            refused = (image for image, _ in answer.rejected)
            exporters = [i for i in refused if cause.subject in i.properties.exports]
            usable = [i for i in exporters if not fit.wrong_target(i, answer.device)]
            problems = [one for i in usable for one in fit.check(i, answer.device).unmet]
        yield from (
            (p.image, p.subject) for p in problems if p.cause is Cause.LACKS_ASPECT and p.image
        )


class _Search:
    """The search for one image's need of one aspect."""

    def __init__(self, answer: Resolution, image: Image, aspect: str) -> None:
        self._answer, self._image, self._aspect = answer, image, aspect
        self._images: dict[Code, Image] = {}

    def result(self) -> AspectUse:
        """Return what was found."""
        answer, image, aspect = self._answer, self._image, self._aspect
        user, main = self._code(image), self._code(answer.main or image)
        if not user:
            reason = "only SPIR-V or IR shows where; build for spir64 too, with -g"
            return AspectUse(aspect, image, Basis.UNKNOWN, reason)
        root = main and main.uses.defined(answer.kernel)
        if main and root and (chain := first_use([(main, root)], aspect, user, self._provider)):
            return self._found(chain)
        if aspect not in user.other_users:
            others = filter(None, map(user.uses.defined, self._images[user].entries))
            user.other_users[aspect] = first_use([(user, one) for one in others], aspect, user)
        if chain := user.other_users[aspect]:
            return self._found_elsewhere(chain)
        if aspect not in SHOWN_BY_CODE:
            reason = "no instruction shows that aspect; look for its API, or a device_has attribute"
            return AspectUse(aspect, image, Basis.UNKNOWN, reason)
        reason = f"no instruction uses it, so it comes from {_UNSEEN}"
        return AspectUse(aspect, image, Basis.NOT_IN_CODE, reason)

    def _code(self, image: Image) -> Code | None:
        """Return the code of an image, or of its twin if it is native."""
        files, exports = self._answer.search_path, image.properties.exports
        if files and image.code_type not in READABLE:
            is_main = self._answer.kernel in image.kernels or not exports
            peers = files.holders(self._answer.kernel) if is_main else files.exporters(exports[0])
            twins = (
                one
                for one in peers
                if one.code_type in READABLE and one.properties.add_on == image.properties.add_on
            )
            image = next(twins, image)
        if code := code_of(image):
            self._images[code] = image
        return code

    def _provider(self, symbol: str) -> Code | None:
        linked = (one.image for one in self._answer.imports if one.symbol == symbol and one.image)
        own = self._image if symbol in self._image.properties.exports else None
        provider = next(linked, own)
        return self._code(provider) if provider else None

    def _found(self, chain: list[Link]) -> AspectUse:
        step, aspect = chain[-1].step, self._aspect
        assert step.evidence
        thing = _THINGS.get(aspect, "it")
        instruction = f" ({step.instruction})" if step.instruction else ""
        numbers = ", ".join(map(repr, step.constants))
        constants = f", with the constant{'s' * (len(step.constants) > 1)} {numbers}"
        reason = {
            Evidence.INSTRUCTION: f"{_LAST} uses {thing}{instruction}",
            Evidence.ATTRIBUTE: f"{_LAST} has it in a device_has attribute",
            Evidence.VARIABLE: f"{_LAST} has a variable or parameter that holds {thing}",
            Evidence.RECORD: f"{_LAST}, or a call inlined there, had it before optimization",
        }[step.evidence] + (constants if numbers else "")
        basis, calls = Basis[step.evidence.name], tuple(self._calls(chain))
        return AspectUse(aspect, self._image, basis, reason, calls, step.constants)

    def _found_elsewhere(self, chain: list[Link]) -> AspectUse:
        use = self._found(chain)
        other = use.chain[0].function
        if other not in self._image.kernels:
            reason = f"no direct call leads to it, but the image holds {short_name(other)}"
        else:
            reason = f"not from this kernel's code, but from {short_name(other)} in the same image"
            # The compiler puts kernels together by their aspects, and only IR keeps each one's own.
            if use.chain[0].image.code_type not in (kinds.BITCODE, kinds.IR_TEXT):
                reason += f", or from {_UNSEEN}"
        return use._replace(basis=Basis.ELSEWHERE, reason=f"{reason}; {use.reason}")

    def _calls(self, chain: list[Link]) -> Iterator[Call]:
        calls = [
            Call(*frame, is_inlined=depth > 0, image=self._images[code])
            for code, function, step in chain
            for depth, frame in enumerate(code.uses.frames(function, step.place))
        ]
        # An entry point of SPIR-V only passes its arguments to a function of the same name.
        is_wrapped = len(calls) > 1 and calls[0].function == calls[1].function
        yield from calls[1:] if is_wrapped and not calls[1].is_inlined else calls
