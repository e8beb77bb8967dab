"""AdaptiveCpp's heterogeneous container format (include/hipSYCL/common/hcf_container.hpp).

A tree in lines of text, then a marker, then blobs that nodes name by start and size.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..base.errors import FormatError, UnsupportedError
from ..base.region import Region, decode_name

MARKER = "__acpp_hcf_binary_appendix"
MARKERS = (MARKER, "__hipsycl_hcf_binary_appendix")
FIRST_KEY = "object-id"
BINARY = "__binary"
MAX_DEPTH = 64

_MARKER_END = b"_hcf_binary_appendix"
_SPACE = " \t\r\v\f"


class Node(NamedTuple):
    """A node of the tree: its name, its keys with their values, and its children."""

    name: str
    values: list[tuple[str, str]]
    children: list["Node"]

    def get(self, key: str) -> str | None:
        """Return the first value of a key, or None."""
        return next((value for name, value in self.values if name == key), None)

    def child(self, name: str) -> "Node | None":
        """Return the first child with this name, or None."""
        return next((child for child in self.children if child.name == name), None)

    def listed(self, name: str) -> list["Node"]:
        """Return the items of a list, which are the children of the child with this name."""
        child = self.child(name)
        return child.children if child else []

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all below it, in the order of the text."""
        yield self
        for child in self.children:
            yield from child.walk()

    def holders(self) -> list["Node"]:
        """Return the nodes that have a blob, in the order of the text."""
        return [node for node in self.walk() if node.child(BINARY)]


class Hcf(NamedTuple):
    """A container: its tree, the text of the tree, and its blobs."""

    root: Node
    text: str
    marker: str
    blobs: list[Region]  # of `root.holders()`
    stored: Region


def _markers(data: Region) -> Iterator[tuple[int, str]]:
    offset = 0
    while (found := data.find(_MARKER_END, offset)) >= 0:
        offset = found + len(_MARKER_END)
        for marker in MARKERS:
            start = offset - len(marker)
            if start >= 0 and data.slice(start, len(marker), "marker").read() == marker.encode():
                yield start, marker


def has_marker(data: Region) -> bool:
    """Tell whether the bytes hold the marker that ends a container's text."""
    return any(_markers(data))


def parse(data: Region) -> Hcf:
    """Return the container that starts `data`. It states no size, and ends with its last blob."""
    end, marker = next(_markers(data), (0, ""))
    if not marker:
        raise FormatError("the HCF has no appendix marker: truncated or damaged")
    text = decode_name(data.head(end))
    root = parse_text(text)
    end += len(marker)
    appendix = data.slice(end, len(data) - end, "appendix")
    blobs = [_blob(node, appendix) for node in root.holders()]
    size = max((blob.start + len(blob) - data.start for blob in blobs), default=end)
    return Hcf(root, text, marker, blobs, data.slice(0, size, "HCF"))


def _blob(holder: Node, appendix: Region) -> Region:
    binary = holder.child(BINARY) or holder
    start, size = binary.get("start") or "", binary.get("size") or ""
    if not all(re.fullmatch("[0-9]{1,20}", number) for number in (start, size)):
        raise FormatError(f"HCF node {holder.name[:60]!r} has no decimal start and size")
    return appendix.slice(int(start), int(size), f"the blob of HCF node {holder.name[:60]!r}")


def find(data: Region) -> Iterator[Hcf]:
    """Yield the containers among a program's constants.

    A marker with no text before it is the runtime's own string, and is skipped.
    """
    done = 0
    for end, marker in _markers(data):
        if end < done:
            continue  # inside a blob
        text = data.buffer.rfind(b"\0", data.start + done, data.start + end) - data.start
        before = data.slice(0, end, "HCF text")
        start = before.find(f"{FIRST_KEY}=".encode(), max(text, done))
        done = end + len(marker)
        if start >= 0:
            found = parse(data.slice(start, len(data) - start, "HCF"))
            done = start + len(found.stored)
            yield found


def parse_text(text: str) -> Node:
    """Return the root of the tree that the text describes."""
    path = [Node("root", [], [])]
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip(_SPACE)
        if line.startswith("{."):
            if len(path) > MAX_DEPTH:
                raise UnsupportedError(f"HCF nodes are nested more than {MAX_DEPTH} deep")
            path.append(Node(line[2:], [], []))
            path[-2].children.append(path[-1])
        elif len(path) > 1 and line == f"}}.{path[-1].name}":
            path.pop()
        elif "=" in line:
            key, _, value = line.partition("=")
            path[-1].values.append((key, value))
        elif line:
            raise FormatError(
                f"HCF line {number}: {line[:60]!r} is no key=value, and opens or closes no node"
            )
    if len(path) > 1:
        raise FormatError(f"HCF node {path[-1].name[:60]!r} has no end")
    return path[0]


def build_text(root: Node) -> str:
    """Return the text of a tree, or raise `UnsupportedError` if it would not read back."""
    text = "".join(f"{line}\n" for line in _lines(root))
    if "\0" in text or _MARKER_END.decode() in text or parse_text(text) != root:
        raise UnsupportedError("HCF cannot hold a name with a line break, a NUL or outer spaces")
    return text


def _lines(node: Node) -> Iterator[str]:
    yield from (f"{key}={value}" for key, value in node.values)
    for child in node.children:
        yield f"{{.{child.name}"
        yield from _lines(child)
        yield f"}}.{child.name}"


def place_blobs(root: Node, sizes: list[int]) -> None:
    """Set the start and the size in each of `root.holders()`, so that the blobs stand in a row."""
    start = 0
    for holder, size in zip(root.holders(), sizes, strict=True):
        (holder.child(BINARY) or holder).values[:] = [("start", str(start)), ("size", str(size))]
        start += size
