"""The rewriter's rules and refusals. tests/interop/test_rewrite.py runs its results."""

import random

import pytest

from offbin.formats.base.errors import OffbinError, UnsupportedError
from offbin.formats.elf import structs as elf
from offbin.formats.elf.memory import dynamic_entries, memory_of, section_address
from offbin.formats.elf.rewrite import mentions
from offbin.formats.elf.rewrite import references as search
from offbin.formats.elf.rewrite.edits import Content, Edit, Move, Place, Reference
from offbin.formats.elf.rewrite.relr import decode_relr, encode_relr
from offbin.formats.elf.rewrite.steps import rewrite
from support.rewriting import parse, written

NONE, ABSOLUTE, PC32, GLOB_DAT, RELATIVE, SIZE64, IRELATIVE = 0, 1, 2, 6, 8, 33, 37
NOTE, SYMBOLS, RELA, TEXT, FIRST, SECOND, DATA, DYNAMIC, COMMENT, NAMES = range(1, 11)
START, SIZE, SLOT = 0x2000, 0x10000, 0x30000
SMALL = Content([b"small"], 8)
SHIFTED = Content([bytes(64), b"small"], 8, [Move(0, 16, 64, 5)])


def build(kind=elf.ET_DYN, relocations=(), symbols=(), data=b"", code=b"", headers=(), **first):
    """A file in which offsets equal addresses. `headers` changes fields, by section."""
    linked, alloc = kind != elf.ET_REL, elf.SHF_ALLOC
    relative = sum(row[1] == RELATIVE for row in relocations)
    rows = b"".join(elf.RELA.pack(*row) for row in relocations)
    tags = [(6, 0x200), (7, 0x400), (8, len(rows)), (elf.DT_RELACOUNT, relative), (0, 0)]
    table = b"".join(elf.SYM.build(**symbol) for symbol in [{}, *symbols])
    parts = [
        ("note", elf.SHT_NOTE, alloc, 0x120, bytes(range(0xE0))),
        ("symbols", elf.SHT_DYNSYM if linked else elf.SHT_SYMTAB, alloc * linked, 0x200, table),
        ("rela", elf.SHT_RELA, alloc * linked, 0x400, rows),
        ("text", 1, alloc | elf.SHF_EXECINSTR, 0x1000, code.ljust(64, b"\x90")),
        ("first", 1, alloc, START, b"1" * SIZE),
        ("second", 1, alloc, START + SIZE, b"2" * SIZE),
        ("data", 1, alloc | elf.SHF_WRITE, SLOT, data.ljust(64, b"\0")),
        ("dynamic", 6, alloc, SLOT + 64, b"".join(elf.DYN.pack(*tag) for tag in tags)),
        ("comment", 1, 0, SLOT + 0x100, b"comment"),
    ]
    names = b"\0" + b"".join(part[0].encode() + b"\0" for part in parts)
    parts.append(("", elf.SHT_STRTAB, 0, SLOT + 0x180, names))
    image, table = bytearray(SLOT + 0x200), elf.SHDR.build()
    for index, (name, type_, flags, offset, content) in enumerate(parts, 1):
        image[offset : offset + len(content)] = content
        fields = {
            "sh_name": names.index(name.encode() + b"\0"),
            "sh_type": type_,
            "sh_flags": flags,
            "sh_addr": offset if linked and flags else 0,
            "sh_offset": offset,
            "sh_size": len(content),
            "sh_info": DATA if index == RELA else 0,
            "sh_addralign": 8,
        }
        table += elf.SHDR.build(**fields | dict(headers).get(index, {}))
    segments = [(1, 5, 0, START + 2 * SIZE), (1, 6, SLOT, 144), (2, 6, SLOT + 64, 80)]
    segments = [*segments, (4, 4, 0x120, 0xE0)] if linked else []
    start = elf.EHDR.build(
        **{
            "ei_mag": elf.MAGIC,
            "ei_class": 2,
            "ei_data": 1,
            "e_type": kind,
            "e_machine": 62,
            "e_phoff": 64 * linked,
            "e_phentsize": 56,
            "e_phnum": len(segments),
            "e_shoff": len(image),
            "e_shentsize": 64,
            "e_shnum": 11,
            "e_shstrndx": NAMES,
            **first,
        }
    )
    for type_, flags, at, size in segments:
        start += elf.PHDR.pack(type_, flags, at, at, at, size, size, 4096)
    image[: len(start)] = start
    return parse(bytes(image) + table)


