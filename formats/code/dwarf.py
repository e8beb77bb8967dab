"""Where machine code's kernels are in the source, and their parameters' names (DWARF 2 to 5).

pyelftools decodes the programs and the entries. It cannot relocate a GPU's sections, nor read a
line table without `.debug_info`, which is all that `nvcc -lineinfo` writes; that is done here.
"""

import inspect
import io
import posixpath
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import construct as cs
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.structs import DWARFStructs

from ..base.errors import FormatError, OffbinError, UnsupportedError
from ..base.region import decode_name
from ..elf.debug_sections import DebugSections
from .usage import Location

_TEXT = cs.NullTerminated(cs.GreedyBytes)
_NOT_END = cs.Check(lambda this: this.path)
_LINE_HEADER = cs.Struct(
    "unit_length" / cs.Int32ul,
    "start" / cs.Tell,
    "version" / cs.Int16ul,
    cs.If(cs.this.version >= 5, cs.Padding(2)),
    "header_length" / cs.Int32ul,
    "after_length" / cs.Tell,
    "minimum_instruction_length" / cs.Int8ul,
    "maximum_operations_per_instruction"
    / cs.IfThenElse(cs.this.version >= 4, cs.Int8ul, cs.Computed(1)),
    "default_is_stmt" / cs.Int8ul,
    "line_base" / cs.Int8sl,
    "line_range" / cs.Int8ul,
    "opcode_base" / cs.Int8ul,
    cs.Padding(cs.this.opcode_base - 1),
    "file_entry" / cs.Computed(lambda _: []),
)
_OLD_FOLDERS = cs.GreedyRange(cs.Struct("path" / _TEXT, _NOT_END))
_OLD_FILES = cs.GreedyRange(
    cs.Struct("path" / _TEXT, _NOT_END, "folder" / cs.VarInt, cs.VarInt, cs.VarInt)
)
_FORMATS = cs.PrefixedArray(cs.Int8ul, cs.VarInt[2])
_FORM_STRP, _FORM_LINE_STRP = 0x0E, 0x1F
_FORMS = {
    0x05: cs.Int16ul,
    0x08: _TEXT,
    0x0B: cs.Int8ul,
    0x0F: cs.VarInt,
    0x1E: cs.Bytes(16),
    _FORM_STRP: cs.Int32ul,
    _FORM_LINE_STRP: cs.Int32ul,
}
_STRINGS = {_FORM_STRP: ".debug_str", _FORM_LINE_STRP: ".debug_line_str"}
_LNCT_PATH, _LNCT_DIRECTORY_INDEX = 1, 2
_FIRST_RESERVED_LENGTH = 0xFFFFFFF0
_ORIGINS = ("DW_AT_abstract_origin", "DW_AT_specification")
_SYMBOL_NAMES = ("DW_AT_linkage_name", "DW_AT_MIPS_linkage_name", "DW_AT_name")
_MAX_ORIGINS = 4


def locations(debug: DebugSections, kernels: Collection[str]) -> dict[str, Location]:
    """Return the line at which the code of each kernel starts, where the line table has it."""
    wanted, found = debug.addresses(kernels), {}
    table = debug.content(".debug_line")
    stream = io.BytesIO(table)
    structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
    with _reading(".debug_line"):
        while wanted and stream.tell() < len(table):
            header = _LINE_HEADER.parse_stream(stream)
            if header.unit_length >= _FIRST_RESERVED_LENGTH:
                raise UnsupportedError("its debug information is in the 64-bit format")
            start, end = header.after_length + header.header_length, header.start
            end += header.unit_length
            if not stream.tell() <= start <= end <= len(table):
                raise FormatError(".debug_line: a table does not fit: truncated or damaged")
            names = io.BytesIO(table[stream.tell() : start])
            files = _files(names, debug) if header.version >= 5 else _old_files(names)
            for _, _, _, row in LineProgram(header, stream, structs, start, end).get_entries():
                if row and row.address in wanted and row.line > 0 and not row.end_sequence:
                    path = posixpath.join(*map(decode_name, files[row.file]))
                    found[wanted.pop(row.address)] = Location(path, row.line)
            stream.seek(end)
    return found


