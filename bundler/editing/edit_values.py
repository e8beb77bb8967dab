"""Images with other properties, or with other defaults of their specialization constants."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...formats.base.errors import UnsupportedError, UsageError, suggestion, within
from ...formats.code.scalars import Slot
from ...formats.code.spirv_module import SpirvModule
from ...formats.sycl import set_names, values
from ...formats.sycl.properties import ByteArray, RawSets, Value, parse_uint, parse_value
from ...formats.sycl.sets import PropertySets
from ...formats.sycl.structs import VERSION_OF_ABI
from ..model import constants
from ..model.file import FatBinary
from ..model.image import Image
from ..model.names import demangle
from ..model.payload import Payload
from ..targets.target import Kind

Given = Value | bytes


def with_properties(
    images: Sequence[Image], assigned: Mapping[str, Given], unset: Sequence[str]
) -> list[Image]:
    """Return the images with properties set and removed, each named as `SET/NAME`."""
    if not (assigned or unset):
        return list(images)
    for image in images:
        if image.kind != Kind.SYCL or image.before_link:
            raise UsageError(
                f"image {image.index} has no properties: only SYCL images do, after the device link"
            )
    present = list({name: None for image in images for name in image.properties})
    contents = [_raw(image) for image in images]
    for path in unset:
        name, key = _split(path, present)
        if not sum(_remove(sets, name, key) for sets in contents):
            keys = {demangle(k): None for i in images for k in i.properties.get(name, ())}
            raise UsageError(f"no chosen image has {path}{suggestion(key, list(keys))}")
    for path, given in assigned.items():
        name, key = _split(path, present)
        if not key:
            raise UsageError(f"{path} is a set; name a property in it, as SET/NAME=VALUE")
        for image, sets in zip(images, contents, strict=True):
            if name == set_names.SPEC_DEFAULTS and image.code == "spirv":
                raise UsageError("SPIR-V holds the defaults itself; change them with --constant")
            own = _stored_key(sets.setdefault(name, {}), key)
            sets[name][own] = _value(name, own, given, image.sycl_abi)
    return [_with_sets(image, sets) for image, sets in zip(images, contents, strict=True)]


def names_set(paths: Iterable[str], name: str) -> bool:
    """Return whether one of the paths, each `SET/NAME`, leads into the known set `name`."""
    return any(full.startswith(f"{name}/") for path in paths for full in (path, f"SYCL/{path}"))


def _raw(image: Image) -> RawSets:
    return {name: dict(own) for name, own in image.properties.items()}


def _with_sets(image: Image, sets: RawSets) -> Image:
    if sets == _raw(image):
        return image
    properties = PropertySets(sets, image.sycl_abi, f"image {image.index}")
    _ = properties.requirements, properties.spec_constants, properties.add_on
    return replace(image, properties=properties)


def _split(path: str, present: list[str]) -> tuple[str, str]:
    """Return the set and the key of `SET/NAME`; the key is "" for a whole set.

    Both may hold "/", and `SYCL/` may be left out.
    """
    known = sorted({*present, *set_names.ALL}, key=len, reverse=True)
    for full in (path, f"SYCL/{path}"):
        for name in known:
            if f"{full}/".startswith(f"{name}/"):
                return name, full[len(name) + 1 :]
    name, _, key = path.rpartition("/")
    # The runtime ignores a set that it does not know, so a slip would go unnoticed.
    if not (name and key) or name.startswith("SYCL") or "/" not in name:
        bare = [one.removeprefix("SYCL/") for one in known]
        raise UsageError(
            f"{path} names no known property set, and a set of your own needs a prefix, as in "
            f"ACME/notes/NAME{suggestion((name or key).removeprefix('SYCL/'), bare)}"
        )
    return name, key


def _stored_key(own: Mapping[str, Value], key: str) -> str:
    """Return the key as it is stored, since `props` prints names demangled."""
    matches = [key] if key in own else [stored for stored in own if demangle(stored) == key]
    if len(matches) > 1:
        raise UsageError(f"{key} is ambiguous; choose one of {', '.join(matches)}")
    return matches[0] if matches else key


def _remove(sets: RawSets, name: str, key: str) -> bool:
    if name not in sets or (key and sets[name].pop(_stored_key(sets[name], key), None) is None):
        return False
    if not (key and sets[name]):
        del sets[name]
    return True


def _value(name: str, key: str, given: Given, abi: int | None) -> Value:
    value = _parsed(name, key, given) if isinstance(given, str) else given
    if isinstance(value, bytes):
        value = ByteArray.of(value)
    forms = {
        values.encode(name, key, value, one, one) for one in ([abi] if abi else VERSION_OF_ABI)
    }
    if len(forms) > 1:
        raise UsageError(f"[{name}] {key}: the file does not record how it numbers aspects")
    stored = forms.pop()
    values.decode(name, key, stored, abi)
    return stored


def _parsed(name: str, key: str, text: str) -> Given:
    """Return the value that a text spells, or the text itself if that is a readable form."""
    codec = values.codec_of(name, key)
    with within(f"[{name}] {key}"):
        if re.match(r"[12]\|", text):
            return parse_value(text)
        if text.startswith("hex:"):
            try:
                return bytes.fromhex(text.removeprefix("hex:"))
            except ValueError:
                raise UsageError(f"{text!r} is no row of hexadecimal bytes") from None
        if codec and codec.parse:
            return "" if text == "none" and codec is values.ASPECTS else text
        if codec or not text.isdecimal():
            raise UsageError(
                f"give {'' if codec else 'a number, '}hex:BYTES or a .prop file's form"
            )
        return parse_uint(text, 32)


def with_constants(
    fat: FatBinary, images: Sequence[Image], given: Mapping[str, Any]
) -> list[Image]:
    """Return the images with other defaults for specialization constants, given by name."""
    wanted = constants.by_symbol(images, given)
    holders = {image for image in images if wanted.keys() & image.properties.spec_constants}
    kernels = {kernel for image in holders for kernel in image.kernels}
    for image in fat.images:
        if image.properties.has_frozen_constants and not kernels.isdisjoint(image.kernels):
            raise UnsupportedError(
                f"image {image.index} has the old defaults compiled in, "
                "and the runtime prefers it; remove it first"
            )
    layouts = _layouts(fat, wanted) if any(image.code != "spirv" for image in holders) else {}
    return [_with_defaults(i, wanted, layouts) if i in holders else i for i in images]


def _layouts(fat: FatBinary, wanted: Mapping[str, Any]) -> dict[str, constants.Leaves]:
    """Return the constants' types from the file's SPIR-V, as native code does not show them."""
    layouts: dict[str, constants.Leaves] = {}
    for image in fat.images:
        own = image.properties.spec_constants
        if (names := (wanted.keys() & own) - layouts.keys()) and image.code == "spirv":
            with within(image.origin):
                types = SpirvModule(image.payload.read()).constant_types()
            for name in names:
                if all(leaf.id in types for leaf in own[name].leaves):
                    layouts[name] = [(leaf.offset, types[leaf.id]) for leaf in own[name].leaves]
    return layouts


def _with_defaults(
    image: Image, wanted: Mapping[str, Any], layouts: Mapping[str, constants.Leaves]
) -> Image:
    own, sets = image.properties.spec_constants, _raw(image)
    with within(f"image {image.index}"):
        if image.code in ("bitcode", "ir"):
            raise UnsupportedError("a default in LLVM IR cannot be edited; use `offbin link`")
        module = SpirvModule(image.payload.read()) if image.code == "spirv" else None
        native: dict[int, Slot] = module.constant_types() if module else {}
        blob = constants.defaults_with(image, wanted, native, None if native else layouts)
        defaults = sets.get(set_names.SPEC_DEFAULTS, {})
        if not (native or defaults):
            raise UnsupportedError("it stores no defaults")
        for key, old in defaults.items():
            if key == "all" and isinstance(old, ByteArray):
                defaults[key] = ByteArray.of(blob + old.data[len(blob) :])
            elif key in wanted and key in own:
                defaults[key] = ByteArray.of(blob[own[key].offset :][: own[key].size])
        result = _with_sets(image, sets)
        if not (module and native):
            return result
        ids = {leaf.id for name in wanted.keys() & own for leaf in own[name].leaves}
        by_id = constants.by_id(image, blob, wanted, {})
        code = module.with_constants({spec_id: by_id[spec_id] for spec_id in ids})
    return replace(result, payload=Payload(code, origin=image.origin))