def edited(file, **fields):
    return parse(written(rewrite(file, Edit(**fields))))


def rows(file, index=RELA, layout=elf.RELA):
    return layout.parse_table(file.sections[index].data.read())


def loads(file):
    return [(s.p_vaddr, s.p_memsz) for s in file.segments if s.p_type == elf.PT_LOAD]


def exported(offset, size, base=START):
    return {"st_info": 0x11, "st_shndx": FIRST, "st_value": base + offset, "st_size": size}


def test_an_empty_edit_changes_nothing():
    file = build()
    assert edited(file).data.read() == file.data.read()


def test_a_shrunk_section_leaves_its_addresses_unmapped():
    file = edited(build(), sections={FIRST: SMALL})
    assert loads(file)[0] == (0, START + 5)
    assert file.sections[SECOND].header.sh_addr == START + SIZE
    assert memory_of(file).region(START + SIZE, SIZE, "").read() == b"2" * SIZE
    assert file.sections[NOTE].data.read() == bytes(range(0xE0))
    tags = {tag: value for _, tag, value in dynamic_entries(file)}
    assert tags[elf.DT_SYMTAB] == file.sections[SYMBOLS].header.sh_addr > START


def test_a_small_gain_is_filled_with_zeros():
    file = edited(build(), sections={FIRST: Content([b"x" * (SIZE - 5000)], 8)})
    assert loads(file) == loads(build())
    assert memory_of(file).region(START + SIZE - 5000, 5000, "").read() == bytes(5000)


def test_a_section_grows_back_into_its_hole():
    small = edited(build(), sections={FIRST: SMALL})
    file = edited(small, sections={FIRST: Content([b"x" * 50_000], 8, pinned=True)})
    assert loads(file)[0] == (0, START + 50_000)
    assert len(file.segments) == len(small.segments)


def test_several_sections_change_at_once():
    contents = {FIRST: [b"x" * 2 * SIZE], SECOND: [b"y"], COMMENT: [b"z" * 999]}
    file = edited(build(), sections={i: Content(pieces, 16) for i, pieces in contents.items()})
    assert {index: [file.sections[index].data.read()] for index in contents} == contents
    assert loads(file)[-1] == (file.sections[FIRST].header.sh_addr, 2 * SIZE)


def test_an_unloaded_section_leaves_the_addresses_alone():
    file = edited(build(), sections={COMMENT: Content([bytes(9999)], 1)})
    assert loads(file) == loads(build())


def test_an_emptied_section_keeps_an_address_of_its_own():
    file = edited(build(), sections={FIRST: Content([], 8)})
    assert file.sections[FIRST].data.read() == bytes(16)


def test_a_note_gives_up_its_header_where_nothing_can_make_way():
    edit = Edit(sections={FIRST: SMALL})
    file = parse(written(rewrite(build(headers={SYMBOLS: {"sh_type": 1}}), edit)))
    assert [segment.p_type for segment in file.segments] == [1, 1, 1, 2]
    assert "notes gave up" in edit.notes[0]


def test_pointers_and_symbols_follow_a_move():
    relocations = [(SLOT, RELATIVE, 0, START), (SLOT + 8, GLOB_DAT, 1, 0)]
    file = edited(build(elf.ET_DYN, relocations, [exported(0, 16)]), sections={FIRST: SHIFTED})
    assert rows(file) == [(SLOT, RELATIVE, 0, START + 64), relocations[1]]
    assert rows(file, SYMBOLS, elf.SYM)[1][-2:] == (START + 64, 5)


def test_a_pointer_follows_the_bytes_that_are_copied():
    file = build(relocations=[(SLOT, RELATIVE, 0, START + 1003)])
    content = Content([file.sections[FIRST].data.slice(1000, 10, "")], 8)
    assert rows(edited(file, sections={FIRST: content}))[0].r_addend == START + 3


def test_an_objects_addends_follow_a_move():
    section = {"st_info": elf.STT_SECTION, "st_shndx": FIRST}
    file = build(elf.ET_REL, [(0, PC32, 1, -4)], [section], headers={RELA: {"sh_info": TEXT}})
    assert rows(edited(file, sections={FIRST: SHIFTED})) == [(0, PC32, 1, 60)]


