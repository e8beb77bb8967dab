"""Finding the relocations and symbols that concern a section or a slot.

The tables have up to millions of rows, so one column is filtered and only the hits are decoded.
"""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from itertools import compress, count, repeat
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...base.errors import FormatError, UnsupportedError
from ...base.lazy import cached_property
from ...base.memory import WORD
from .. import structs as elf
from ..file import ElfFile, Section
from ..machines import edit_rules
from ..memory import SECTION_SHIFT, loaded_sections, section_address
from .relr import decode_relr

_UNREAD = (
    elf.SHT_REL,
    elf.SHT_CREL,
    elf.SHT_ANDROID_REL,
    elf.SHT_ANDROID_RELA,
    elf.SHT_ANDROID_RELR,
)


class Relocation(NamedTuple):
    """A relocation, with the address of the slot that it applies to."""

    position: int | None  # of its row in the file; None for a bit of a RELR table
    slot: int
    r_type: int
    r_sym: int
    r_addend: int


class Symbol(NamedTuple):
    """A symbol that is defined in a section."""

    position: int  # of its row in the file
    row: int
    offset: int  # in its section
    size: int
    is_section: bool
    is_local: bool
    is_linked: bool  # in the table that relocations and other files use


class Use(NamedTuple):
    """A relocation that leads into a section."""

    kind: str  # pointer, code, immediate, or debug for one in a section that is not loaded
    relocation: Relocation
    offset: int
    symbol: Symbol | None


class _Table(NamedTuple):
    section: Section
    base: int  # what r_offset counts from
    flags: int  # of the section that it applies to, in an object


# The rows that lead into a section, by its index, the table, and the column that tells.
# An edit asks three times: to find other users, to plan, and to write.
_rows_into: WeakKeyDictionary[ElfFile, dict[tuple[int, elf.SectionHeader, str], Sequence[int]]]
_rows_into = WeakKeyDictionary()


