"""What compilers and headers put into names, and that changes with the build and not the kernel.

Such a mark is a hash of the build folder, a random number, or the list of architectures.
"""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..base import limits
from ..base.region import Region, decode_name, encode_name
from ..elf import structs as elf
from ..elf.file import SectionTable

_SHT_CUDA_MERCURY_SYMTAB = 0x70000085  # a second table of symbols, from sm_100 on
_SYMBOL_TABLES = (elf.SHT_SYMTAB, _SHT_CUDA_MERCURY_SYMTAB)
_SHT_CUDA_MEMORY = (0x70000007, 0x70000009, 0x7000000A, 0x70000015)  # NOBITS, in relocatable code
# The sections whose order and content follow from the names.
_OF_NAMES = (elf.SHT_HASH, elf.SHT_GNU_HASH, elf.SHT_STRTAB, elf.SHT_DYNSYM)
_WITHOUT_CONTENT = frozenset((*_OF_NAMES, *_SHT_CUDA_MEMORY, elf.SHT_NOBITS))
_SECTION_FIELDS = ("sh_type", "sh_flags", "sh_link", "sh_info", "sh_addralign")
_SYMBOL_FIELDS = ("st_info", "st_other", "st_shndx", "st_value", "st_size")


class _Mark(NamedTuple):
    """One kind of mark: a pattern that each has, and what sets all of them in a text to zero."""

    sign: re.Pattern[bytes]
    clear: Callable[[bytes], bytes]


def _number(sign: bytes, number: bytes) -> _Mark:
    """Return the mark that is a `number` after `sign`, in a name that does not state its length."""
    pattern = re.compile(sign + number)
    return _Mark(pattern, lambda text: pattern.sub(sign + b"0", text))


def _identifier(sign: bytes, plain: Callable[[bytes], bytes | None]) -> _Mark:
    """Return the mark that is one identifier of a mangled name, and starts with `sign`.

    The identifier is replaced and never dropped, as substitutions count the parts before them.
    """

    def next_one(text: bytes, offset: int) -> tuple[int, int, bytes] | None:
        """Return where the next one starts and ends, with its length, and what replaces it."""
        start = text.find(sign, offset)
        while start >= 0:
            # The identifier before it may end in digits, so only trying tells the length.
            for first in range(max(start - 3, offset), start):
                digits = text[first:start]
                if digits.isdigit() and (name := plain(text[start : start + int(digits)])):
                    return first, start + int(digits), b"%d%s" % (len(name), name)
            start = text.find(sign, start + 1)
        return None

    def clear(text: bytes) -> bytes:
        if not (found := next_one(text, 0)):
            return text
        # Most texts have one such identifier, thousands of times.
        start, end, first = found
        stretches = text.split(text[start:end])
        if len(stretches) - 1 == text.count(sign):
            return first.join(stretches)
        pieces, done = [], 0
        while found:
            start, end, name = found
            pieces += [text[done:start], name]
            done, found = end, next_one(text, end)
        return b"".join([*pieces, text[done:]])

    return _Mark(re.compile(sign), clear)


@lru_cache(maxsize=256)
def _plain_source(name: bytes) -> bytes | None:
    """Return nvcc's name for a source with only the file's name left, or None if it is none.

    Before that stands a hash of the path. After it come the first name that the source exports or
    its hash, and at times the id of the compiler's process.
    """
    found = re.match(rb"(_GLOBAL__N_|_INTERNAL|)_[0-9a-f]{8}_(\d{1,3})_", name)
    end = found.end() + int(found[2]) if found else 0
    if not (found and re.fullmatch(rb"_\w{1,8}(_\d+)?", name[end:])):
        return None
    return b"%s_00000000_%s_%s_00000000" % (found[1], found[2], name[found.end() : end])


def _plain_statics(text: bytes) -> bytes:
    """Clear the name of the source that `-rdc` puts before each static name."""

    def plain(found: re.Match[bytes]) -> bytes:
        length = int(found[1])
        name = _plain_source(found[2][:length])
        return b"__nv_static_%d_%s%s" % (len(name), name, found[2][length:]) if name else found[0]

    return re.sub(rb"__nv_static_(\d{1,3})_(\w+)", plain, text)


def _namespace(sign: bytes) -> _Mark:
    """Return the mark that is an inline namespace, of a library's version and architectures."""
    pattern = re.compile(sign + rb"\d{6,}(_SM)?(_\d+)*(_NS)?")
    return _identifier(sign, lambda name: b"_V_0" if pattern.fullmatch(name) else None)