def test_a_null_pointer_leaves_the_counted_relocations_and_lends_its_row():
    relocations = [(SLOT, RELATIVE, 0, 0x1000), (SLOT + 8, RELATIVE, 0, 0x1001)]
    file = edited(build(relocations=relocations), pointers={SLOT: 0})
    assert rows(file) == [relocations[1], (SLOT, NONE, 0, 0)]
    assert (elf.DT_RELACOUNT, 1) in [entry[1:] for entry in dynamic_entries(file)]
    assert rows(edited(file, pointers={SLOT + 32: 0x1002}))[1] == (SLOT + 32, RELATIVE, 0, 0x1002)


def test_an_object_gains_a_tail_with_pointers():
    file = build(elf.ET_REL, [(0, ABSOLUTE, 1, 0)], [exported(0, 16, base=0)])
    file = edited(
        file,
        tails={DATA: [bytes(8)]},
        new_pointers={Place(DATA, 64): Place(FIRST, 7)},
        patches={section_address(file, DATA) + 8: b"x"},
    )
    assert rows(file) == [(0, ABSOLUTE, 1, 0), (64, ABSOLUTE, 1, 7)]
    assert file.sections[DATA].data.read() == bytes(8) + b"x" + bytes(63)


def test_new_content_at_a_fixed_address_holds_pointers():
    sections, pointers = {FIRST: Content([bytes(16)], 8)}, {Place(FIRST, 8): Place(FIRST, 1)}
    file = edited(build(elf.ET_EXEC), sections=sections, new_pointers=pointers)
    assert rows(file, FIRST, elf.XWORD) == [(0,), (START + 1,)]


def shrinking(**fields):
    return {"sections": {FIRST: SMALL}, **fields}


REFUSALS = [
    ("only x86-64", build(e_machine=243), {}),
    ("without section headers", build(e_shoff=0, e_shnum=0), {}),
    ("9 bytes at .* follow", parse(build().data.read() + b"signature"), {}),
    ("only RELA and RELR", build(headers={RELA: {"sh_type": elf.SHT_ANDROID_RELA}}), {}),
    ("plain data", build(), {"sections": {TEXT: SMALL}}),
    ("plain data", build(), {"sections": {DYNAMIC: SMALL}}),
    ("names section 99", build(), {"sections": {99: SMALL}}),
    ("it is empty", build(headers={FIRST: {"sh_size": 0}}), shrinking()),
    ("segment of type 0x4", build(headers={NOTE: {"sh_type": 1}}), {"sections": {NOTE: SMALL}}),
    ("text is not where", build(headers={TEXT: {"sh_offset": 0x1100}}), shrinking()),
    ("no alignment", build(headers={TEXT: {"sh_addralign": 3}}), shrinking()),
    ("keep its address", build(), {"sections": {FIRST: Content([bytes(SIZE + 1)], 8, (), True)}}),
    ("note is in the way", build(headers={NOTE: {"sh_type": 1}}), {
        "sections": {FIRST: Content([bytes(2 * SIZE)], 8)}
    }),
    ("does not say where", build(relocations=[(SLOT, RELATIVE, 0, START)]), shrinking()),
    ("does not say where", build(relocations=[(SLOT, RELATIVE, 0, START + 16)]), {
        "sections": {FIRST: SHIFTED}
    }),
    ("has type 37", build(relocations=[(SLOT, IRELATIVE, 0, START)]), shrinking()),
    ("has type 37", build(relocations=[(SLOT, IRELATIVE, 0, 0x1000)]), {"pointers": {SLOT: 0}}),
    ("has type 33", build(elf.ET_REL, [(0, SIZE64, 1, 0)], [exported(0, 16, 0)]), {
        "sections": {FIRST: SHIFTED}
    }),
    ("applies to its offset 0x8", build(relocations=[(START + 8, RELATIVE, 0, 1)]), shrinking()),
    ("exported symbol", build(symbols=[exported(32, 16)]), shrinking()),
    ("may be a pointer", build(elf.ET_EXEC, data=elf.XWORD.pack(START)), {
        "sections": {FIRST: SHIFTED}
    }),
    ("has no relocation", build(), {"pointers": {SLOT: 0x1000}}),
    ("has no relocation", build(elf.ET_REL), {"pointers": {DATA << 40: Place(FIRST, 0)}}),
    ("has no relocation", build(relocations=[(0, NONE, 0, 0)]), {"pointers": {0x1000: 0x1000}}),
    ("no symbol", build(elf.ET_REL, [(0, ABSOLUTE, 0, 0)]), {"pointers": {DATA << 40: 4 << 40}}),
    ("cannot gain", build(), {
        "sections": {FIRST: Content([bytes(8)], 8)}, "new_pointers": {Place(FIRST, 0): 0x1000}
    }),
    ("in no new content", build(), {"new_pointers": {Place(FIRST, 0): 0}}),
    ("can be extended", build(), {"tails": {DATA: [b"x"]}}),
    ("is not loaded", build(elf.ET_EXEC), shrinking(pointers={SLOT: Place(FIRST, 6)})),
    ("address 0x2001 is in first", build(elf.ET_EXEC), shrinking(pointers={SLOT: START + 1})),
    ("change at 0x2000 is in first", build(), shrinking(patches={START: b"x"})),
    ("outside the file", build(), {"patches": {1 << 30: b"x"}}),
    ("overlap", build(), {"patches": {SLOT + 4: b"x"}, "pointers": {SLOT: 0}}),
]  # fmt: skip


