"""Giving pointers new targets.

Pointers are found by their slots and not by their values, as one image's end is the next one's
start.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

from ...base.errors import UnsupportedError, within
from ...base.memory import WORD
from .. import structs as elf
from ..memory import memory_of, section_address
from .edits import Edit, Place
from .moves import Moved
from .patches import Patches
from .references import unmarked_pointers
from .relocation_edits import RelocationEdits
from .relocations import Relocation, Relocations, Use, unknown

_NULL = bytes(WORD)


class Slots:
    """The writer of the words and relocations that an edit changes."""

    def __init__(
        self, relocations: Relocations, edit: Edit, moved: Mapping[int, Moved], patches: Patches
    ) -> None:
        self._relocations, self._edit, self._moved = relocations, edit, moved
        self._patches = patches
        self._file = file = relocations.file
        self._memory, self._is_object = memory_of(file), file.is_object
        self._replaced = {
            index: section_address(file, index)
            for index in (*edit.sections, *edit.tails)
            if file.sections[index].header.sh_flags & elf.SHF_ALLOC
        }
        self._old_spans = [(n, at, at + moved[n].old_size) for n, at in self._replaced.items()]
        self._bounds: dict[int, tuple[int, int]] = {}
        self._words: dict[int, bytes] = {}  # what the pointers hold, by slot
        self.tables = RelocationEdits(relocations, moved, patches)
        self.new_words: dict[int, dict[int, bytes]] = {}  # by section, and offset in its content

    def write(self) -> None:
        """Apply the edit's patches and pointers, and update other pointers into what moved."""
        edit = self._edit
        for address, content in edit.patches.items():
            if content:
                self._store([address], [content])
        led: dict[int, int | None] = {}
        for index in sorted(self._moved.keys() - edit.tails):
            with within(f"section {self._file.sections[index].name}"):
                for use in self._relocations.into(index):
                    if (slot := use.relocation.slot) in edit.pointers:
                        led[slot] = self._led_to(index, use)
                    else:
                        self._follow(index, use)
                if self._file.header.e_type == elf.ET_EXEC and index in self._replaced:
                    self._check_unmarked(index)
        found = self._relocations.at(edit.pointers) if edit.pointers else {}
        for slot, target in edit.pointers.items():
            address = self._address(target)
            if led.get(slot) != address:
                self._point(slot, found.pop(slot, None), address)
        slots = sorted(self._words)
        self._store(slots, list(map(self._words.__getitem__, slots)))
        for place, target in edit.new_pointers.items():
            self._point_from_content(place, self._address(target))

    def _address(self, target: Place | int) -> int:
        if isinstance(target, int):
            for index, start, end in self._old_spans:
                # The section's two ends are left out, as they may be meant as a neighbour's.
                if start < target < end and not self._stays(index, target - start):
                    name = self._file.sections[index].name
                    raise UnsupportedError(f"the address {target:#x} is in {name}, which changes")
            return target
        index, offset = target
        if index not in self._bounds:
            self._bounds[index] = self._new_bounds(index)
        base, size = self._bounds[index]
        if not 0 <= offset <= size:
            name = self._file.sections[index].name
            raise UnsupportedError(f"offset {offset:#x} of {name} is not loaded")
        return base + offset

    def _new_bounds(self, index: int) -> tuple[int, int]:
        """Return a section's new address and size. The size is -1 if it is not loaded."""
        header = self._file.section(index, "a pointer").header
        if not header.sh_flags & elf.SHF_ALLOC:
            return 0, -1
        if moved := self._moved.get(index):
            return moved.address, moved.size
        return section_address(self._file, index), header.sh_size

    def _stays(self, index: int, old: int) -> bool:
        moved = self._moved[index]
        return moved.offset(old) == self._replaced[index] + old - moved.address

    def _store(self, addresses: Sequence[int], contents: Sequence[bytes]) -> None:
        """Patch the bytes at these addresses, which are in order. The contents have one size."""
        if not addresses:
            return
        first, size = addresses[0], len(contents[0])
        span = addresses[-1] + size - first
        if len(addresses) > 1 and not self._memory.holds(first, span):
            half = len(addresses) // 2  # they lie in several sections or segments
            self._store(addresses[:half], contents[:half])
            self._store(addresses[half:], contents[half:])
            return
        for index, start, end in self._old_spans:
            within_it = slice(bisect_right(addresses, start - size), bisect_left(addresses, end))
            for address in addresses[within_it]:
                if self._moved[index].copied(address - start, size) != address - start:
                    name = self._file.sections[index].name
                    raise UnsupportedError(
                        f"the change at {address:#x} is in {name}, which changes"
                    )
        shift = self._memory.region(first, span, "a change").start - self._file.data.start - first
        self._patches.put_all(dict(zip(map(shift.__add__, addresses), contents, strict=True)))

    def _point(self, slot: int, relocation: Relocation | None, address: int) -> None:
        self.tables.point(slot, relocation, address)
        word = _NULL if self._is_object else elf.XWORD.pack(address)
        if self._words.setdefault(slot, word) != word:
            raise UnsupportedError(f"two changes disagree at address {slot:#x}")

    def _point_from_content(self, place: Place, address: int) -> None:
        index, offset = place
        if index not in self._replaced or not 0 <= offset <= self._moved[index].size - WORD:
            raise UnsupportedError(f"offset {offset:#x} of section {index} is in no new content")
        if address and self._file.header.e_type == elf.ET_DYN:
            raise UnsupportedError(
                f"a pointer in {self._file.sections[index].name} needs a relocation, which a "
                "position-independent file cannot gain"
            )
        self.tables.point(self._address(place), None, address)
        if not self._file.is_object:
            self.new_words.setdefault(index, {})[offset] = elf.XWORD.pack(address)

    def _follow(self, index: int, use: Use) -> None:
        moved, relocation = self._moved[index], use.relocation
        offset = moved.offset(use.offset)
        if offset is None and use.kind != "debug":
            raise UnsupportedError(
                f"the {use.kind} reference at {relocation.slot:#x} leads to offset "
                f"{use.offset:#x}, and the edit does not say where that goes"
            )
        offset = offset or 0
        if use.symbol is None:
            self._point(relocation.slot, relocation, moved.address + offset)
        elif change := offset - moved.symbol(use.symbol)[0] - (use.offset - use.symbol.offset):
            if relocation.r_type == self._relocations.rules.got_slot and not self._file.is_object:
                raise unknown(relocation)  # it has no addend
            self.tables.change(relocation._replace(r_addend=relocation.r_addend + change))

    def _led_to(self, index: int, use: Use) -> int | None:
        """Return where a slot will lead by the symbol that it names, or None if it names none."""
        if use.symbol is None or use.kind != "pointer":
            return None
        moved = self._moved[index]
        return moved.address + moved.symbol(use.symbol)[0] + use.relocation.r_addend

    def _check_unmarked(self, index: int) -> None:
        """Refuse a fixed-address file in which an unexplained word leads to bytes that move.

        Such a word may be a pointer or a number, so it can be neither changed nor left.
        """
        edit, moved = self._edit, self._moved[index]
        starts = {move.old_offset for move in moved.moves} | {0}
        for slot in edit.pointers:
            word = elf.XWORD.parse(self._memory.region(slot, WORD, "a pointer")).value
            starts.add(word - self._replaced[index])
        stale = [old for old in starts if 0 <= old < moved.old_size and not self._stays(index, old)]
        for _, slot, offset in unmarked_pointers(self._file, index, stale):
            patched = (at <= slot < at + len(new) for at, new in edit.patches.items())
            if slot not in edit.pointers and not any(patched):
                raise UnsupportedError(
                    f"the word at {slot:#x} may be a pointer to offset {offset:#x}, which moves"
                )
