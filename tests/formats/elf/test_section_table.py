"""The lazy reader of section tables, judged by pyelftools."""

import io

import pytest
from elftools.elf.elffile import ELFFile

from offbin.formats.base.errors import FormatError
from offbin.formats.base.region import Region
from offbin.formats.elf import structs as elf
from offbin.formats.elf.file import SectionTable
from support import FIXTURES


def with_extended_counts(data):
    """The same file, with the count and the name table's index in section 0."""
    header = elf.EHDR.parse(Region(data))
    first = elf.SHDR.build(sh_size=header.e_shnum, sh_link=header.e_shstrndx)
    start = elf.EHDR.pack(*header._replace(e_shnum=0, e_shstrndx=elf.SHN_XINDEX))
    return start + data[len(start) : header.e_shoff] + first + data[header.e_shoff + len(first) :]


@pytest.mark.parametrize("form", [bytes, with_extended_counts])
@pytest.mark.parametrize("name", ["llvm/hip22.o", "sycl/libscale.so", "cuda/axpy_sm80.cubin"])
def test_every_way_to_a_section_agrees_with_pyelftools(name, form):
    data = form((FIXTURES / name).read_bytes())
    expected = [
        (one.name, b"" if one["sh_type"] in ("SHT_NULL", "SHT_NOBITS") else one.data())
        for one in ELFFile(io.BytesIO(data)).iter_sections()
    ]
    table = SectionTable(Region(data))
    assert [(one.name, one.data.read()) for one in table.sections()] == expected
    assert list(table.names()) == [own for own, _ in expected]
    for own, content in dict(reversed(expected)).items():  # the first of each name
        if content:
            assert table.named(own).read() == content
    code = [pair for pair in expected if pair[0].startswith(".text")]
    assert [(own, content.read()) for own, content in table.with_prefix(".text")] == code
    assert table.named("no such section") is None


@pytest.mark.parametrize("change", [{"e_shoff": 0}, {"e_shentsize": 40}, {"e_shstrndx": 999}])
def test_a_damaged_header_is_refused(change):
    data = (FIXTURES / "llvm/hip22.o").read_bytes()
    header = elf.EHDR.pack(*elf.EHDR.parse(Region(data))._replace(**change))
    with pytest.raises(FormatError):
        SectionTable(Region(header + data[len(header) :])).with_prefix(".")
