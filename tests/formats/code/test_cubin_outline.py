"""A cubin's symbols from its first bytes, judged by its table of sections."""

import pytest

from offbin.formats.base.region import Region
from offbin.formats.code import cubin
from offbin.formats.code.cubin_outline import outline
from offbin.formats.elf.file import SectionTable
from offbin.formats.elf.symbols import SymbolTable
from support import FIXTURES

CUBINS = sorted(FIXTURES.rglob("*.cubin"))
AXPY = (FIXTURES / "cuda/axpy_sm80.cubin").read_bytes()
NAMES, SYMBOLS = (SectionTable(Region(AXPY)).header(index) for index in (2, 3))


def pieces(code, size):
    return iter([code[at : at + size] for at in range(0, len(code), size)])


def inserted(offset, extra):
    return AXPY[:offset] + extra + AXPY[offset:]


@pytest.mark.parametrize("size", [1, 7, 1 << 20])
@pytest.mark.parametrize("path", CUBINS, ids=lambda path: path.name)
def test_it_has_the_symbols_of_the_whole(path, size):
    whole = Region(path.read_bytes())
    found = outline(pieces(whole.read(), size))
    assert list(SymbolTable(found).defined()) == list(SymbolTable(whole).defined())
    kernels = cubin.kernels(whole)
    bodies = SymbolTable(whole).functions(kernels)
    assert SymbolTable(found).function_sizes(kernels) == {k: len(bodies[k]) for k in kernels}


def test_nothing_far_past_the_symbols_is_read():
    rest = pieces(AXPY, 64)
    assert outline(rest)
    assert len(AXPY) - sum(map(len, rest)) < SYMBOLS.sh_offset + SYMBOLS.sh_size + 128


@pytest.mark.parametrize("zeros", [8, 24, 40])
@pytest.mark.parametrize("offset", [NAMES.sh_offset, SYMBOLS.sh_offset])
def test_zeros_may_lie_between_the_tables(offset, zeros):
    assert cubin.kernels(outline([inserted(offset, bytes(zeros))])) == cubin.kernels(Region(AXPY))


@pytest.mark.parametrize(
    "code",
    [
        b"",
        AXPY[: SYMBOLS.sh_offset + SYMBOLS.sh_size - 24],
        inserted(64, bytes(8)),
        inserted(NAMES.sh_offset + 11, b"shifted\0"),
        inserted(SYMBOLS.sh_offset + 48, b"\xfe" * 24),
        inserted(SYMBOLS.sh_offset + SYMBOLS.sh_size, b"\4\x2f\x08\0" * 6),
    ],
    ids=["empty", "cut", "other start", "other names", "damaged row", "other section"],
)
def test_another_layout_has_none(code):
    assert outline([code]) is None


def test_the_search_for_the_names_ends_with_the_text():
    code = AXPY[: NAMES.sh_offset] + b"\0.other" + AXPY[NAMES.sh_offset + 7 :]
    rest = pieces(code + bytes(1 << 16), 1024)
    assert outline(rest) is None
    assert sum(map(len, rest)) > 1 << 16
