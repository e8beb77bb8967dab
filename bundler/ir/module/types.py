"""Sizes and offsets of types under a module's data layout, and the bytes of constants."""

import struct
from typing import NamedTuple

from ....formats.base.errors import UnsupportedError
from ....formats.base.region import align
from . import tokens
from .index import Module

_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
# The alignments in bits that hold where the data layout is silent (LangRef, "Data Layout").
_DEFAULT_ALIGNMENTS = {"i1": 8, "i64": 32}
_MAX_DEPTH = 64
_MAX_SIZE = 1 << 24


class Shape(NamedTuple):
    """The layout of a type in memory."""

    type: str
    size: int  # with its tail padding
    alignment: int
    members: tuple[tuple[int, "Shape"], ...] | None = None  # by offset; None for a scalar
    is_struct: bool = False


class Types:
    """The layouts of one module's types, worked out as they are asked for."""

    def __init__(self, module: Module) -> None:
        self._named = module.types
        self._specs = {
            name: [int(n) for n in numbers if n.isdigit()]
            for name, *numbers in (spec.split(":") for spec in module.data_layout.split("-"))
        }
        self._shapes: dict[str, Shape] = {}

    def shape(self, text: str, depth: int = 0) -> Shape:
        """Return the layout of a type, given as IR text."""
        if text not in self._shapes:
            if depth > _MAX_DEPTH:
                raise UnsupportedError(f"the type {text} is nested more than {_MAX_DEPTH} deep")
            self._shapes[text] = self._measure(text, depth + 1)
        return self._shapes[text]

    def _alignment(self, kind: str, bits: int) -> int:
        natural = 1 << (max(bits, 8) - 1).bit_length()
        stated = self._specs.get(f"{kind}{bits}")
        return (stated[0] if stated else _DEFAULT_ALIGNMENTS.get(f"{kind}{bits}", natural)) // 8

    def _measure(self, text: str, depth: int) -> Shape:
        if text in self._named:
            body = self._named[text][len(text) + len(" = type ") :]
            return self.shape(body, depth)._replace(type=text)
        if text.startswith(("{", "<{")):
            packed = text[0] == "<"
            fields = [
                self.shape(item, depth) for item in tokens.items(text[1 + packed : -1 - packed])
            ]
            return _struct(text, fields, packed)
        if text[0] in "[<":
            count, _, element_text = text[1:-1].partition(" x ")
            element = self.shape(element_text, depth)
            size = int(count) * element.size
            if max(size, int(count)) > _MAX_SIZE:
                raise UnsupportedError(f"the type {text} is larger than {_MAX_SIZE >> 20} MiB")
            alignment = element.alignment if text[0] == "[" else self._alignment("v", size * 8)
            members = tuple((index * element.size, element) for index in range(int(count)))
            return Shape(text, align(size, alignment), alignment, members)
        if text.startswith("ptr"):
            space = text.partition("(")[2][:-1]
            bits, *_ = self._specs.get(f"p{space}") or self._specs.get("p") or [64]
            return Shape(text, bits // 8, bits // 8)
        bits = _FLOAT_BITS.get(text) or (int(text[1:]) if text[1:].isdigit() else 0)
        if not bits:
            raise UnsupportedError(f"the size of the type {text} is not known")
        alignment = self._alignment("f" if text in _FLOAT_BITS else "i", bits)
        return Shape(text, align((bits + 7) // 8, alignment), alignment)

    def constant_bytes(self, shape: Shape, value: str, blank: bytes = b"\0") -> bytes:
        """Return a constant as it lies in memory, with the byte `blank` for what is undefined."""
        if value in ("zeroinitializer", "null"):
            return bytes(shape.size)
        if value in ("undef", "poison"):
            return blank * shape.size
        if value.startswith('c"'):
            return tokens.unescape(value[1:])
        if shape.members is None:
            return _scalar_bytes(shape, value)
        if value.startswith("splat ("):
            operands = [value[len("splat (") : -1]] * len(shape.members)
        else:
            bracket = 2 if value.startswith("<{") else 1
            operands = tokens.items(value[bracket:-bracket])
        data = bytearray(blank * shape.size)
        for (offset, member), operand in zip(shape.members, operands, strict=True):
            text = " ".join(tokens.leading_type(tokens.words(operand))[1])
            data[offset : offset + member.size] = self.constant_bytes(member, text, blank)
        return bytes(data)


def _struct(text: str, fields: list[Shape], packed: bool) -> Shape:
    members, end = [], 0
    for field in fields:
        start = end if packed else align(end, field.alignment)
        members.append((start, field))
        end = start + field.size
    if end > _MAX_SIZE:
        raise UnsupportedError(f"a structure is larger than {_MAX_SIZE >> 20} MiB")
    alignment = 1 if packed else max((field.alignment for field in fields), default=1)
    return Shape(text, align(end, alignment), alignment, tuple(members), is_struct=True)


def _scalar_bytes(shape: Shape, value: str) -> bytes:
    try:
        if value.startswith(("0xH", "0xR")):  # the bits of a half or a bfloat
            return bytes.fromhex(value[3:])[::-1]
        if shape.type in _FLOAT_BITS:
            # In hexadecimal, a float too is written as the bits of a double.
            exact = value.startswith("0x")
            number = struct.unpack(">d", int(value, 16).to_bytes(8))[0] if exact else float(value)
            return struct.pack("<f" if shape.type == "float" else "<d", number)
        integer = int({"true": "1", "false": "0"}.get(value, value))
    except ValueError:
        raise UnsupportedError(f"{shape.type} {value} is no plain number") from None
    return (integer % (1 << shape.size * 8)).to_bytes(shape.size, "little")
