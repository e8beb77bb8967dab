"""The wrapper as LLVM IR text (llvm/docs/LangRef.rst), for a driver that insists on compiling it.

Each block becomes a global. The module holds the payloads themselves, so it outlives its inputs.
LLVM's lexer takes any byte in a string but a quote and a backslash, so the payloads hardly grow,
and are never held in memory.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..base.block import TABLES, Block
from ..base.memory import WORD
from ..base.pieces import Piece, Span
from ..base.region import encode_name
from .builder import CONSTANTS, PAYLOAD_ALIGNMENT
from .structs import PAYLOAD_INDEX_SECTION
from .wrapper import PRIORITY


class Descriptor(NamedTuple):
    """The place of a descriptor in a block, and the symbol that names it."""

    name: str
    block: Block
    offset: int
    kind: str
    runtime: str  # the start of its functions' names, as in `__sycl_register_lib`


def build(
    blocks: Sequence[Block],
    descriptors: Sequence[Descriptor],
    triple: str,
    *,
    register: bool,
    export: bool,
) -> list[Piece]:
    """Return the text of the module.

    With `register`, it registers the descriptors when it is loaded; with `export`, their symbols
    are visible to other objects. A pointer leads into the latest block of its target's name, up to
    its own. If there is none, the name is that of a symbol which the linker defines.
    """
    pieces: list[Piece] = [f"; offload wrapper\ntarget triple = {_quoted(triple)}\n".encode()]
    globals_: dict[str, str] = {}
    lines, kept = [], []
    for number, block in enumerate(blocks):
        name = globals_[block.name] = f"@.offloading.{number}"
        for target in (group.target for group in block.pointers):
            if target not in globals_:
                globals_[target] = f"@{_quoted(target)}"
                lines.append(f"{globals_[target]} = external hidden constant i8")
        pieces.append(f"{name} = internal constant ".encode())
        pieces += [_words(block, globals_)] if block.pointers else _bytes(block)
        # Constants and tables name no section: the right one depends on -fPIC.
        section = "" if block.name in (CONSTANTS, TABLES) else f", section {_quoted(block.name)}"
        # The linker joins an empty block to a table of the program's, which must get no gap.
        pieces.append(f"{section}, align {PAYLOAD_ALIGNMENT if block.size else WORD}\n".encode())
        if block.name == PAYLOAD_INDEX_SECTION or not block.size:
            kept.append(f"ptr {name}")
    for descriptor in descriptors:
        start = f"@.offloading.{blocks.index(descriptor.block)}"
        lines.append(
            f"@{_quoted(descriptor.name)} = {'' if export else 'internal '}alias i8, "
            f"ptr getelementptr (i8, ptr {start}, i64 {descriptor.offset})"
        )
    lines += _list("llvm.used", "ptr", kept, ', section "llvm.metadata"')
    if register:
        lines += _calls(descriptors, "ctors", "reg", "register_lib")
        lines += _calls(descriptors, "dtors", "unreg", "unregister_lib")
    return [*pieces, "\n".join([*lines, ""]).encode()]


def _quoted(name: str) -> str:
    escaped = re.sub(rb"[^\w.$+-]", lambda match: b"\\%02X" % match[0][0], encode_name(name))
    return f'"{escaped.decode()}"'


def _list(name: str, type_: str, items: Sequence[str], end: str = "") -> list[str]:
    line = f"@{name} = appending global [{len(items)} x {type_}] [{', '.join(items)}]{end}"
    return [line] if items else []


def _calls(descriptors: Sequence[Descriptor], when: str, suffix: str, call: str) -> list[str]:
    runtimes = dict.fromkeys(descriptor.runtime for descriptor in descriptors)
    lines, items = [f"declare void @{runtime}_{call}(ptr)" for runtime in runtimes], []
    for kind, same in groupby(descriptors, lambda descriptor: descriptor.kind):
        function = f"@{kind}.descriptor_{suffix}"
        lines.append(f'define internal void {function}() section ".text.startup" {{')
        lines += [f"  call void @{d.runtime}_{call}(ptr @{_quoted(d.name)})" for d in same]
        lines += ["  ret void", "}"]
        items.append(f"{{ i32, ptr, ptr }} {{ i32 {PRIORITY}, ptr {function}, ptr null }}")
    return lines + _list(f"llvm.global_{when}", "{ i32, ptr, ptr }", items)


def _words(block: Block, globals_: dict[str, str]) -> bytes:
    """Return the type and value of a block with pointers, which is made of whole words."""
    data = b"".join(piece for piece in block.pieces if isinstance(piece, bytes))
    values = struct.unpack(f"<{block.size // WORD}q", data)
    texts = {value: f"ptr inttoptr (i64 {value} to ptr)" for value in set(values)} | {0: "ptr null"}
    words = list(map(texts.__getitem__, values))
    for target, slots, offsets in block.pointers:
        start = f"ptr getelementptr (i8, ptr {globals_[target]}, i64 "
        for slot, offset in zip(slots, offsets, strict=True):
            words[slot // WORD] = f"{start}{offset})"
    return f"[{len(words)} x ptr] [{', '.join(words)}]".encode()


def _bytes(block: Block) -> list[Piece]:
    """Return the type and value of a block without pointers.

    Each payload is an array of its own, so that the compiler copies one at a time.
    """
    parts: list[Piece] = []
    for in_memory, run in groupby(block.pieces, lambda piece: isinstance(piece, bytes)):
        same = list(run)
        parts += [b"".join(same)] if in_memory else same  # type: ignore[arg-type]
    types = [f"[{len(part)} x i8]" for part in parts]
    pieces: list[Piece] = []
    before = f"<{{ {', '.join(types)} }}> <{{ "
    for type_, part in zip(types, parts, strict=True):
        content = _escape(part) if isinstance(part, bytes) else _Escaped(part)
        pieces += [f'{before}{type_} c"'.encode(), content]
        before = '", '
    return [*pieces, b'" }>'] if parts else [b"[0 x i8] zeroinitializer"]


def _escape(data: bytes) -> bytes:
    return data.replace(b"\\", b"\\5C").replace(b'"', b"\\22")


class _Escaped:
    lane = None

    def __init__(self, span: Span) -> None:
        self._span = span
        self.size = span.size

    def __len__(self) -> int:
        chunks = map(bytes, self._span.chunks())
        return sum(3 * len(c) - 2 * len(c.translate(None, b'\\"')) for c in chunks)

    def chunks(self) -> Iterator[bytes]:
        return (_escape(bytes(chunk)) for chunk in self._span.chunks())
