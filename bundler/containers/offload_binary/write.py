"""Images into a row of offload binaries."""

from collections.abc import Sequence

from ....formats.base.errors import UsageError, within
from ....formats.base.pieces import Piece
from ....formats.code import kinds
from ....formats.offload import offload_binary as codec
from ...model.details import Description
from ...model.image import Image
from ...model.payload import Payload
from ...system.spool import spooled
from ...system.streams import blocks
from ...targets.target import Kind
from ...targets.vendors import parse_target
from ..format import Settings
from ..shared import conversion
from ..shared.wrapping import INTEL_OPENMP, Wrapping
from .details import OffloadEntry

_NAME = "an offload binary"
_INTEL_TRIPLE = "spirv64-intel"
_IMAGE_KINDS = {"bitcode": codec.IMG_BITCODE, "ptx": codec.IMG_PTX, "elf": codec.IMG_OBJECT}


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    """Return one binary of version 1 for each image, in a row."""
    conversion.refuse_compression(settings, _NAME)
    return [piece for image in images for piece in _binary(_in_llvms_container(image))]


def _in_llvms_container(image: Image) -> Image:
    """Return SPIR-V that came from LLVM's container for Intel GPUs in such a container again."""
    is_llvms = image.triple.startswith(_INTEL_TRIPLE) and image.code_type is kinds.SPIRV
    if not (is_llvms and Wrapping.of(image) == INTEL_OPENMP):
        return image
    from ....formats.offload import intel_openmp

    options = image.compile_options, image.link_options
    part = intel_openmp.Part(image.payload.unpacked(), True, *options, None)
    payload = Payload(spooled(blocks(intel_openmp.build([part], for_llvm=True))))
    entry = OffloadEntry(strings={"triple": image.triple, "arch": ""})
    return Image(
        payload,
        image.target,
        kind=image.kind,
        triple=image.triple,
        origin=image.origin,
        description=Description(payload, entry),
    )


def _binary(image: Image) -> list[Piece]:
    own = OffloadEntry.of(image)
    lost = {
        "property sets; choose --format sycl or syclbin": image.properties,
        "a list of symbols that differs from the code's": conversion.has_own_symbols(image),
        "the metadata entries of version 2, as it is written in version 1": own.metadata,
    }
    conversion.refuse(image, _NAME, lost)
    image_kind = _image_kind(image) if own.image_kind is None else own.image_kind
    strings = _strings(image, own.strings)
    with within(image.origin):
        return codec.build(
            [image.payload.unpacked()], image_kind, _offload_kind(image), strings, own.flags
        )


def _image_kind(image: Image) -> int:
    """Return the number for an image's kind of code.

    SPIR-V gets none, as from LLVM 22: Intel's tools would take its number for SYCLBIN.
    """
    is_cubin = image.code == "elf" and image.code_type.target == kinds.CUBIN.target
    return codec.IMG_CUBIN if is_cubin else _IMAGE_KINDS.get(image.code, codec.IMG_NONE)


def _offload_kind(image: Image) -> int:
    guessed = image.kind in (Kind.SYCL, "opencl") and image.target_is_inferred
    kind = image.parsed_target.usual_kind if guessed else image.kind
    if kind in codec.OFFLOAD_KINDS:
        return codec.OFFLOAD_KINDS[kind]
    if kind.isascii() and kind.isdigit() and len(kind) <= 5 and not int(kind) >> 16:
        return int(kind)
    raise UsageError(f"{_NAME} cannot hold an image of kind {kind}")


def _strings(image: Image, recorded: dict[str, str] | None) -> dict[str, str]:
    """Return an entry's strings in their recorded order, with the image's target and options."""
    strings = {"arch": "generic"} if recorded is None else dict(recorded)
    if image.parsed_target.processor:
        strings["arch"] = image.target
    elif parse_target(strings.get("arch", "")).processor:
        strings["arch"] = "generic"
    if image.target != strings.get("triple"):
        strings["triple"] = conversion.triple_of(image.target, image.triple).rstrip("-")
    for key, value in (("compile-opts", image.compile_options), ("link-opts", image.link_options)):
        if value or key in strings:
            strings[key] = value
    return strings