class Relocations:
    """The relocations and symbols of a file that can be edited. Any other is refused."""

    def __init__(self, file: ElfFile) -> None:
        self.rules = edit_rules(file.header.e_machine)
        if not file.sections:
            raise UnsupportedError("ELF header: a file without section headers cannot be edited")
        self.file = file
        self._tables = list(_tables(file))
        self._symbols: dict[int, list[Symbol]] = {}

    def at(self, slots: Collection[int]) -> dict[int, Relocation]:
        """Return the relocations that apply to these slots, by slot.

        One that an earlier edit turned off counts only where there is no other.
        """
        found: dict[int, Relocation] = {}
        in_order = slots if isinstance(slots, range) else sorted(slots)
        for table in self._tables:
            wanted = _offsets_in(table, in_order) if self.file.is_object else slots
            offsets = elf.RELA.column(table.section.data, "r_offset")
            for relocation in _rows(table, _hits(offsets, wanted) if wanted else ()):
                if relocation.r_type != elf.R_NONE or relocation.slot not in found:
                    found[relocation.slot] = relocation
        packed_slots, _ = self.packed
        found.update((r.slot, r) for r in self._packed_rows(packed_slots, slots))
        return found

    def emitted_at(self, slots: Container[int]) -> str | None:
        """Return the name of a table that `--emit-relocs` left for one of these slots, or None."""
        if self.file.is_object:
            return None
        for name, header, data in self.file.sections:
            if header.sh_type == elf.SHT_RELA and not header.sh_flags & elf.SHF_ALLOC:
                loaded = self.file.section(header.sh_info, name).header.sh_flags & elf.SHF_ALLOC
                if loaded and any(map(slots.__contains__, elf.RELA.column(data, "r_offset"))):
                    return name
        return None

    def turned_off(self) -> Iterator[Relocation]:
        """Yield the rows that do nothing, and so are free for other slots."""
        for table in self._tables:
            rows = _rows(table, _hits(elf.RELA.column(table.section.data, "r_type"), (elf.R_NONE,)))
            # A row with a symbol is not free: it keeps that symbol's section alive in the link.
            yield from (row for row in rows if not row.r_sym)

    def into(self, index: int, besides: Container[int] = ()) -> Iterator[Use]:
        """Yield each relocation that leads into a section, by a symbol or by an address.

        The pointers in the slots `besides` are left out.
        """
        symbols = {symbol.row: symbol for symbol in self.symbols(index) if symbol.is_linked}
        for table in self._tables if symbols else ():
            meanings: dict[int, tuple[str, int]] = {}
            for relocation in self._leading_into(index, table, "r_sym", symbols):
                _, slot, r_type, r_sym, r_addend = relocation
                if r_type == elf.R_NONE:
                    continue
                if r_type not in meanings:
                    meanings[r_type] = self._meaning(relocation, table.flags)
                kind, bias = meanings[r_type]
                if kind != "pointer" or slot not in besides:
                    symbol = symbols[r_sym]
                    yield Use(kind, relocation, symbol.offset + r_addend + bias, symbol)
        header = self.file.sections[index].header
        if not self.file.is_object and header.sh_flags & elf.SHF_ALLOC:
            uses = self._by_address(index, header.sh_addr, header.sh_addr + header.sh_size)
            yield from (use for use in uses if use.relocation.slot not in besides)

    def _leading_into(
        self, index: int, table: _Table, field: str, wanted: Container[int]
    ) -> Iterator[Relocation]:
        _, header, data = table.section
        known, key = _rows_into.setdefault(self.file, {}), (index, header, field)
        if key not in known:
            known[key] = _hits(elf.RELA.column(data, field), wanted)
        return _rows(table, known[key])

    def _by_address(self, index: int, start: int, end: int) -> Iterator[Use]:
        # The address past the end is the section's own, unless the next one starts there.
        shared = any(mapping.address == end for _, mapping in loaded_sections(self.file))
        addresses = range(start, end if shared else end + 1)
        no_address = {elf.R_NONE, *self.rules.thread_local}
        for table in self._tables:
            for relocation in self._leading_into(index, table, "r_addend", addresses):
                if relocation.r_sym or relocation.r_type in no_address:
                    continue
                if relocation.r_type != self.rules.relative:
                    raise unknown(relocation)
                yield Use("pointer", relocation, relocation.r_addend - start, None)
        _, packed_targets = self.packed
        for relocation in self._packed_rows(packed_targets, addresses):
            yield Use("pointer", relocation, relocation.r_addend - start, None)

    def _meaning(self, relocation: Relocation, flags: int) -> tuple[str, int]:
        """Return a use's kind, and what symbol plus addend lacks to give the place meant."""
        rules, r_type, is_code = self.rules, relocation.r_type, flags & elf.SHF_EXECINSTR
        if not self.file.is_object:
            if r_type in (rules.absolute, rules.got_slot):
                return "pointer", 0
        elif not flags & elf.SHF_ALLOC:
            return "debug", 0
        elif r_type == rules.absolute and not is_code:
            return "pointer", 0
        elif r_type == rules.absolute or r_type in rules.immediate:
            return "immediate", 0
        elif r_type in rules.from_code and is_code:
            return "code", rules.from_code[r_type]
        raise unknown(relocation)

    def symbols(self, index: int) -> list[Symbol]:
        """Return the symbols that a section defines, from the static and the dynamic table."""
        if index not in self._symbols:
            self._symbols[index] = list(_symbols(self.file, index))
        return self._symbols[index]

    @cached_property
    def packed(self) -> tuple[Sequence[int], Sequence[int]]:
        """The slots of the RELR tables in order, and the words that they hold."""
        tables = (s.data for s in self.file.sections if s.header.sh_type == elf.SHT_RELR)
        entries = (elf.XWORD.column(table, "value") for table in tables)
        slots = array("Q", sorted(slot for table in entries for slot in decode_relr(table)))
        words = array("Q")
        for load in sorted(self.file.segments, key=lambda segment: segment.p_vaddr):
            if load.p_type == elf.PT_LOAD:
                view, start = self.file.segment_data(load).view(), load.p_vaddr
                first, last = (bisect_left(slots, start + n) for n in (0, len(view) - WORD + 1))
                words.extend(elf.XWORD.unpack_from(view, s - start)[0] for s in slots[first:last])
        if len(words) != len(slots):
            raise FormatError("a RELR relocation lies outside the file")
        return slots, words

    def _packed_rows(self, column: Iterable[int], wanted: Container[int]) -> Iterator[Relocation]:
        (slots, words), relative = self.packed, self.rules.relative
        return (Relocation(None, slots[n], relative, 0, words[n]) for n in _hits(column, wanted))


