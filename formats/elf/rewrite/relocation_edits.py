"""Changes to the RELA and RELR tables. In a linked file they keep their size.

A slot that becomes null must lose its relocation, as an addend of 0 would give the load address.
The row is turned off and stays, so that a slot without one can take it, now or in a later edit.
"""

from collections.abc import Mapping

from ...base.errors import UnsupportedError
from ...base.memory import WORD
from .. import structs as elf
from ..memory import SECTION_SHIFT, dynamic_entries, memory_of
from .moves import Moved
from .patches import Patches
from .relocations import Relocation, Relocations, Symbol, unknown
from .relr import decode_relr, encode_relr

_Fields = tuple[int, int, int]  # the type, the symbol and the addend


class RelocationEdits:
    """A collector of changes to relocations, which `write` turns into patches."""

    def __init__(
        self, relocations: Relocations, moved: Mapping[int, Moved], patches: Patches
    ) -> None:
        self._relocations, self._moved, self._patches = relocations, moved, patches
        self._file, self._rules = relocations.file, relocations.rules
        self._is_object = self._file.is_object
        # The rows of an object count from the start of their section.
        self._offset_mask = (1 << (SECTION_SHIFT if self._is_object else 64)) - 1
        self._pointer_types = {elf.R_NONE, self._rules.absolute}
        if not self._is_object:
            self._pointer_types |= {self._rules.got_slot, self._rules.relative}
        self._rows: dict[int, bytes] = {}  # the RELA rows that change, by position
        self._turned_off: dict[int, int] = {}  # the slots of those that now do nothing
        self._unpacked: set[int] = set()  # the slots that leave the RELR table
        self._section_symbols: dict[int, tuple[int, int]] = {}  # each with its row and offset
        self.lacking: dict[int, int] = {}  # the slots that need a relocation, and their targets

    def change(self, relocation: Relocation) -> None:
        """Replace the RELA row at the relocation's position."""
        position, slot, r_type, r_sym, r_addend = relocation
        assert position is not None
        self._set(position, slot, (r_type, r_sym, r_addend))

    def _set(self, position: int, slot: int, fields: _Fields) -> None:
        self._rows[position] = elf.RELA.pack(slot & self._offset_mask, *fields)
        if fields[0] == elf.R_NONE:
            self._turned_off[position] = slot
        elif self._turned_off:
            self._turned_off.pop(position, None)

    def point(self, slot: int, relocation: Relocation | None, address: int) -> None:
        """Make a slot lead to `address`, or be null if that is 0. `relocation` is its old one."""
        if relocation is None:
            if address and self._file.header.e_type != elf.ET_EXEC:
                self.lacking[slot] = address
        elif relocation.r_type not in self._pointer_types:
            raise unknown(relocation)
        elif relocation.position is not None:
            self._set(relocation.position, slot, self._leading_to(address))
        elif not address:
            self._unpacked.add(slot)

    def _leading_to(self, address: int) -> _Fields:
        """Return the fields of a relocation to an address."""
        if not address:
            return elf.R_NONE, 0, 0
        if not self._is_object:
            return self._rules.relative, 0, address
        index, offset = divmod(address, 1 << SECTION_SHIFT)
        row, start = self._section_symbols.get(index) or self._symbol_for(index, offset)
        return self._rules.absolute, row, offset - start

    def _symbol_for(self, index: int, offset: int) -> tuple[int, int]:
        """Return the row and the new offset of a symbol of an object to count an offset from."""
        name, moved = self._file.section(index, "a pointer").name, self._moved.get(index)

        def start(symbol: Symbol) -> int:
            return moved.symbol(symbol)[0] if moved else symbol.offset

        # Another file may replace a global symbol, and linkers reorder mergeable strings.
        base = max(
            self._relocations.symbols(index),
            key=lambda symbol: (symbol.is_section, symbol.is_local, start(symbol) == offset),
            default=None,
        )
        if base is None:
            raise UnsupportedError(f"section {name} has no symbol that a pointer could name")
        if base.is_section:
            self._section_symbols[index] = base.row, start(base)
        return base.row, start(base)

    def write(self, may_grow: bool) -> dict[int, bytes]:
        """Patch the tables. Return the rows to append to those of an object, by section index."""
        self._lend_rows()
        self._write_rows()
        self._write_packed()
        added: dict[int, list[bytes]] = {}
        sections = enumerate(self._file.sections if may_grow and self._is_object else ())
        tables = {h.sh_info: index for index, (_, h, _) in sections if h.sh_type == elf.SHT_RELA}
        for slot, address in sorted(self.lacking.items()):
            if (table := tables.get(slot >> SECTION_SHIFT)) is None:
                raise _no_relocation(slot)
            row = elf.RELA.pack(slot & self._offset_mask, *self._leading_to(address))
            added.setdefault(table, []).append(row)
        return {table: b"".join(rows) for table, rows in added.items()}

    def _lend_rows(self) -> None:
        """Give rows that are turned off to the slots that lack a relocation."""
        if not self.lacking:
            return
        # An object has a table for each section.
        shift = SECTION_SHIFT if self._is_object else 64
        spare: dict[int, list[int]] = {}
        off = {row.position: row.slot for row in self._relocations.turned_off()} | self._turned_off
        for position, slot in off.items():
            if position is not None and (
                position in self._turned_off or position not in self._rows
            ):
                spare.setdefault(slot >> shift, []).append(position)
        for slot in list(self.lacking):
            if not self._is_object and not self._is_writable(slot):
                raise _no_relocation(slot)
            if positions := spare.get(slot >> shift):
                self._set(positions.pop(), slot, self._leading_to(self.lacking.pop(slot)))

    def _is_writable(self, slot: int) -> bool:
        return any(
            load.p_flags & elf.PF_W and 0 <= slot - load.p_vaddr <= load.p_filesz - WORD
            for load in self._file.segments
            if load.p_type == elf.PT_LOAD
        )

    def _write_rows(self) -> None:
        rows, off = self._rows, self._turned_off
        tags = {tag: (position, value) for position, tag, value in dynamic_entries(self._file)}
        if off and elf.DT_RELACOUNT in tags and elf.DT_RELA in tags:
            # The loader takes the first DT_RELACOUNT rows as relative, whatever their type.
            (tag_position, number), (_, address) = tags[elf.DT_RELACOUNT], tags[elf.DT_RELA]
            data, size = self._file.data, elf.RELA.size
            start = memory_of(self._file).region(address, number * size, "DT_RELA").start
            start -= data.start
            for position in sorted(off, reverse=True):
                if start <= position < start + number * size:
                    number -= 1
                    last = start + number * size
                    other = rows.get(last) or data.slice(last, size, "DT_RELA").read()
                    rows[last], rows[position] = rows[position], other
            self._patches.put_record(tag_position, elf.DYN, d_val=number)
        self._patches.put_all(rows)

    def _write_packed(self) -> None:
        """Encode the RELR table again at its old size. A further slot mostly costs only a bit."""
        if self._is_object or not (self._unpacked or self.lacking):
            return
        for name, header, data in self._file.sections:
            if header.sh_type != elf.SHT_RELR:
                continue
            old = elf.XWORD.column(data, "value")
            added = [slot for slot in self.lacking if slot % WORD == 0]
            kept = (slot for slot in decode_relr(old) if slot not in self._unpacked)
            new = encode_relr(sorted([*kept, *added]))
            if len(new) > len(old):
                if added:
                    raise _no_relocation(added[0])
                raise UnsupportedError(f"section {name}: no room to take a pointer out")
            for slot in added:
                del self.lacking[slot]
            new += [1] * (len(old) - len(new))  # empty bitmaps
            self._patches.put(header.sh_offset, elf.XWORD.build_table(len(new), value=new))


def _no_relocation(slot: int) -> UnsupportedError:
    return UnsupportedError(
        f"the pointer at {slot:#x} has no relocation and the file has none to spare, "
        "so it can only be null; this edit needs the file to be built again"
    )
