"""SYCLBIN files. The images of one abstract module share its property sets."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, cast

from ....formats.base.errors import FormatError, UsageError, within
from ....formats.base.pieces import Piece
from ....formats.base.region import Region, decode_name, encode_name
from ....formats.offload import offload_binary
from ....formats.sycl import properties, set_names
from ....formats.sycl import syclbin as codec
from ....formats.sycl.properties import ByteArray, RawSets
from ....formats.sycl.sets import PropertySets
from ...model import Container, Image, Origin
from ...model.payload import Payload
from ...targets.target import Kind
from ...targets.vendors import parse_target
from .. import Settings, Source
from ..shared import conversion
from ..sycl.abi_choice import choose_abi

_NAME, _FIELD = "a SYCLBIN file", "syclbin"
_IR_TYPES = {"spirv": codec.IR_SPIRV, "ptx": codec.IR_PTX}


def read(
    binary: offload_binary.Binary, source: Source, origin_of: Callable[[Region], Origin]
) -> Container:
    version, metadata, modules = codec.parse(binary)
    state = metadata.get(codec.GLOBAL_SET, {}).pop("state", None)
    if not isinstance(state, int) or state >= len(codec.STATES):
        raise FormatError("SYCLBIN states no known bundle state")
    shared = {"state": codec.STATES[state], **_rest("global", metadata)}
    images, group = [], object()
    for number, (sets, own_images) in enumerate(modules):
        names = sets.get(set_names.KERNEL_NAMES)
        symbols = None if names is None else list(names | sets.get(set_names.EXPORTS, {}))
        for native, described, code in own_images:
            values = described.get(codec.NATIVE_SET if native else codec.IR_SET, {})
            triple = _text(values.pop("target", None))
            own: dict[str, Any] = {**shared, "module": number}
            if native:
                own["arch"] = _text(values.pop("arch", None))
            else:
                own["ir_type"] = values.pop("type", codec.IR_SPIRV)
                if not isinstance(own["ir_type"], int):
                    raise FormatError("the type of a SYCLBIN IR module is no number")
            origin = origin_of(cast(Region, code))
            images.append(
                Image(
                    Payload(cast(Region, code), None, origin),
                    own["arch"] if parse_target(own.get("arch", "")).processor else triple,
                    symbols,
                    PropertySets(sets.copy, None, origin),
                    origin=origin,
                    index=next(source.numbers),
                    group=group,
                    fields={_FIELD: own | _rest("image", described)},
                    sources=source.paths,
                    triple=triple,
                )
            )
    origin = origin_of(binary.stored)
    return Container("syclbin", version, origin, tuple(images), group, binary.stored)


def _text(value: object) -> str:
    return decode_name(value.data).rstrip("\0") if isinstance(value, ByteArray) else ""


def _rest(key: str, sets: RawSets) -> dict[str, str]:
    """Metadata of a later release, kept as .prop text."""
    rest = {name: values for name, values in sets.items() if values}
    return {key: decode_name(properties.build(rest))} if rest else {}


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    conversion.refuse_compression(settings, _NAME)
    # Raw values of an unknown ABI pass through; the file does not record one.
    numbered = settings.sycl_abi or any(i.sycl_abi or _has_readable_values(i) for i in images)
    abi = choose_abi(settings.sycl_abi, images) if numbered else None
    modules: dict[Hashable, codec.Module] = {}
    seen: Counter[Hashable] = Counter()
    for image in images:
        _check(image)
        own, sets = _own(image), _module_sets(image, abi)
        with within(image.origin):
            text, record = properties.build(sets), _record(image, own)
        # Equal sets on images for different targets mean the same kernels: one module.
        seen[text, image.target] += 1
        place = (image.group, own["module"]) if "module" in own else seen[text, image.target]
        modules.setdefault((text, place), codec.Module(sets, [])).images.append(record)
    return codec.build(_global_sets(images, list(modules.values())), list(modules.values()))


def _own(image: Image) -> Mapping[str, Any]:
    types = {"state": str, "module": int, "arch": str, "ir_type": int, "global": str, "image": str}
    own = conversion.own_fields(image, _FIELD, types)
    if own.get("state", "input") not in codec.STATES or own.get("ir_type", 0) >> 32:
        raise UsageError(f"{image.origin}: its field {_FIELD} is malformed")
    return own


def _has_readable_values(image: Image) -> bool:
    return any(isinstance(v, str) for values in image.properties.values() for v in values.values())


def _check(image: Image) -> None:
    other_kind = image.kind != Kind.SYCL and not image.target_is_inferred
    lost = {
        f"a {image.kind} image": other_kind,
        "LLVM IR; translate it to SPIR-V first": image.code in ("bitcode", "ir")
        and {"ir_type", "arch"}.isdisjoint(_own(image)),
        "IR from before the device link": image.before_link,
        "compile options; drop them with --compile-options=": image.compile_options,
        "link options; drop them with --link-options=": image.link_options,
    }
    conversion.refuse(image, _NAME, lost)


def _module_sets(image: Image, abi: int | None) -> RawSets:
    """There are no entries: the runtime finds kernels by a property set."""
    given = image.properties.encoded(abi) if abi else image.properties
    sets = {name: dict(values) for name, values in given.items()}
    listed = sets.get(set_names.KERNEL_NAMES, {})
    if missing := [name for name in image.kernels if name not in listed]:
        sets[set_names.KERNEL_NAMES] = listed | dict.fromkeys(missing, 1)
    return sets


def _record(image: Image, own: Mapping[str, Any]) -> codec.Image:
    sets = properties.parse(encode_name(own.get("image", "")))
    target = codec.text_value(conversion.triple_of(image.target, image.triple))
    ir_type = None if "arch" in own else own.get("ir_type", _IR_TYPES.get(image.code))
    values: dict[str, properties.Value]
    if ir_type is not None:
        name, values = codec.IR_SET, {"type": ir_type}
    else:
        stated = image.properties.get(set_names.REQUIREMENTS, {}).get("compile_target")
        arch = image.target if image.parsed_target.processor else own.get("arch", _text(stated))
        name, values = codec.NATIVE_SET, {"arch": codec.text_value(arch)}
    sets[name] = values | {"target": target} | sets.get(name, {})
    return codec.Image(ir_type is None, sets, image.payload.unpacked())


def _global_sets(images: Sequence[Image], modules: Sequence[codec.Module]) -> RawSets:
    """The runtime looks at native images only in an executable bundle."""
    owns = [(_own(image), image) for image in images if "state" in _own(image)]
    recorded = {(own["state"], own.get("global", "")): image for own, image in owns}
    if len(recorded) > 1:
        ((one, _), first), ((other, _), second), *_ = recorded.items()
        raise UsageError(
            f"{second.origin}: {_NAME} has one state and one set of global metadata, but this "
            f"image ({other}) differs from {first.origin} ({one})"
        )
    native = any(image.native for module in modules for image in module.images)
    state, rest = next(iter(recorded), ("executable" if native else "input", ""))
    sets = properties.parse(encode_name(rest))
    sets.setdefault(codec.GLOBAL_SET, {})["state"] = codec.STATES.index(state)
    return sets