def parameter_names(debug: DebugSections, kernels: Collection[str]) -> dict[str, list[str | None]]:
    """Return the names of the parameters of each kernel that `.debug_info` describes."""
    size = len(debug.content(".debug_info"))
    found: dict[str, list[str | None]] = {}
    if not size:
        return found
    with _reading(".debug_info"):
        entries = (entry for unit in _info(debug).iter_CUs() for entry in unit.iter_DIEs())
        names: list[str | None] | None = None
        depth = 0  # below the kernel whose parameters are gathered
        for entry in islice(entries, size):  # damage can make the links between them a circle
            if depth:
                if depth == 1 and names is not None and entry.tag == "DW_TAG_formal_parameter":
                    names.append(_name(entry, ("DW_AT_name",)))
                depth += bool(entry.has_children) - entry.is_null()
            elif len(found) == len(kernels):
                break
            elif entry.tag == "DW_TAG_subprogram" and "DW_AT_low_pc" in entry.attributes:
                name = _name(entry, _SYMBOL_NAMES)
                if name is not None and name in kernels:
                    names = found[name] = []
                    depth = 1 if entry.has_children else 0
    return found


@contextmanager
def _reading(section: str) -> Iterator[None]:
    try:
        yield
    except OffbinError:
        raise
    except Exception:  # pyelftools asserts, and indexes without a check
        raise FormatError(f"{section}: the debug information is damaged") from None


def _old_files(stream: io.BytesIO) -> list[tuple[bytes, ...]]:
    """Return each file as the parts of its path. Before version 5, numbers start at 1."""
    folders = [b"", *(one.path for one in _OLD_FOLDERS.parse_stream(stream))]
    stream.read(1)
    return [(b"",), *((folders[one.folder], one.path) for one in _OLD_FILES.parse_stream(stream))]


def _files(stream: io.BytesIO, debug: DebugSections) -> list[tuple[bytes, ...]]:
    """Return each file as the parts of its path. The first folder is the compiler's own."""
    folders = [one[_LNCT_PATH] for one in _entries(stream, debug)]
    return [
        (folders[0], folders[one.get(_LNCT_DIRECTORY_INDEX, 0)], one[_LNCT_PATH])
        for one in _entries(stream, debug)
    ]


def _entries(stream: io.BytesIO, debug: DebugSections) -> Iterator[dict[int, Any]]:
    formats = _FORMATS.parse_stream(stream)
    for _ in range(cs.VarInt.parse_stream(stream)):
        entry = {}
        for content, form in formats:
            value = _FORMS[form].parse_stream(stream)
            is_offset = form in _STRINGS and content == _LNCT_PATH
            entry[content] = debug.string(_STRINGS[form], value) if is_offset else value
        yield entry


def _info(debug: DebugSections) -> DWARFInfo:
    """Return pyelftools' reader. Its parameter `debug_str_sec` is for `.debug_str`, and so on."""
    sections: dict[str, Any] = {}
    for parameter in inspect.signature(DWARFInfo).parameters:
        if parameter.endswith("_sec"):
            data = debug.content(name := "." + parameter.removesuffix("_sec"))
            described = DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0)
            sections[parameter] = described if data else None
    return DWARFInfo(DwarfConfig(True, "x64", 8), **sections)


def _name(entry: Any, attributes: tuple[str, ...]) -> str | None:
    """Return the first of these attributes that an entry has, itself or by those it refers to."""
    chain = [entry]
    for _ in range(_MAX_ORIGINS):
        if link := next(filter(chain[-1].attributes.__contains__, _ORIGINS), None):
            chain.append(chain[-1].get_DIE_from_attribute(link))
    values = (one.attributes[a].value for a in attributes for one in chain if a in one.attributes)
    return next(map(decode_name, values), None)