def unknown(relocation: Relocation) -> UnsupportedError:
    """Return the error for a relocation of a type that the machine's rules do not cover."""
    return UnsupportedError(
        f"the relocation at {relocation.slot:#x} has type {relocation.r_type}, "
        "which cannot be followed"
    )


def _offsets_in(table: _Table, slots: Sequence[int]) -> Collection[int]:
    """Return the offsets of the sorted slots, as far as they lie in the section of this table."""
    start, end = table.base, table.base + (1 << SECTION_SHIFT)
    if isinstance(slots, range):
        return range(max(slots.start, start) - start, min(slots.stop, end) - start)
    return {slot - start for slot in slots[bisect_left(slots, start) : bisect_left(slots, end)]}


def _hits(column: Iterable[int], wanted: Container[int]) -> Sequence[int]:
    return array("Q", compress(count(), map(wanted.__contains__, column)))


def _rows(table: _Table, rows: Sequence[int]) -> Iterator[Relocation]:
    """Return these rows of a table, decoded column by column."""
    if not rows:
        return iter(())
    _, header, data = table.section
    columns = (elf.RELA.column(data, field) for field in elf.RELA.offsets)
    offsets, *others = (map(column.__getitem__, rows) for column in columns)
    positions = map(header.sh_offset.__add__, map(elf.RELA.size.__mul__, rows))
    fields = zip(positions, map(table.base.__add__, offsets), *others, strict=True)
    return map(tuple.__new__, repeat(Relocation), fields)


def _tables(file: ElfFile) -> Iterator[_Table]:
    """Yield the RELA tables. Those that `--emit-relocs` left in a linked file are skipped."""
    for section in file.sections:
        name, header, _ = section
        if header.sh_type != elf.SHT_RELA and header.sh_type not in _UNREAD:
            continue
        flags, base = header.sh_flags, 0
        if file.is_object:
            flags = file.section(header.sh_info, name).header.sh_flags
            base = section_address(file, header.sh_info)
        if header.sh_type in _UNREAD:
            if flags & elf.SHF_ALLOC:
                raise UnsupportedError(f"section {name}: only RELA and RELR relocations are read")
        elif file.is_object or flags & elf.SHF_ALLOC:
            yield _Table(section, base, flags)


def _symbols(file: ElfFile, index: int) -> Iterator[Symbol]:
    start = 0 if file.is_object else file.sections[index].header.sh_addr
    for number, (_, header, data) in enumerate(file.sections):
        if header.sh_type not in (elf.SHT_SYMTAB, elf.SHT_DYNSYM):
            continue
        indices = elf.SYM.column(data, "st_shndx")
        if index >= elf.SHN_LORESERVE:
            indices = _extended_indices(file, number)
        is_linked = file.is_object or header.sh_type == elf.SHT_DYNSYM
        for row in _hits(indices, (index,)):
            entry = elf.SYM.parse(data, row * elf.SYM.size)
            binding, type_ = divmod(entry.st_info, 16)
            yield Symbol(
                position=header.sh_offset + row * elf.SYM.size,
                row=row,
                offset=entry.st_value - start,
                size=entry.st_size,
                is_section=type_ == elf.STT_SECTION,
                is_local=not binding,
                is_linked=is_linked,
            )


def _extended_indices(file: ElfFile, table: int) -> Sequence[int]:
    for _, header, data in file.sections:
        if header.sh_type == elf.SHT_SYMTAB_SHNDX and header.sh_link == table:
            return elf.SHNDX.column(data, "shndx")
    return ()
