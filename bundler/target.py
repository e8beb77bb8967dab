"""Target names: `spir64`, or a whole triple such as `spir64-unknown-unknown`."""

from ..formats import bitcode, code
from ..formats.errors import within
from .model import Image
from .payload import Payload

_SAME = {"llvm_nvptx64": "nvptx64", "llvm_amdgcn": "amdgcn"}


def sycl_name(target: str) -> str:
    """The name that a descriptor holds."""
    return target.partition("-")[0]


def in_descriptor(image: Image) -> str:
    """An image for a processor goes under its triple's name."""
    is_processor = image.triple and image.target.startswith(("sm_", "gfx"))
    return sycl_name(image.triple if is_processor else image.target)


def family(target: str) -> str:
    """One name for the spellings that mean the same to the runtime."""
    name = sycl_name(target)
    return _SAME.get(name, name)


def of_triple(triple: str) -> str:
    """Upstream LLVM says `spirv64` where the runtime knows only `spir64`."""
    name = sycl_name(triple)
    return "spir64" if name == "spirv64" else name


def of_payload(payload: Payload) -> str:
    """The target that the code itself shows, or ""."""
    kind = code.identify(payload.head(code.HEAD_SIZE))
    if kind is not code.BITCODE:
        return kind.target
    module = payload.region()
    with within(payload.origin):
        return of_triple(bitcode.triple(module))
