"""Setting specialization constants by name."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...formats.base.errors import UsageError, within
from ...formats.code.scalars import STRUCT, UNTYPED, Slot
from ...formats.sycl.known import SpecConstant
from .image import Image
from .names import answers_to, demangle
from .values import encode, view_of

Leaves = Sequence[tuple[int, Slot]]  # each scalar's offset and type


def by_symbol(images: Iterable[Image], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values under the names that the property sets use."""
    known = list({name: None for image in images for name in image.properties.spec_constants})
    found = {}
    for name, value in values.items():
        matches = (
            [name] if name in known else [symbol for symbol in known if answers_to(symbol, name)]
        )
        if not matches:
            have = ", ".join(map(demangle, known)) or "none"
            raise UsageError(
                f"there is no specialization constant {name}; the kernel's images have {have}"
            )
        if len(matches) > 1:
            raise UsageError(f"{name} is ambiguous; choose one of {', '.join(matches)}")
        found[matches[0]] = value
    return found


def defaults_with(
    image: Image,
    values: Mapping[str, Any],
    native: Mapping[int, Slot],
    emulated: Mapping[str, Leaves] | None = None,
) -> bytes:
    """Return the bytes of all the image's constants, with `values` in place of the defaults.

    `native` and `emulated` give the types that the image's code shows, by id and by name.
    """
    blob = bytearray()
    for name, constant in image.properties.spec_constants.items():
        blob += constant.default or bytes(constant.size)
        if name in values:
            leaves = (emulated or {}).get(name) or [
                (offset, native.get(spec_id, Slot(UNTYPED, size)))
                for spec_id, offset, size in constant.leaves
            ]
            with within(f"the constant {demangle(name)}"):
                blob[constant.offset :] = _bytes(constant, values[name], leaves)
    return bytes(blob)


def _bytes(constant: SpecConstant, value: Any, leaves: Leaves) -> bytes:
    if not isinstance(value, list | tuple):
        whole = leaves[0][1] if len(leaves) == 1 else Slot(STRUCT, constant.size)
        # Bytes may come with or without the padding at the end.
        if (view := view_of(value)) is not None and view.ndim and view.nbytes == constant.size:
            return view.tobytes()
        return encode(value, whole).ljust(constant.size, b"\0")
    items = list(_flat(value))
    if len(items) > len(leaves) == 1 and leaves[0][1].kind == UNTYPED:
        raise UsageError(f"the image does not record its layout; give its {constant.size} bytes")
    if len(items) != len(leaves):
        raise UsageError(f"has {len(leaves)} scalars, but {len(items)} were given")
    data = bytearray(constant.size)
    for index, ((offset, slot), item) in enumerate(zip(leaves, items, strict=True)):
        with within(f"scalar {index}"):
            encoded = encode(item, slot)
        data[offset : offset + len(encoded)] = encoded
    return bytes(data)


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _flat(item)
    else:
        yield value


def by_id(
    image: Image, blob: bytes, given: Container[str], special: Mapping[int, bool | None]
) -> dict[int, bytes]:
    """Return the bytes of each native constant by its id, taken from `blob`.

    `special` has the constants that stand for the device. A constant that is not `given`, and has
    no recorded default, is left out, so that it keeps the default in the code.
    """
    values = {spec_id: bytes([bool(value)]) for spec_id, value in special.items()}
    for constant in image.properties.spec_constants.values():
        for spec_id, offset, size in (
            constant.leaves if constant.default or constant.name in given else ()
        ):
            values[spec_id] = blob[constant.offset + offset :][:size]
    return values
