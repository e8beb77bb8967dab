"""Property sets as stored, and their text form, the .prop file (llvm/Support/PropertySetIO.h)."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from construct import Int64ul, Struct

from ..base.errors import FormatError, OffbinError, UnsupportedError
from ..base.layout import RawLayout
from ..base.region import encode_name
from . import set_names

BYTE_ARRAY_HEAD = RawLayout("byte array", Struct("bits" / Int64ul))
_HEAD = BYTE_ARRAY_HEAD.size
_KINDS = {"=1": "1", "=2": "2"}  # what comes before the bar in `key=1|7`
_KNOWN_SETS = {name.lower(): name for name in set_names.ALL}
_SETS_OF_BARE_KEYS = set_names.ALL - {set_names.REGISTERED_KERNELS}


class ByteArray(NamedTuple):
    """The raw value of a property that is an array of bytes.

    Attributes:
        data: the bytes.
        bits: their length in bits. In a bit mask, this is the number of flags.
    """

    data: bytes
    bits: int

    @classmethod
    def of(cls, data: bytes) -> "ByteArray":
        """Make an array of whole bytes.

        Args:
            data: the bytes.

        Returns:
            The array, with eight bits for each byte.
        """
        return cls(data, len(data) * 8)

    @classmethod
    def parse(cls, stored: bytes) -> "ByteArray":
        """Read an array in its stored form.

        Args:
            stored: the length in bits as eight bytes, then the data. Further bytes are ignored.

        Returns:
            The array.

        Raises:
            FormatError: there are fewer bytes than the length needs.
        """
        if len(stored) < _HEAD:
            raise FormatError(f"a byte array of {len(stored)} bytes lacks its {_HEAD}-byte length")
        (bits,) = BYTE_ARRAY_HEAD.unpack_from(stored)
        end = _HEAD + (bits + 7) // 8
        if end > len(stored):
            raise FormatError(
                f"a byte array claims {bits} bits but has {len(stored) - _HEAD} bytes"
            )
        return tuple.__new__(cls, (stored[_HEAD:end], bits))  # at half the cost of `cls`

    def build(self) -> bytes:
        """Write the array in its stored form.

        Returns:
            The length in bits as eight bytes, then the data.

        Raises:
            FormatError: `bits` does not match the length of `data`.
        """
        if len(self.data) != (self.bits + 7) // 8:
            raise FormatError(f"a byte array of {self.bits} bits has {len(self.data)} bytes")
        return BYTE_ARRAY_HEAD.pack(self.bits) + self.data


class CString(NamedTuple):
    """The runtime's third property type, which no compiler writes and no .prop file can hold."""

    data: bytes


# A str is a value in its readable form, such as "fp64, atomic64". It is encoded when the
# SYCL ABI, which decides the aspect numbers, is known.
Value = int | ByteArray | CString | str
RawSets = dict[str, dict[str, Value]]


def decode_base64(digits: str) -> bytes:
    """Decode LLVM's variant of base64: no padding, and the least significant bits first."""
    try:
        data = a2b_base64("A" * (-len(digits) % 4) + digits[::-1], strict_mode=True)
    except ValueError:
        raise FormatError("the value is not in LLVM's base64 form") from None
    return data[::-1][: len(digits) * 6 // 8]


def encode_base64(data: bytes) -> str:
    """Encode bytes in LLVM's variant of base64."""
    digits = b2a_base64(bytes(-len(data) % 3) + data[::-1], newline=False)
    return digits[::-1][: (len(data) * 8 + 5) // 6].decode()


def parse(data: bytes) -> RawSets:
    """Return the sets of a .prop file. Those of one name are merged, if no key has two values."""
    from ..base import text  # a listing reads no text

    sets: RawSets = {}
    name, values, has_bare_keys = "", None, False
    for number, line in enumerate(text.lines(data), 1):
        try:
            # A registered name such as `f<operator==>` may hold "=" itself.
            head, _, digits = line.rpartition("|")
            if (kind := _KINDS.get(head[-2:])) and "]" not in digits:
                key, value = head[:-2], _stored_value(kind, digits.rstrip())
            elif (name_there := _set_name(line)) is not None:
                name, values = name_there, sets.setdefault(name_there, {})
                # In these sets, a key with outer spaces would be an unknown one, and be ignored.
                has_bare_keys = name in _SETS_OF_BARE_KEYS
                continue
            elif line.strip():
                key, value = _readable_property(line)
            else:
                continue
            if values is None:
                raise FormatError("a property comes before any [set name] line")
            if has_bare_keys:
                key = key.strip()
            if (known := values.setdefault(key, value)) is not value and known != value:
                raise FormatError(f"[{name}] {key} is given again, with another value")
        except OffbinError as error:
            raise error.at(f"line {number}") from None
    return sets


def _readable_property(line: str) -> tuple[str, Value]:
    """Return the key and the value of a line that a person wrote, with spaces or in words."""
    key, equals, value = line.rpartition("=")
    if not equals or ("|" in line and "=" in key):
        raise FormatError(f"expected [set name] or key=value, found {line.strip()[:60]!r}")
    value = value.strip()
    return key.strip(), parse_value(value) if value[1:2] == "|" else value


@lru_cache(maxsize=64)
def _set_name(line: str) -> str | None:
    """Return the name of the set that a line opens, if it does.

    One that is nearly that of a known set is refused: the runtime would ignore such a set, and
    with it all that it requires.
    """
    bare = line.strip()
    if not (bare.startswith("[") and bare.endswith("]")):
        return None
    name = bare[1:-1]
    known = _KNOWN_SETS.get(" ".join(name.lower().split()), name)
    if known != name:
        raise FormatError(f"the runtime would ignore the set [{name}]; write [{known}]")
    return name


def parse_value(value: str) -> Value:
    """Return the value that `1|number` or `2|base64` stands for."""
    return _stored_value(value[0], value[2:])


@lru_cache(maxsize=1024)  # the images of one program share most of their values
def _stored_value(kind: str, digits: str) -> Value:
    if kind == "2":
        return ByteArray.parse(decode_base64(digits))
    if kind == "1":
        return parse_uint(digits, 32)
    raise FormatError(f"unknown property type {kind}; 1 is a number and 2 a byte array")


def parse_uint(digits: str, bits: int) -> int:
    """Return a decimal number, or raise `FormatError` unless it is one that fits in `bits`."""
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 20) or int(digits) >> bits:
        raise FormatError(f"{digits[:60]!r} is no unsigned {bits}-bit number")
    return int(digits)


def build(sets: Mapping[str, Mapping[str, Value]]) -> bytes:
    """Return the .prop file of these sets."""
    lines = []
    for name, values in sets.items():
        lines.append(f"[{name}]\n")
        for key, value in values.items():
            if isinstance(value, CString):
                raise UnsupportedError(
                    f"[{name}] {key}: a .prop file cannot hold a string property"
                )
            lines.append(f"{key}={_build_value(value)}\n")
    result = "".join(lines)
    if result.count("\n") != len(lines) or "\r" in result or "\0" in result:
        raise UnsupportedError("a .prop file cannot hold a name with a line break or a NUL")
    return encode_name(result)


@lru_cache(maxsize=1024)
def _build_value(value: int | ByteArray | str) -> str:
    if isinstance(value, int):
        return f"1|{value:d}"
    if isinstance(value, ByteArray):
        return f"2|{encode_base64(value.build())}"
    return value
