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


class RelocationEdits:
    """A collector of changes to relocations, which `write` turns into patches."""

    def __init__(
        self, relocations: Relocations, moved: Mapping[int, Moved], patches: Patches
    ) -> None:
        self._relocations, self._moved, self._patches = relocations, moved, patches
        self._file, self._rules = relocations.file, relocations.rules
        self._pointer_types = {elf.R_NONE, self._rules.absolute}
        if not self._file.is_object:
            self._pointer_types |= {self._rules.got_slot, self._rules.relative}
        self._rows: dict[int, Relocation] = {}  # the RELA rows that change, by position
        self._unpacked: set[int] = set()  # the slots that leave the RELR table
        self._section_symbols: dict[int, Symbol] = {}
        self.lacking: dict[int, int] = {}  # the slots that need a relocation, and their targets

    def change(self, relocation: Relocation) -> None:
        """Replace the RELA row at the relocation's position."""
        assert relocation.position is not None
        self._rows[relocation.position] = relocation

    def point(self, slot: int, relocation: Relocation | None, address: int) -> None:
        """Make a slot lead to `address`, or be null if that is 0. `relocation` is its old one."""
        if relocation is None:
            if address and self._file.header.e_type != elf.ET_EXEC:
                self.lacking[slot] = address
        elif relocation.r_type not in self._pointer_types:
            raise unknown(relocation)
        elif relocation.position is not None:
            self.change(self._row(relocation.position, slot, address))
        elif not address:
            self._unpacked.add(slot)

    def _row(self, position: int | None, slot: int, address: int) -> Relocation:
        if not address:
            return Relocation(position, slot, elf.R_NONE, 0, 0)
        if self._file.is_object:
            return Relocation(position, slot, self._rules.absolute, *self._from_symbol(address))
        return Relocation(position, slot, self._rules.relative, 0, address)

    def _from_symbol(self, address: int) -> tuple[int, int]:
        """Return a symbol of an object to count an address from, and the distance from it."""
        index, offset = divmod(address, 1 << SECTION_SHIFT)
        name, moved = self._file.section(index, "a pointer").name, self._moved.get(index)

        def distance(symbol: Symbol) -> int:
            return offset - (moved.symbol(symbol)[0] if moved else symbol.offset)

        # Another file may replace a global symbol, and linkers reorder mergeable strings.
        base = self._section_symbols.get(index) or max(
            self._relocations.symbols(index),
            key=lambda symbol: (symbol.is_section, symbol.is_local, not distance(symbol)),
            default=None,
        )
        if base is None:
            raise UnsupportedError(f"section {name} has no symbol that a pointer could name")
        if base.is_section:
            self._section_symbols[index] = base
        return base.row, distance(base)

    def write(self, may_grow: bool) -> dict[int, bytes]:
        """Patch the tables. Return the rows to append to those of an object, by section index."""
        self._lend_rows()
        self._write_rows()
        self._write_packed()
        added: dict[int, list[bytes]] = {}
        sections = enumerate(self._file.sections if may_grow and self._file.is_object else ())
        tables = {h.sh_info: index for index, (_, h, _) in sections if h.sh_type == elf.SHT_RELA}
        for slot, address in sorted(self.lacking.items()):
            if (table := tables.get(slot >> SECTION_SHIFT)) is None:
                raise _no_relocation(slot)
            added.setdefault(table, []).append(self._packed(self._row(None, slot, address)))
        return {table: b"".join(rows) for table, rows in added.items()}

    def _packed(self, row: Relocation) -> bytes:
        offset = row.slot % (1 << SECTION_SHIFT) if self._file.is_object else row.slot
        return elf.RELA.pack(offset, row.r_type, row.r_sym, row.r_addend)

    def _lend_rows(self) -> None:
        """Give rows that are turned off to the slots that lack a relocation."""
        if not self.lacking:
            return
        # An object has a table for each section.
        shift = SECTION_SHIFT if self._file.is_object else 64
        spare: dict[int, list[int]] = {}
        rows = {row.position: row for row in self._relocations.turned_off()} | self._rows
        for position, row in rows.items():
            if row.r_type == elf.R_NONE and position is not None:
                spare.setdefault(row.slot >> shift, []).append(position)
        for slot in list(self.lacking):
            if not self._file.is_object and not self._is_writable(slot):
                raise _no_relocation(slot)
            if positions := spare.get(slot >> shift):
                self.change(self._row(positions.pop(), slot, self.lacking.pop(slot)))

    def _is_writable(self, slot: int) -> bool:
        return any(
            load.p_flags & elf.PF_W and 0 <= slot - load.p_vaddr <= load.p_filesz - WORD
            for load in self._file.segments
            if load.p_type == elf.PT_LOAD
        )

    def _write_rows(self) -> None:
        rows = {position: self._packed(row) for position, row in self._rows.items()}
        off = [position for position, row in self._rows.items() if row.r_type == elf.R_NONE]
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
        for position, row in rows.items():
            self._patches.put(position, row)

    def _write_packed(self) -> None:
        """Encode the RELR table again at its old size. A further slot mostly costs only a bit."""
        if self._file.is_object or not (self._unpacked or self.lacking):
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