_OF_NVCC = (
    _Mark(re.compile(b"__nv_static_"), _plain_statics),
    _identifier(b"_GLOBAL__N__", _plain_source),
    _identifier(b"_INTERNAL_", _plain_source),
    *map(_namespace, (b"CUB_", b"THRUST_", b"_V_")),
)
_OF_CLANG = (
    _number(b"__hip_cuid_", rb"[0-9a-f]{8,16}"),  # a hash of the path and the options
    _number(b"__omp_offloading_", rb"[0-9a-f]+_[0-9a-f]+(?=_)"),  # the source's device and inode
    _number(b"uid", rb"[0-9a-f]{16}(?=___)"),  # DPC++: random
)
_MARKS = (*_OF_NVCC, *_OF_CLANG, _namespace(b"ROCPRIM_"))
_ANY_SIGN = re.compile("|".join(mark.sign.pattern.decode() for mark in _MARKS))


def unmarked_name(name: str) -> str:
    """Return the name with each mark set to zero. A mangled name still demangles."""
    return decode_name(unmarked_text(encode_name(name))) if _ANY_SIGN.search(name) else name


def marks_in(text: bytes, marks: Sequence[_Mark] = _MARKS) -> list[_Mark]:
    """Return the kinds of mark that a text has, which spares a search of each of its parts."""
    return [mark for mark in marks if mark.sign.search(text)]


def unmarked_text(text: bytes, marks: Sequence[_Mark] | None = None) -> bytes:
    """Return a text, such as PTX, with each mark in its names set to zero."""
    for mark in marks_in(text) if marks is None else marks:
        text = mark.clear(text)
    return text


def unmarked_code(data: Region) -> Iterator[bytes | memoryview]:
    """Yield bytes that are equal for two images if only their marks differ."""
    header = elf.EHDR.parse(data) if data.head(len(elf.MAGIC)) == elf.MAGIC else None
    # The vendors' own types of file keep whole images in their sections.
    if not header or header.e_type > elf.ET_DYN or not header.e_shoff:
        yield unmarked_text(data.read())
        return
    sections = SectionTable(data)
    static = sections.index_of(elf.SHT_SYMTAB)
    symbols = sections.index_of(elf.SHT_DYNSYM) if static is None else static
    names = b"" if symbols is None else sections.content(sections.header(symbols).sh_link).read()
    # AMD's namespaces hold only a version, which comes with other code anyway.
    possible = _OF_CLANG if header.e_machine == elf.EM_AMDGPU else (*_OF_NVCC, *_OF_CLANG)
    marks = marks_in(names, possible)
    if symbols is None or not marks:
        yield data.view()
        return
    yield repr((data.head(16), header.e_type, header.e_machine, header.e_flags)).encode()
    if static is None:
        yield _dynamic_symbols(sections.content(symbols), names, marks)
    else:
        yield unmarked_text(names, marks)
    yield from _unmarked_sections(sections, marks)


def _unmarked_sections(
    sections: SectionTable, marks: Sequence[_Mark]
) -> Iterator[bytes | memoryview]:
    """Yield what the sections hold, without the offsets that a name of another length moves."""
    yield unmarked_text(sections.name_table().read(), marks)
    yield _numbers(_order(sections.column("sh_name")), *map(sections.column, _SECTION_FIELDS))
    spend, others = limits.sharing(len(sections.data), "its sections").spend, []
    columns = map(sections.column, ("sh_type", "sh_flags", "sh_offset", "sh_size"))
    sizes = []
    for type_, flags, offset, size in zip(*columns, strict=True):
        if type_ not in _OF_NAMES:
            sizes.append(size)
        if type_ in _WITHOUT_CONTENT or not (size and offset):
            continue
        content = sections.data.slice(offset, size, "a section")
        spend(size)
        if type_ in _SYMBOL_TABLES:
            fields = (elf.SYM.column(content, field) for field in _SYMBOL_FIELDS)
            yield _numbers(_order(elf.SYM.column(content, "st_name")), *fields)
        elif flags & elf.SHF_EXECINSTR:
            yield content.view()
        else:
            others.append(content.view())
    yield _numbers(sizes)
    yield unmarked_text(b"".join(others), marks)


def _order(offsets: Sequence[int]) -> list[int]:
    """Return the rows by the places of their names, which tells who has which name."""
    return sorted(range(len(offsets)), key=list(offsets).__getitem__)


def _numbers(*columns: Sequence[int]) -> bytes:
    return b"".join(array("Q", column).tobytes() for column in columns)


def _dynamic_symbols(table: Region, strings: bytes, marks: Sequence[_Mark]) -> bytes:
    """Return the symbols in the order of their names, and not that of the names' hashes."""
    spend, names = limits.sharing(len(strings), "its names").spend, []
    for start in elf.SYM.column(table, "st_name"):
        names.append(strings[start : strings.find(b"\0", start)])
        spend(len(names[-1]))
    names = unmarked_text(b"\0".join(names), marks).split(b"\0")
    rows = zip(names, *(elf.SYM.column(table, field) for field in _SYMBOL_FIELDS), strict=False)
    return b"".join(sorted(b"%s\0%d %d %d %d %d\0" % row for row in rows))
