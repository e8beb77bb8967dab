"""Target names: `spir64`, or a whole triple such as `spir64-unknown-unknown`."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...formats.base.errors import within
from ...formats.code import kinds
from . import Image
from .payload import Payload

# -fsycl-embed-ir puts the IR under these names, beside the code that the runtime loads.
EMBEDDED_IR = {"llvm_nvptx64": "nvptx64", "llvm_amdgcn": "amdgcn"}
_KINDS = {"nvptx64": "cuda", "amdgcn": "hip"}
_BUILDS: "WeakKeyDictionary[Image, tuple[tuple[str, bool], ...]]" = WeakKeyDictionary()
_IR = (kinds.BITCODE, kinds.IR_TEXT)


class Identity(NamedTuple):
    """An image's fields of these names, as far as its code shows them."""

    kind: str
    target: str
    triple: str


def sycl_name(target: str) -> str:
    """The name that a descriptor holds."""
    return target.partition("-")[0]


def in_descriptor(image: Image) -> str:
    """An image for a processor goes under its triple's name."""
    is_processor = image.triple and image.target.startswith(("sm_", "gfx"))
    return of_triple(image.triple if is_processor else image.target)


def built_for(image: Image) -> str:
    """The device that it was compiled for ahead of time, else its target."""
    return image.properties.requirements.compile_target or image.target


def family(target: str) -> str:
    """One name for the spellings that mean the same to the runtime."""
    return of_triple(target)


def of_triple(triple: str) -> str:
    """Upstream LLVM says `spirv64` where the runtime knows only `spir64`."""
    name = sycl_name(triple)
    return "spir64" if name == "spirv64" else name


def of_payload(payload: Payload) -> str:
    """The SYCL target that the code itself shows, or ""."""
    kind = kinds.identify(payload.head(kinds.HEAD_SIZE))
    return of_triple(_triple(kind, payload)) if kind in _IR else kind.target


def identify(payload: Payload, is_sycl: bool = False) -> Identity:
    """Code for an NVIDIA or AMD processor is taken for CUDA or HIP, unless `is_sycl`.

    The SPIR targets get no triple, as one module serves several of them.
    """
    kind = kinds.identify(payload.head(kinds.HEAD_SIZE))
    triple = _triple(kind, payload) if kind in _IR else kinds.TRIPLES.get(kind.target, "")
    name = kind.target or of_triple(triple)
    if name in _KINDS and not is_sycl and len(found := _processors(kind, payload)) == 1:
        return Identity(_KINDS[name], found[0], triple)
    return Identity("sycl", name, "" if name.startswith("spir") else triple)


def processors(image: Image) -> tuple[str, ...]:
    """Those that the code itself names, whatever its container says. This unpacks it."""
    return _processors(image.code_type, image.payload)


def builds(image: Image) -> tuple[tuple[str, bool], ...]:
    """As `processors`, each with whether its code is PTX. A fatbin has several."""
    if image not in _BUILDS:
        if image.code_type is kinds.FATBIN:
            from ...formats.offload import cuda_fatbin

            with within(image.origin):
                fatbins = cuda_fatbin.parse_all(image.payload.region())
                headers = [entry.header for fatbin in fatbins for entry in fatbin.entries]
            _BUILDS[image] = tuple((h.processor, h.kind == cuda_fatbin.KIND_PTX) for h in headers)
        else:
            _BUILDS[image] = tuple((name, image.code == "ptx") for name in processors(image))
    return _BUILDS[image]


def _triple(kind: kinds.Code, payload: Payload) -> str:
    data = payload.region()
    with within(payload.origin):
        return kinds.triple(kind, data)


def _processors(kind: kinds.Code, payload: Payload) -> tuple[str, ...]:
    data = payload.region()
    with within(payload.origin):
        return kinds.processors(kind, data)
