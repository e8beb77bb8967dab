"""Changing the images of SYCL descriptors, in wrapper objects and linked files.

Payloads are packed anew in their section. Descriptors and image records stay where they are: the
kept records move up, and the count falls.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from ....formats.base.errors import UnsupportedError, within
from ....formats.base.layout import RawLayout
from ....formats.base.pieces import Piece
from ....formats.base.region import Region
from ....formats.elf import structs as elf
from ....formats.elf.file import ElfFile
from ....formats.elf.memory import loaded_sections, memory_of
from ....formats.elf.rewrite.edits import Edit, Place, Reference
from ....formats.elf.rewrite.references import references, unmarked_pointers
from ....formats.sycl import structs
from ...model.changes import Changes
from ...model.file import Container, Host
from ...model.image import Image
from .details import SyclRecord
from .forms import Form, stored_forms
from .pool import Extent, Pool
from .properties import PropertyWriter, Tables
from .read import descriptor_of
from .records import Records, advanced, pointer_slots

_RELINK = "or edit the wrapper object of `icpx -fsycl-link` and link again"


class _Row(NamedTuple):
    """An image, and its record as the file has it."""

    image: Image
    layout: RawLayout
    address: int
    record: structs.ImageRecord
    abi: int


def edit_file(data: Region, containers: Sequence[Container], changes: Changes) -> list[Piece]:
    """Refuse, since a descriptor is always inside a host file."""
    raise UnsupportedError("a descriptor can be edited only within its host file")


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    """Add to `edit` the new payloads, and the changes to the records that lead to them."""
    images = [image for container in containers for image in container.images]
    if changes.compress is None and all(changes.result(image) is image for image in images):
        return
    if host.elf is None:
        raise UnsupportedError("SYCL descriptors in COFF and PE files cannot be edited")
    for image in images:
        _check(image, changes.result(image))
    forms = stored_forms(host.elf, containers, changes, edit.notes)
    plan = _Plan(host.elf, containers, changes)
    plan.survey(edit.notes)
    plan.write(forms)
    plan.add_to(edit)


def _check(image: Image, result: Image | None) -> None:
    if result is None or result is image:
        return
    fixed = ("target", "compile_options", "link_options")
    if any(getattr(image, name) != getattr(result, name) for name in fixed) or (
        result.symbols is not image.symbols and list(result.entries) != list(image.entries)
    ):
        raise UnsupportedError(
            f"image {image.index}: its target, options and list of kernels cannot change; "
            "use `offbin extract` and `offbin wrap`"
        )


class _Plan:
    """The changes to one file's descriptors: `survey`, then `write`, then `add_to`."""

    def __init__(self, file: ElfFile, containers: Sequence[Container], changes: Changes) -> None:
        self.file, self.changes, self.memory = file, changes, memory_of(file)
        self.records = Records()
        numbers = {id(section): index for index, section in enumerate(file.sections)}
        self.sections = [
            Pool(numbers[id(section)], section.name, *mapping)
            for section, mapping in loaded_sections(file)
            if section.name != structs.PAYLOAD_INDEX_SECTION
        ]
        self.pools: list[Pool] = []  # the sections with payloads
        self.grown: list[Pool] = []  # an object's sections that take new tables
        self.descriptors: list[tuple[int, structs.DescriptorRecord, list[_Row]]] = []
        for container in containers:
            one = descriptor_of(container)
            head, layout = (
                self.memory.record(structs.DESCRIPTOR, one.address),
                structs.IMAGE[one.abi],
            )
            rows = [
                _Row(image, layout, head.DeviceBinaries + number * layout.size, record, one.abi)
                for number, (image, record) in enumerate(
                    zip(container.images, one.images, strict=True)
                )
            ]
            self.descriptors.append((one.address, head, rows))
        self.rows = [row for _, _, rows in self.descriptors for row in rows]
        self.homes = {row.image: self._home(row) for row in self.rows}
        self.pairs = self._index_pairs()
        self.tables: dict[Image, Tables] = {}

    def _pool_at(self, address: int) -> Pool | None:
        for pool in self.pools:
            if pool.holds(address):
                return pool
        return None

    def _home(self, row: _Row) -> tuple[Pool, Extent]:
        start, end = row.record.BinaryStart, row.record.BinaryEnd
        pool = self._pool_at(start)
        if pool is None:
            pool = next((section for section in self.sections if section.holds(start)), None)
            if pool is None:
                raise UnsupportedError(
                    f"image {row.image.index}: no section header covers its payload"
                )
            self.pools.append(pool)
        extent = Extent(start - pool.address, end - start)
        pool.data.slice(*extent, f"the payload of image {row.image.index}")
        pool.payloads.add(extent)
        return pool, extent

    def _index_pairs(self) -> dict[Image, tuple[int, structs.PayloadRecord]]:
        """Return each image's record in `.tgtimg`. Those that share a payload have one each."""
        layout = structs.PAYLOAD_INDEX
        by_start: dict[int, deque[tuple[int, structs.PayloadRecord]]] = {}
        for section, (at, data) in loaded_sections(self.file):
            if section.name == structs.PAYLOAD_INDEX_SECTION:
                for number, pair in enumerate(self.memory.table(layout, at, at + len(data))):
                    by_start.setdefault(pair.Start, deque()).append(
                        (at + number * layout.size, pair)
                    )
        return {
            row.image: pairs.popleft()
            for row in self.rows
            if (pairs := by_start.get(row.record.BinaryStart))
        }

    def survey(self, notes: list[str]) -> None:
        """Pin each section that has a byte or a user that the descriptors do not explain."""
        slots = {address for address, _ in self.pairs.values()}
        for name in ("BinaryStart", "BinaryEnd"):
            slots.update(row.address + row.layout.offsets[name] for row in self.rows)
        users = {pool: self._users(pool, slots) for pool in self.pools}
        others = {pool: next(pool.others(pool.payloads), None) for pool in self.pools}
        self.file.data.release()  # a look at each padding has brought in all the payloads
        results = ((row.image, self.changes.result(row.image)) for row in self.rows)
        if any(new and new.properties is not old.properties for old, new in results) or any(
            users[pool] or others[pool] for pool in self.pools
        ):
            slots.update(self._survey_properties())
        for pool in self.pools:
            stray = next((user for user in users[pool] if user.address not in slots), None)
            foreign = others[pool] and next(pool.others(pool.payloads | pool.values), None)
            if stray:
                notes.append(
                    f"{pool.name}: no image moves, as a {stray.kind} at address "
                    f"{stray.address:#x} refers to the section"
                )
            elif foreign:
                notes.append(
                    f"{pool.name}: no image moves, as there is other data at {foreign.offset:#x}"
                )
            if stray or foreign or self.changes.pin:
                pool.pin()

    def _users(self, pool: Pool, known: set[int]) -> list[Reference]:
        """Return the references into a section of payloads, but for those from `known` slots.

        Linked code is not searched, since the wrapper's code names only the descriptor.
        """
        found = references(self.file, pool.index, (), known)
        if self.file.header.e_type == elf.ET_EXEC:
            bounds = {0, *(at for extent in pool.payloads for at in (extent.offset, extent.end))}
            found += unmarked_pointers(self.file, pool.index, bounds - {len(pool.data)})
        return [user for user in found if user.address not in known]

    def _survey_properties(self) -> Iterator[int]:
        """Note what earlier edits stored among the payloads, and give the slots of all tables."""
        for row in self.rows:
            tables = self.tables[row.image] = Tables.read(self.memory, row.record)
            for address, size in tables.ranges():
                if size and (pool := self._pool_at(address)):
                    pool.values.add(Extent(address - pool.address, size))
            yield from (slot for _, slot in pointer_slots(row.layout, row.address))
            for table in tables.each():
                for address, record in table.rows():
                    yield from (slot for _, slot in pointer_slots(table.layout, address))
                    # Those that stay in use are written as well.
                    if self._pool_at(address) is None:
                        self.records.retire(table.layout, address, record)

    def write(self, forms: dict[Image, Form]) -> None:
        """Place the payloads of the kept images, and rewrite their records."""
        pieces = {form: form.piece for form in forms.values()}
        starts: dict[Image, Place] = {}
        for pool in self.pools:
            images = [image for image in forms if self.homes[image][0] is pool]
            places = pool.add_payloads([(self.homes[i][1], pieces[forms[i]]) for i in images])
            starts.update(zip(images, places, strict=True))
        for address, head, rows in self.descriptors:
            kept = [row for row in rows if row.image in forms]
            for place, row in zip(rows, kept, strict=False):
                with within(f"image {row.image.index}"):
                    record = self._record(row, forms[row.image], starts[row.image])
                self.records.write(row.layout, place.address, place.record, record)
            for row in rows[len(kept) :]:
                self.records.retire(row.layout, row.address, row.record)
            new_head = head._replace(NumDeviceBinaries=len(kept))
            self.records.write(structs.DESCRIPTOR, address, head, new_head)
        for image, (address, pair) in self.pairs.items():
            new = (starts[image], len(forms[image].payload)) if image in forms else (0, 0)
            self.records.write(structs.PAYLOAD_INDEX, address, pair, new)

    def _record(self, row: _Row, form: Form, start: Place) -> Any:
        old: Any = row.record  # its pointers become places
        result = self.changes.result(row.image)
        assert result
        is_stale = (
            result is not row.image
            and SyclRecord.of(result).format != SyclRecord.of(row.image).format
        )
        plain = structs.FORMAT_NONE if is_stale or row.image.payload.is_zstd_frame else old.Format
        record = old._replace(
            Format=structs.FORMAT_ZSTD if form.packed else plain,
            BinaryStart=start,
            BinaryEnd=advanced(start, len(form.piece)),
        )
        if row.image in self.tables:
            values, room = self.homes[row.image][0], partial(self._room_for_tables, row)
            writer = PropertyWriter(self.memory, self.records, self._pool_at, values, room)
            begin, end = writer.write(self.tables[row.image], result.properties.encoded(row.abi))
            record = record._replace(PropertySetsBegin=begin, PropertySetsEnd=end)
        return record

    def _room_for_tables(self, row: _Row) -> Pool:
        if self.file.header.e_type == elf.ET_EXEC:
            return self.homes[row.image][0]
        if not self.file.is_object:
            raise UnsupportedError(
                "a new property needs relocations, which a library or a position-independent "
                f"executable cannot gain; remove another of the same set, {_RELINK}"
            )
        # Among the payloads, a pointer would need a relocation in read-only memory.
        pool = next(section for section in self.sections if section.holds(row.address))
        if pool in self.pools:
            raise UnsupportedError(f"{pool.name} holds payloads too, so it takes no new table")
        if pool not in self.grown:
            pool.start_tail()
            self.grown.append(pool)
        return pool

    def add_to(self, edit: Edit) -> None:
        """Hand the new sections, pointers and patches to `edit`."""
        changed = {pool: content for pool in self.pools if (content := pool.content())}
        for pool, content in changed.items():
            if edit.sections.setdefault(pool.index, content) is not content:
                raise UnsupportedError(f"{pool.name} holds other device code that changes too")
        edit.tails |= {pool.index: pool.tail() for pool in self.grown}
        # One section's end may be the next one's start, so if any changes, every slot is named.
        self.records.add_to(edit, {} if changed else {p.index: p.address for p in self.pools})
