"""Images into a SYCLBIN file."""

from collections import Counter
from collections.abc import Hashable, Sequence

from ....formats.base.errors import UsageError, within
from ....formats.base.pieces import Piece
from ....formats.base.region import encode_name
from ....formats.sycl import properties, set_names
from ....formats.sycl import syclbin as codec
from ....formats.sycl.properties import RawSets
from ...model.image import Image
from ...targets.target import Kind
from ..format import Settings
from ..shared import conversion
from ..sycl.abi_choice import choose_abi
from .details import SyclbinImage, text_of

_NAME = "a SYCLBIN file"
_IR_TYPES = {"spirv": codec.IR_SPIRV, "ptx": codec.IR_PTX}


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    """Return one SYCLBIN of version 1. Builds of the same kernels share an abstract module."""
    conversion.refuse_compression(settings, _NAME)
    # Raw values of an unknown ABI pass through; the file does not record one.
    numbered = settings.sycl_abi or any(i.sycl_abi or _has_readable_values(i) for i in images)
    abi = choose_abi(settings.sycl_abi, images) if numbered else None
    modules: dict[Hashable, codec.Module] = {}
    seen: Counter[Hashable] = Counter()
    for image in images:
        _check(image)
        own, sets = SyclbinImage.of(image), _module_sets(image, abi)
        with within(image.origin):
            text, record = properties.build(sets), _record(image, own)
        # Equal sets on images for different targets mean the same kernels: one module.
        seen[text, image.target] += 1
        place = seen[text, image.target] if own.module is None else (image.group, own.module)
        modules.setdefault((text, place), codec.Module(sets, [])).images.append(record)
    return codec.build(_global_sets(images, list(modules.values())), list(modules.values()))


def _has_readable_values(image: Image) -> bool:
    return any(isinstance(v, str) for values in image.properties.values() for v in values.values())


def _check(image: Image) -> None:
    other_kind = image.kind != Kind.SYCL and not image.target_is_inferred
    own = SyclbinImage.of(image)
    lost = {
        f"a {image.kind} image": other_kind,
        "LLVM IR; translate it to SPIR-V first": image.code in ("bitcode", "ir")
        and (own.ir_type, own.arch) == (None, None),
        "IR from before the device link": image.before_link,
        "compile options; drop them with --compile-options=": image.compile_options,
        "link options; drop them with --link-options=": image.link_options,
    }
    conversion.refuse(image, _NAME, lost)


def _module_sets(image: Image, abi: int | None) -> RawSets:
    """Return an image's property sets, with the one by which the runtime finds its kernels."""
    given = image.properties.encoded(abi) if abi else image.properties
    sets = {name: dict(values) for name, values in given.items()}
    listed = sets.get(set_names.KERNEL_NAMES, {})
    if missing := [name for name in image.kernels if name not in listed]:
        sets[set_names.KERNEL_NAMES] = listed | dict.fromkeys(missing, 1)
    return sets


def _record(image: Image, own: SyclbinImage) -> codec.Image:
    sets = properties.parse(encode_name(own.image_sets or ""))
    target = codec.text_value(conversion.triple_of(image.target, image.triple))
    ir_type = None
    if own.arch is None:
        ir_type = _IR_TYPES.get(image.code) if own.ir_type is None else own.ir_type
    values: dict[str, properties.Value]
    if ir_type is not None:
        name, values = codec.IR_SET, {"type": ir_type}
    else:
        stated = image.properties.get(set_names.REQUIREMENTS, {}).get("compile_target")
        arch = text_of(stated) if own.arch is None else own.arch
        arch = image.target if image.parsed_target.processor else arch
        name, values = codec.NATIVE_SET, {"arch": codec.text_value(arch)}
    sets[name] = values | {"target": target} | sets.get(name, {})
    return codec.Image(ir_type is None, sets, image.payload.unpacked())


def _global_sets(images: Sequence[Image], modules: Sequence[codec.Module]) -> RawSets:
    """Return the file's metadata. The runtime looks at native images only if it is executable."""
    owns = [(SyclbinImage.of(image), image) for image in images]
    recorded = {(own.state, own.global_sets or ""): image for own, image in owns if own.state}
    if len(recorded) > 1:
        ((one, _), first), ((other, _), second), *_ = recorded.items()
        raise UsageError(
            f"{_NAME} has one state and one set of global metadata, but this "
            f"image ({other}) differs from {first.origin} ({one})"
        ).at(second.origin)
    native = any(image.native for module in modules for image in module.images)
    state, rest = next(iter(recorded), ("executable" if native else "input", ""))
    sets = properties.parse(encode_name(rest))
    sets.setdefault(codec.GLOBAL_SET, {})["state"] = codec.STATES.index(state)
    return sets
