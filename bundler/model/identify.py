"""What an image's own code shows of its target, whatever its container says."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...formats.base.errors import within
from ...formats.code import kinds
from ..targets.target import Kind, Target, family_of
from ..targets.vendors import parse_target
from .image import Image
from .payload import Payload

_IR = (kinds.BITCODE, kinds.IR_TEXT)


class Identity(NamedTuple):
    """The `kind`, `target` and `triple` of an image, as far as its code shows them."""

    kind: str
    target: str
    triple: str


class Build(NamedTuple):
    """The code for one processor. A fatbin that is itself one image has several."""

    target: Target
    code_type: kinds.Code


_BUILDS: "WeakKeyDictionary[Image, tuple[Build, ...]]" = WeakKeyDictionary()


def family_of_code(payload: Payload) -> str:
    """Return the SYCL target that the code itself shows, or ""."""
    kind = kinds.identify(payload.head(kinds.HEAD_SIZE))
    return family_of(_triple(kind, payload)) if kind in _IR else kind.target


def identify(payload: Payload, is_sycl: bool = False) -> Identity:
    """Return what a file of code is for. Code for one GPU is CUDA or HIP, unless `is_sycl`.

    The SPIR targets get no triple, as one module serves several of them.
    """
    kind = kinds.identify(payload.head(kinds.HEAD_SIZE))
    triple = _triple(kind, payload) if kind in _IR else kinds.TRIPLES.get(kind.target, "")
    name = kind.target or family_of(triple)
    usual_kind = parse_target(name).usual_kind
    if usual_kind != Kind.SYCL and not is_sycl and len(found := _processors(kind, payload)) == 1:
        return Identity(usual_kind, found[0], triple)
    return Identity(Kind.SYCL, name, "" if name.startswith("spir") else triple)


def processors(image: Image) -> tuple[str, ...]:
    """Return the processors that the code itself names. This unpacks it."""
    return _processors(image.code_type, image.payload)


def builds(image: Image) -> tuple[Build, ...]:
    """Return what CUDA code inside a SYCL image was built for; nothing for any other code."""
    if image not in _BUILDS:
        _BUILDS[image] = tuple(Build(parse_target(name), code) for name, code in _builds(image))
    return _BUILDS[image]


def _builds(image: Image) -> list[tuple[str, kinds.Code]]:
    if image.code_type in (kinds.PTX, kinds.CUBIN):
        return [(name, image.code_type) for name in processors(image)]
    if image.code_type is not kinds.FATBIN:
        return []
    from ...formats.offload.cuda_fatbin import KIND_PTX, parse_all

    with within(image.origin):
        headers = [e.header for fatbin in parse_all(image.payload.region()) for e in fatbin.entries]
    return [(h.processor, kinds.PTX if h.kind == KIND_PTX else kinds.CUBIN) for h in headers]


def _triple(kind: kinds.Code, payload: Payload) -> str:
    data = payload.region()
    with within(payload.origin):
        return kinds.triple(kind, data)


def _processors(kind: kinds.Code, payload: Payload) -> tuple[str, ...]:
    data = payload.region()
    with within(payload.origin):
        return kinds.processors(kind, data)
