"""The kernels that `nvvm.annotations` names (llvm/docs/NVPTXUsage.rst, "Marking Functions").

That metadata marked NVIDIA's kernels before LLVM 20, and NVVM still writes it. Each of its nodes
is a function, followed by pairs of a key and a value.
"""

from collections.abc import Iterator

from ..base.errors import FormatError
from .bitstream import Block, Reader, Record
from .module import Module, text_of

METADATA_BLOCK = 15
_STRING_OLD, _VALUE, _NODE, _NAME, _DISTINCT_NODE, _OLD_NODE = 1, 2, 3, 4, 5, 8
_NAMED_NODE, _STRINGS = 10, 35
_WITHOUT_ID = (_NAME, 6, _NAMED_NODE, 36, 38, 39)  # also kinds, attachments and the index
_CST_CODE_NULL = 2
_KEY = b"kernel"


def annotated_kernels(module: Module) -> set[int]:
    """Return the ids of the functions whose annotation `kernel` is not zero."""
    marks = list(_Metadata(module).marks())
    zeros = {id_ for id_, one in module.constants() if one.code == _CST_CODE_NULL} if marks else ()
    return {function for function, flag in marks if function is not None and flag not in zeros}


class _Metadata:
    """As much of a module's metadata as annotations are made of, by id."""

    def __init__(self, module: Module) -> None:
        self._keys: set[int] = set()
        self._values: dict[int, int] = {}
        self._nodes: dict[int, Record] = {}
        self._annotations: set[int] = set()
        next_id, name = 0, b""
        for record in module.records_in(METADATA_BLOCK):
            code, operands, _ = record
            if code == _STRINGS:
                for text in _strings(record):
                    if text == _KEY:
                        self._keys.add(next_id)
                    next_id += 1
                continue
            if code == _NAME:
                name = text_of(operands)
            elif code == _NAMED_NODE and name == b"nvvm.annotations":
                self._annotations.update(operands)
            elif code == _STRING_OLD and text_of(operands) == _KEY:
                self._keys.add(next_id)
            elif code == _VALUE and len(operands) == 2:
                self._values[next_id] = operands[1]
            elif code in (_NODE, _DISTINCT_NODE, _OLD_NODE):
                self._nodes[next_id] = record
            if code not in _WITHOUT_ID:
                next_id += 1

    def marks(self) -> Iterator[tuple[int | None, int | None]]:
        """Yield the value ids of the function and of the flag, for each key `kernel`."""
        for annotation in self._annotations:
            if annotation not in self._nodes:
                raise FormatError(f"nvvm.annotations names metadata {annotation}, which is no node")
            code, operands, _ = self._nodes[annotation]
            values: list[int | None]
            if code == _OLD_NODE:  # before LLVM 3.6, a type and an id for each element
                ids = operands[1::2]
                values = list(ids)
            else:  # zero stands for null
                ids = [operand - 1 for operand in operands]
                values = [self._values.get(id_) for id_ in ids]
            pairs = zip(ids[1::2], values[2::2], strict=False)
            yield from ((values[0], flag) for key, flag in pairs if key in self._keys)


def _strings(record: Record) -> Iterator[bytes]:
    """Yield the strings of a record whose blob holds all their lengths, and then their bytes."""
    if len(record.operands) != 2 or record.blob is None:
        raise FormatError("bitcode holds a damaged record of metadata strings")
    count, offset = record.operands
    lengths = Reader(Block(METADATA_BLOCK, 2, record.blob.slice(0, offset, "metadata strings")))
    for _ in range(count):
        size = lengths.vbr(6)
        yield record.blob.slice(offset, size, "metadata string").read()
        offset += size
