"""Repointing. It goes by slot and not by value, as one image's end is the next one's start."""

from collections.abc import Mapping

from ..errors import UnsupportedError, within
from ..memory import WORD
from . import structs as elf
from .edits import Edit, Place
from .memory import SECTION_SHIFT, dynamic_entries, memory_of, section_address
from .moves import Moved
from .patches import Patches
from .references import unmarked_pointers
from .relocations import (
    ABSOLUTE,
    GLOB_DAT,
    NONE,
    RELATIVE,
    Relocation,
    Relocations,
    Symbol,
    Use,
    decode_relr,
    encode_relr,
    unknown,
)


class Slots:
    def __init__(
        self, relocations: Relocations, edit: Edit, moved: Mapping[int, Moved], patches: Patches
    ) -> None:
        self._relocations, self._edit, self._moved = relocations, edit, moved
        self._patches = patches
        self._file = relocations.file
        self._memory = memory_of(self._file)
        self._rows: dict[int, Relocation] = {}  # the RELA rows that change, by position
        self._unpacked: set[int] = set()  # the slots that leave the RELR table
        self._bases: dict[int, Symbol] = {}

    def write(self) -> None:
        """The edit's patches and pointers, and the other pointers into what moved."""
        for address, content in self._edit.patches.items():
            if content:
                self._store(address, content)
        uses: dict[int, tuple[int, Use]] = {}
        for index in self._moved:
            with within(f"section {self._file.sections[index].name}"):
                for use in self._relocations.into(index):
                    if use.relocation.slot in self._edit.pointers:
                        uses[use.relocation.slot] = index, use
                    else:
                        self._follow(index, use)
                if self._file.header.e_type == elf.ET_EXEC and index in self._edit.sections:
                    self._check_unmarked(index)
        found = self._relocations.at(self._edit.pointers) if self._edit.pointers else {}
        for slot, target in self._edit.pointers.items():
            address = self._address(target)
            if slot not in uses or not self._symbol_leads(*uses[slot], address):
                self._point(slot, found.get(slot), address)
        self._write_rows()
        self._write_packed()

    def _address(self, target: Place | int) -> int:
        if isinstance(target, int):
            if target and (index := self._changed_at(target + 1, -1)) is not None:
                name = self._file.sections[index].name
                raise UnsupportedError(f"the address {target:#x} is in {name}, which changes")
            return target
        name, header, _ = self._file.section(target.section, "a pointer")
        moved = self._moved.get(target.section)
        size = moved.size if moved else header.sh_size
        if not header.sh_flags & elf.SHF_ALLOC or not 0 <= target.offset <= size:
            raise UnsupportedError(f"offset {target.offset:#x} of {name} is not loaded")
        base = moved.address if moved else section_address(self._file, target.section)
        return base + target.offset

    def _changed_at(self, address: int, size: int) -> int | None:
        for index in self._edit.sections:
            header, start = self._file.sections[index].header, section_address(self._file, index)
            loaded = header.sh_flags & elf.SHF_ALLOC
            if loaded and start - size < address < start + header.sh_size:
                return index
        return None

    def _store(self, address: int, content: bytes) -> None:
        if (index := self._changed_at(address, len(content))) is not None:
            name = self._file.sections[index].name
            raise UnsupportedError(f"the change at {address:#x} is in {name}, which is replaced")
        region = self._memory.region(address, len(content), "a change")
        self._patches.put(region.start - self._file.data.start, content)

    def _follow(self, index: int, use: Use) -> None:
        moved, relocation = self._moved[index], use.relocation
        offset = moved.offset(use.offset)
        if offset is None and use.kind != "debug":
            raise UnsupportedError(
                f"the {use.kind} at {relocation.slot:#x} leads to offset {use.offset:#x}, "
                "and the edit does not say where that goes"
            )
        offset = offset or 0
        if use.symbol is None:
            self._point(relocation.slot, relocation, moved.address + offset)
        elif change := offset - moved.symbol(use.symbol)[0] - (use.offset - use.symbol.offset):
            if relocation.r_type == GLOB_DAT and not self._file.is_object:
                raise unknown(relocation)  # it has no addend
            self._change(relocation._replace(r_addend=relocation.r_addend + change))

    def _symbol_leads(self, index: int, use: Use, address: int) -> bool:
        """Whether the slot names a symbol that goes to the right place anyway."""
        if use.symbol is None or use.kind != "pointer":
            return False
        moved = self._moved[index]
        return moved.address + moved.symbol(use.symbol)[0] + use.relocation.r_addend == address

    def _check_unmarked(self, index: int) -> None:
        """Such a word may be a pointer or a number, so it can be neither changed nor left."""
        header, moved = self._file.sections[index].header, self._moved[index]
        if not header.sh_flags & elf.SHF_ALLOC:
            return
        starts = {move.old_offset for move in moved.moves} | {0}
        for slot in self._edit.pointers:
            word = elf.XWORD.parse(self._memory.region(slot, WORD, "a pointer")).value
            starts.add(word - header.sh_addr)
        shift = moved.address - header.sh_addr
        stale = [s for s in starts if 0 <= s < header.sh_size and moved.offset(s) != s - shift]
        for _, slot, offset in unmarked_pointers(self._file, index, stale):
            patched = (at <= slot < at + len(new) for at, new in self._edit.patches.items())
            if slot not in self._edit.pointers and not any(patched):
                raise UnsupportedError(
                    f"the word at {slot:#x} may be a pointer to offset {offset:#x}, which moves"
                )

    def _point(self, slot: int, relocation: Relocation | None, address: int) -> None:
        is_object = self._file.is_object
        known = (NONE, ABSOLUTE) if is_object else (NONE, ABSOLUTE, GLOB_DAT, RELATIVE)
        if relocation is None:
            if address and self._file.header.e_type != elf.ET_EXEC:
                raise UnsupportedError(
                    f"the pointer at {slot:#x} has no relocation, so it can only be null; "
                    "this edit needs the file to be built again"
                )
        elif relocation.r_type not in known:
            raise unknown(relocation)
        elif relocation.position is None:
            if not address:
                self._unpacked.add(slot)
        elif not address:
            # An addend of 0 would give the load address. The row stays, for a later edit.
            self._change(relocation._replace(r_type=NONE, r_sym=0, r_addend=0))
        elif is_object:
            row, addend = self._from_symbol(address)
            self._change(relocation._replace(r_type=ABSOLUTE, r_sym=row, r_addend=addend))
        else:
            self._change(relocation._replace(r_type=RELATIVE, r_sym=0, r_addend=address))
        self._store(slot, elf.XWORD.pack(0 if is_object else address))

    def _from_symbol(self, address: int) -> tuple[int, int]:
        """A symbol of an object, and the distance from it."""
        index, offset = divmod(address, 1 << SECTION_SHIFT)
        name = self._file.section(index, "a pointer").name
        base = self._bases.get(index)
        if base is None or not base.is_section:
            # Another file may replace a global symbol, and linkers reorder mergeable strings.
            base = self._bases[index] = max(
                self._relocations.symbols(index) or _no_symbol(name),
                key=lambda s: (s.is_section, s.is_local, self._new_offset(index, s) == offset),
            )
        return base.row, offset - self._new_offset(index, base)

    def _new_offset(self, index: int, symbol: Symbol) -> int:
        return self._moved[index].symbol(symbol)[0] if index in self._moved else symbol.offset

    def _change(self, relocation: Relocation) -> None:
        assert relocation.position is not None
        self._rows[relocation.position] = relocation

    def _write_rows(self) -> None:
        rows = {
            position: elf.RELA.parse(self._file.data, position)._replace(
                r_type=new.r_type, r_sym=new.r_sym, r_addend=new.r_addend
            )
            for position, new in self._rows.items()
        }
        tags = {tag: (position, value) for position, tag, value in dynamic_entries(self._file)}
        if rows and elf.DT_RELACOUNT in tags and elf.DT_RELA in tags:
            # The loader takes the first DT_RELACOUNT rows as relative, whatever their type.
            tag_position, number = tags[elf.DT_RELACOUNT]
            table = self._memory.region(tags[elf.DT_RELA][1], number * elf.RELA.size, "DT_RELA")
            start = table.start - self._file.data.start
            for position in sorted(rows, reverse=True):
                last = start + (number - 1) * elf.RELA.size
                if rows[position].r_type == NONE and start <= position <= last:
                    other = rows.get(last) or elf.RELA.parse(self._file.data, last)
                    rows[last], rows[position] = rows[position], other
                    number -= 1
            self._patches.put_record(tag_position, elf.DYN, d_val=number)
        for position, row in rows.items():
            self._patches.put(position, elf.RELA.pack(*row))

    def _write_packed(self) -> None:
        for name, header, data in self._file.sections if self._unpacked else ():
            if header.sh_type == elf.SHT_RELR:
                old = elf.XWORD.column(data, "value")
                new = encode_relr(s for s in decode_relr(old) if s not in self._unpacked)
                if len(new) > len(old):
                    raise UnsupportedError(f"section {name}: no room to take a pointer out")
                new += [1] * (len(old) - len(new))  # empty bitmaps
                self._patches.put(header.sh_offset, elf.XWORD.build_table(len(new), value=new))


def _no_symbol(name: str) -> list[Symbol]:
    raise UnsupportedError(f"section {name} has no symbol that a pointer could name")
