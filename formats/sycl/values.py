"""How each known property is encoded (sycl/doc/design/PropertySets.md).

Each key has one codec, for its stored and its readable form.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from construct import Int32sl, Int32ul, Int64ul, Struct

from ..base.errors import FormatError, within
from ..base.layout import Layout, Number, Record
from ..base.region import decode_name, encode_name
from . import architectures, aspects, conditions
from . import set_names as sets
from .properties import ByteArray, Value, parse_uint

_Item = TypeVar("_Item")

UINT32 = Layout("uint32", Number, Struct("value" / Int32ul))
UINT64 = Layout("uint64", Number, Struct("value" / Int64ul))
CONDITION_WORD = Layout("condition word", Number, Struct("value" / Int32sl))


class LeafRecord(NamedTuple):
    """One scalar of a specialization constant, or its padding."""

    ID: int
    Offset: int
    Size: int


SPEC_CONSTANT_LEAF = Layout(
    "specialization constant",
    LeafRecord,
    Struct("ID" / Int32ul, "Offset" / Int32ul, "Size" / Int32ul),
)


class SpecialConstantRecord(NamedTuple):
    """A boolean constant, and the aspect or architecture that decides it."""

    SpecID: int
    Value: int


SPECIAL_CONSTANT = Layout(
    "special constant", SpecialConstantRecord, Struct("SpecID" / Int32ul, "Value" / Int32ul)
)


class DeviceGlobalRecord(NamedTuple):
    """The size and the scope of a `device_global`."""

    Size: int
    DeviceImageScope: int


DEVICE_GLOBAL = Layout(
    "device global", DeviceGlobalRecord, Struct("Size" / Int32ul, "DeviceImageScope" / Int32ul)
)


class Codec(NamedTuple):
    """The conversions of one kind of value. The numbers that they also take are SYCL ABIs."""

    decode: Callable[[Value, int | None], Any]
    parse: Callable[[str], Any] | None = None  # from the readable form, where there is one
    encode: Callable[[Any, int], Value] | None = None
    renumber: Callable[[Value, int, int], Value] | None = None  # where it holds aspect numbers


class RemovedArguments(NamedTuple):
    """The arguments of a kernel that the compiler removed as unused.

    Attributes:
        arguments: the number of arguments before any were removed.
        removed: the positions of the removed ones, counted from 0.
    """

    arguments: int
    removed: tuple[int, ...]


class DeviceGlobal(NamedTuple):
    """A `device_global` variable of an image.

    Attributes:
        size: the size of its value, in bytes.
        image_scope: whether it has `device_image_scope`, so that its value lies in the image itself
            and not behind a pointer.
    """

    size: int
    image_scope: bool


def _array(value: Value) -> ByteArray:
    if not isinstance(value, ByteArray):
        raise FormatError("a byte array was expected")
    return value


def _records(layout: Layout[Record], value: Value) -> list[Record]:
    return layout.parse_table(_array(value).data)


def _numbers(layout: Layout[Number], value: Value) -> tuple[int, ...]:
    return tuple(number for (number,) in _records(layout, value))


def pack(layout: Layout[Number], numbers: Iterable[int]) -> ByteArray:
    """Return a byte array of numbers in this layout."""
    return ByteArray.of(b"".join(map(layout.pack, numbers)))


def pack_condition(condition: conditions.Condition, abi: int) -> ByteArray:
    """Return a condition as a byte array, with the aspect numbers of `abi`."""
    return pack(CONDITION_WORD, conditions.to_words(condition, abi))


def _one(records: Sequence[_Item]) -> _Item:
    if len(records) != 1:
        raise FormatError(f"one value was expected, not {len(records)}")
    return records[0]


def _number(value: Value, _abi: int | None) -> int:
    """Return a uint32. Older compilers wrote some as byte arrays, as PropertySets.md says."""
    return value if isinstance(value, int) else _one(_numbers(UINT32, value))


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _parse_role(text: str) -> bool:
    if text not in ("real", "stub"):
        raise FormatError(f"expected real or stub, found {text!r}")
    return text == "real"


def _parse_compile_target(text: str) -> str:
    name = text if text.startswith("spir64_") else architectures.canonical(text)
    if name is None:
        raise FormatError(f"unknown architecture {text!r}")
    return name


def _role(value: Value, _abi: int | None) -> bool:
    if value not in (0, 1):
        raise FormatError("expected 1 (real) or 0 (stub)")
    return value == 1


def _removed_arguments(value: Value, _abi: int | None) -> RemovedArguments:
    data, bits = _array(value)
    return RemovedArguments(bits, tuple(i for i in range(bits) if data[i >> 3] >> (i & 7) & 1))


@lru_cache(maxsize=256)  # thousands of variables have a few sizes
def _device_global(value: Value, _abi: int | None) -> DeviceGlobal:
    size, image_scope = _one(_records(DEVICE_GLOBAL, value))
    return DeviceGlobal(size, bool(image_scope))


def _list_of(layout: Layout[Number]) -> Codec:
    return Codec(
        lambda value, _: _numbers(layout, value),
        lambda text: tuple(parse_uint(word, layout.size * 8) for word in _words(text)),
        lambda numbers, _: pack(layout, numbers),
    )


def _special_constants(operator: int) -> Codec:
    return Codec(
        lambda value, abi: {
            spec_id: conditions.leaf(operator, [word], abi)
            for spec_id, word in _records(SPECIAL_CONSTANT, value)
        }
    )


def _renumber_special(value: Value, old: int, new: int) -> Value:
    pairs = _records(SPECIAL_CONSTANT, value)
    return ByteArray.of(
        b"".join(SPECIAL_CONSTANT.pack(i, aspects.renumber(n, old, new)) for i, n in pairs)
    )


NUMBER = Codec(_number, lambda text: parse_uint(text, 32), lambda number, _: int(number))
TEXT = Codec(
    lambda value, _: decode_name(_array(value).data).rstrip("\0"),
    str,
    lambda text, _: ByteArray.of(encode_name(text)),
)
ASPECTS = Codec(
    lambda value, abi: tuple(aspects.name_of(number, abi) for number in _numbers(UINT32, value)),
    lambda text: tuple(map(aspects.checked, _words(text))),
    lambda names, abi: pack(UINT32, [aspects.number_of(name, abi) for name in names]),
    lambda value, old, new: pack(
        UINT32, [aspects.renumber(number, old, new) for number in _numbers(UINT32, value)]
    ),
)
CONDITION = Codec(
    lambda value, abi: conditions.from_words(_numbers(CONDITION_WORD, value), abi),
    conditions.parse_condition,
    pack_condition,
    lambda value, old, new: pack(
        CONDITION_WORD, conditions.renumber(_numbers(CONDITION_WORD, value), old, new)
    ),
)

# By set, then by key. "" is any other key; a key that ends in "-" stands for its numbered forms,
# and one that starts with "@" for any name with that ending.
_CODECS: dict[str, dict[str, Codec]] = {
    sets.ADD_ON_IMAGE: {"": Codec(_role, _parse_role, lambda real, _: int(real))},
    sets.ADD_ON_IMAGES: {"": CONDITION},
    sets.ASSERT_USED: {"": NUMBER},
    sets.DEVICE_GLOBALS: {"": Codec(_device_global)},
    sets.DEVICELIB_MASK: {"DeviceLibReqMask": NUMBER},
    sets.DEVICELIB_METADATA: {"bfloat16": NUMBER},
    sets.EXPORTS: {"": NUMBER},
    sets.HOST_PIPES: {"": Codec(_number)},
    sets.IMPLICIT_LOCAL_ARG: {"": NUMBER},
    sets.IMPORTS: {"": NUMBER},
    sets.KERNEL_NAMES: {"": NUMBER},
    sets.MISC: {
        "idQueriesRange": NUMBER,
        "isEsimdImage": NUMBER,
        "optLevel": NUMBER,
        "sanUsed": TEXT,
        "specConstsReplacedWithDefault": NUMBER,
        "sycl-grf-size": NUMBER,
        "sycl-register-alloc-mode": NUMBER,
    },
    sets.PARAM_OPT: {"": Codec(_removed_arguments)},
    sets.PROGRAM_METADATA: {
        "@global_id_mapping": TEXT,
        "@max_work_group_size": _list_of(UINT32),
        "@reqd_sub_group_size": NUMBER,
        "@reqd_work_group_size": _list_of(UINT32),
        "@work_group_num_dim": NUMBER,
    },
    sets.REGISTERED_KERNELS: {"": TEXT},
    sets.REQUIREMENTS: {
        "aspects": ASPECTS,
        "compile_target": TEXT._replace(parse=_parse_compile_target),
        "condition-": CONDITION,
        "conditional-aspects-": ASPECTS,
        "fixed_target": ASPECTS,
        "joint_matrix": TEXT,
        "joint_matrix_mad": TEXT,
        "reqd_sub_group_size": NUMBER,
        "reqd_work_group_size": _list_of(UINT32),
        "reqd_work_group_size_uint64_t": _list_of(UINT64),
        "work_group_num_dim": NUMBER,
    },
    sets.SPEC_CONSTANTS: {"": Codec(lambda value, _: _records(SPEC_CONSTANT_LEAF, value))},
    sets.SPEC_DEFAULTS: {"": Codec(lambda value, _: _array(value).data)},
    sets.SPECIAL_CONSTANTS: {
        "architectures": _special_constants(conditions.ARCHITECTURE),
        "aspects": _special_constants(conditions.ASPECT)._replace(renumber=_renumber_special),
    },
    sets.VIRTUAL_FUNCTIONS: {"uses-virtual-functions-set": TEXT, "virtual-functions-set": TEXT},
}


def codec_of(name: str, key: str) -> Codec | None:
    """Return the codec for a key of the set with this name, or None if the key is unknown."""
    codecs = _CODECS.get(name, {})
    return (
        codecs.get(key)
        or codecs.get("")
        or codecs.get(key.rstrip("0123456789"))
        or codecs.get(key[key.rfind("@") :])
    )


def decode(name: str, key: str, value: Value, abi: int | None) -> Any:
    """Return the meaning of a known property. Any other comes back as it is."""
    codec = codec_of(name, key)
    with within(f"[{name}] {key}"):
        if not isinstance(value, str):
            return codec.decode(value, abi) if codec else value
        if codec is None or codec.parse is None:
            raise FormatError("this property has no readable form; write 1|number or 2|base64")
        return codec.parse(value)


def encode(name: str, key: str, value: Value, abi: int | None, new_abi: int) -> Value:
    """Return a value as `new_abi` stores it. If `abi` is None, aspect numbers stay as they are."""
    codec = codec_of(name, key)
    if isinstance(value, str):
        meaning = decode(name, key, value, abi)
    with within(f"[{name}] {key}"):
        if codec and codec.encode and isinstance(value, str):
            return codec.encode(meaning, new_abi)
        if codec and codec.renumber and abi is not None and abi != new_abi:
            return codec.renumber(value, abi, new_abi)
    return value