@pytest.mark.parametrize(("cause", "file", "fields"), REFUSALS, ids=[r[0] for r in REFUSALS])
def test_refusals_name_their_cause(cause, file, fields):
    with pytest.raises(OffbinError, match=cause):
        rewrite(file, Edit(**fields))


@pytest.mark.parametrize("kind", [elf.ET_DYN, elf.ET_EXEC, elf.ET_REL])
def test_damaged_headers_raise_only_our_errors(kind):
    original = build(kind, [(SLOT, RELATIVE, 0, START)], [exported(0, 16)]).data.read()
    places = [*range(0x120), *range(0x200, 0x230), *range(0x400, 0x418)]
    places += [*range(SLOT + 64, SLOT + 144), *range(SLOT + 0x200, len(original))]
    dice = random.Random(0)
    for _ in range(500):
        damaged = bytearray(original)
        damaged[dice.choice(places)] = dice.choice([0, 1, 8, 0x80, 0xFF, dice.randrange(256)])
        try:
            file = parse(bytes(damaged))
            search.references(file, FIRST, [0])
            pieces = rewrite(file, Edit(sections={FIRST: SHIFTED}, pointers={SLOT: 0}))
        except OffbinError:
            continue
        assert sum(map(len, pieces)) < 1 << 32


def test_relr_tables_survive_encoding_and_never_grow_by_a_removal():
    dice = random.Random(0)
    for count in (1, 30, 300, 1900):
        slots = sorted(dice.sample(range(8, 16_000, 8), count))
        assert list(decode_relr(encode_relr(slots))) == slots
        assert len(encode_relr(sorted(dice.sample(slots, count - 1)))) <= len(encode_relr(slots))


def test_code_counts_anywhere_with_lea_and_on_a_start_with_a_load(monkeypatch):
    def instruction(opcode, at, offset):
        distance = START + offset - 0x1000 - at - 7
        return bytes([0x48, opcode, 0x3D]) + distance.to_bytes(4, "little")

    monkeypatch.setattr(mentions, "CHUNK", 16)  # the last one crosses into the next window
    code = instruction(0x8B, 0, 32) + instruction(0x8B, 7, 33) + instruction(0x8D, 14, 33)
    found = search.references(build(code=code), FIRST, [32])
    assert sorted(found) == [Reference("code", 0x100F, 33), Reference("load", 0x1001, 32)]


def test_a_pinned_section_of_its_old_size_leaves_every_header():
    file = build()
    after = edited(file, sections={FIRST: Content([b"x" * SIZE], 8, pinned=True)})
    assert after.data.read() == file.data.read().replace(b"1" * SIZE, b"x" * SIZE)


def test_the_start_of_the_next_section_is_no_reference():
    file = build(relocations=[(SLOT, RELATIVE, 0, START + SIZE)])
    assert search.references(file, FIRST, []) == []
    assert search.references(file, SECOND, []) == [Reference("pointer", SLOT, 0)]


def test_references_refuse_another_machine():
    with pytest.raises(UnsupportedError, match="x86-64"):
        search.references(build(e_machine=243), FIRST, [])
