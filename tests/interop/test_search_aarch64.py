"""What the search finds in assembled AArch64 code. `things` has two things of 64 bytes each."""

import subprocess

import pytest

from offbin.formats.base.region import Region
from offbin.formats.elf.file import ElfFile
from offbin.formats.elf.rewrite.distances import distances
from offbin.formats.elf.rewrite.references import references
from support.toolchains import find

DATA = """
.section things, "aw"; .balign 4096; first: .zero 64; second: .zero 64
.bss; .balign 16; behind: .zero 64
.text; .balign 4
"""
FIRST, SECOND = 0, 64


def anchor(register, name="first"):
    return f"adrp {register}, {name}; add {register}, {register}, :lo12:{name}\n"


def reached(folder, code, kind="-shared"):
    """Return the offsets of the things to which the code leads."""
    (folder / "code.s").write_text(DATA + code + "\n")
    command = [find("aarch64-linux-gnu-gcc"), kind, "-nostdlib", "-Wl,--eh-frame-hdr"]
    subprocess.run([*command, "code.s", "-o", "built"], cwd=folder, check=True)
    file = ElfFile(Region((folder / "built").read_bytes()))
    index = [section.name for section in file.sections].index("things")
    found = references(file, index, {FIRST, SECOND})
    if not file.is_object:
        found += distances(file, index, {FIRST, SECOND})
    return {one.offset for one in found} & {FIRST, SECOND}


def with_handler(sites, encoding=1):
    """Return a function with two calls, and code that only an exception can reach."""
    return f"""
    f: .cfi_startproc; .cfi_lsda 0x1b, table
        stp x29, x30, [sp, -32]!
        {anchor("x19")}
    early: bl outside
    load: ldr x1, [x2]
    change: mov x19, x0
    late: bl outside
    end: ret
    handler: ldr x0, [x19, 64]; ret
    .cfi_endproc
    .section .gcc_except_table, "a"
    table: .byte 0xff, 0xff, {encoding}, 4
        .uleb128 {sites[0]} - f, {sites[1]} - {sites[0]}, handler - f, 0
    """


@pytest.mark.parametrize(
    ("sites", "expected"),
    [
        (("early", "load"), {FIRST, SECOND}),
        (("load", "change"), {FIRST, SECOND}),
        (("late", "end"), {FIRST}),
    ],
)
def test_handler_counts_only_for_the_code_that_it_serves(tmp_path, sites, expected):
    assert reached(tmp_path, with_handler(sites)) == expected


def test_any_code_may_be_a_handler_where_the_table_cannot_be_read(tmp_path):
    assert SECOND in reached(tmp_path, with_handler(("late", "end"), encoding=7))


def test_any_code_may_be_a_handler_in_an_object(tmp_path):
    assert SECOND in reached(tmp_path, with_handler(("early", "load")), "-c")


def test_register_of_the_bss_behind_may_hold_something_else_later(tmp_path):
    code = """.cfi_startproc
        adrp x19, behind; bl outside; ldr x1, [x19, :lo12:behind]
        mov x19, x0; bl outside; ldr x0, [x19, 64]; ret
    .cfi_endproc"""
    assert reached(tmp_path, code) == set()


def test_call_that_ends_a_function_does_not_lead_into_the_next(tmp_path):
    code = f""".cfi_startproc; {anchor("x19")} bl abort; .cfi_endproc
    .cfi_startproc; ldr x0, [x19, 64]; ret; .cfi_endproc"""
    assert reached(tmp_path, code) == {FIRST}


@pytest.mark.parametrize(
    ("name", "expected"), [("__cudaRegisterFatBinary", {FIRST}), ("f.cold", {FIRST, SECOND})]
)
@pytest.mark.parametrize("branch", ["b", "bl"])
def test_only_a_runtime_may_read_what_it_is_handed(tmp_path, branch, name, expected):
    code = f"{anchor('x0')} {branch} {name}; ret; {name}: ldr x0, [x0, 64]; ret"
    assert reached(tmp_path, code) == expected


@pytest.mark.parametrize("register", ["x3", "x16", "x17"])
def test_jump_table_is_followed_through_any_register(tmp_path, register):
    code = f"""{anchor("x1")} adr {register}, case; add {register}, {register}, x0, lsl 3
    br {register}; case: ret; nop; ldr x0, [x1, 64]; ret"""
    assert SECOND in reached(tmp_path, code)


def test_call_through_the_plt_keeps_no_scratch_register(tmp_path):
    assert reached(tmp_path, f"{anchor('x0')} bl outside; ldr x0, [x0, 64]; ret") == {FIRST}


def test_outlined_code_uses_its_callers_anchor(tmp_path):
    code = f"""{anchor("x19")} bl piece; ret
    stp x29, x30, [sp, -16]!; piece: ldr x0, [x19, 64]; ret"""
    assert SECOND in reached(tmp_path, code)


@pytest.mark.parametrize(
    "code",
    [
        "adr x1, 1f; ldrsw x0, [x1]; add x0, x0, x1; ret; 1: .long second - .",
        "adr x1, 1f; ldrsw x0, [x1, 4]; add x0, x0, x1; ret; 1: .long 0, second - 1b",
        "adrp x1, 1f; add x1, x1, :lo12:1f; ldr x0, [x1]; add x0, x0, x1; ret; 1: .quad second - .",
        "0: adr x1, 0b; ldr x0, 1f; add x0, x0, x1; ret; .zero 512; 1: .quad second - 0b",
    ],
)
def test_distance_among_the_code_is_found(tmp_path, code):
    assert reached(tmp_path, code) == {SECOND}


@pytest.mark.parametrize("branch", ["b", "b.eq", "cbz x0,", "tbz x0, 1,"])
def test_anchor_crosses_a_relocated_branch(tmp_path, branch):
    code = f"""{anchor("x1")} {branch} cold; ret
    .section .text.unlikely, "ax"; ret; cold: ldr x0, [x1, 64]; ret"""
    assert SECOND in reached(tmp_path, code, "-c")


@pytest.mark.parametrize(
    ("callee", "expected"), [("keeps", {FIRST, SECOND}), ("writes", {FIRST}), ("outside", {FIRST})]
)
def test_anchor_outlives_a_relocated_call_that_keeps_it(tmp_path, callee, expected):
    code = f"""{anchor("x5")} bl {callee}; ldr x0, [x5, 64]; ret
    .section .text.other, "ax"; writes: mov x5, 0; keeps: ret"""
    assert reached(tmp_path, code, "-c") == expected
