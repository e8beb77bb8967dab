"""ELF64 layouts and constants, under the names of <elf.h>."""

from typing import NamedTuple

from construct import Bytes, Int8ul, Int16ul, Int32ul, Int64sl, Int64ul, Padding, Struct

from ..base.layout import Layout, Number, RawLayout

MAGIC = b"\x7fELF"
ELFCLASS64, ELFDATA2LSB, EV_CURRENT, ELFOSABI_GNU = 2, 1, 1, 3
ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
EM_NONE, EM_X86_64, EM_AARCH64, EM_CUDA, EM_INTELGT, EM_AMDGPU = 0, 62, 183, 190, 205, 224
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_PHDR, PT_TLS = 1, 2, 3, 4, 6, 7
PT_GNU_RELRO, PT_GNU_PROPERTY = 0x6474E552, 0x6474E553
PF_W, PF_R = 2, 4
SHT_NULL, SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA = 0, 1, 2, 3, 4
SHT_NOTE, SHT_NOBITS, SHT_INIT_ARRAY, SHT_FINI_ARRAY, SHT_SYMTAB_SHNDX = 7, 8, 14, 15, 18
SHT_HASH, SHT_REL, SHT_DYNSYM, SHT_RELR, SHT_CREL = 5, 9, 11, 19, 0x40000014
SHT_LLVM_OFFLOADING = 0x6FFF4C0B
SHT_ANDROID_REL, SHT_ANDROID_RELA, SHT_ANDROID_RELR = 0x60000001, 0x60000002, 0x6FFFFF00
SHT_GNU_HASH, SHT_GNU_VERDEF = 0x6FFFFFF6, 0x6FFFFFFD
SHT_GNU_VERNEED, SHT_GNU_VERSYM = 0x6FFFFFFE, 0x6FFFFFFF
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_INFO_LINK, SHF_GNU_RETAIN = 1, 2, 4, 0x40, 0x200000
SHF_TLS, SHF_COMPRESSED = 0x400, 0x800
SHN_LORESERVE, SHN_XINDEX = 0xFF00, 0xFFFF
STB_GLOBAL = 1
STT_OBJECT, STT_FUNC, STT_SECTION = 1, 2, 3
DT_NULL, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ = 0, 4, 5, 6, 7, 8
DT_PLTRELSZ, DT_JMPREL = 2, 23
DT_TEXTREL, DT_FLAGS, DF_TEXTREL = 22, 30, 4
DT_GNU_HASH, DT_VERSYM, DT_RELACOUNT = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFF9
DT_VERDEF, DT_VERNEED = 0x6FFFFFFC, 0x6FFFFFFE
R_NONE = 0  # on every machine, a relocation that changes no byte


class FileHeader(NamedTuple):
    """The header of the file, `Elf64_Ehdr`."""

    ei_mag: bytes
    ei_class: int
    ei_data: int
    ei_version: int
    ei_osabi: int
    ei_abiversion: int
    e_type: int
    e_machine: int
    e_version: int
    e_entry: int
    e_phoff: int
    e_shoff: int
    e_flags: int
    e_ehsize: int
    e_phentsize: int
    e_phnum: int
    e_shentsize: int
    e_shnum: int
    e_shstrndx: int


EHDR = Layout(
    "ELF header",
    FileHeader,
    Struct(
        "ei_mag" / Bytes(4),
        "ei_class" / Int8ul,
        "ei_data" / Int8ul,
        "ei_version" / Int8ul,
        "ei_osabi" / Int8ul,
        "ei_abiversion" / Int8ul,
        Padding(7),
        "e_type" / Int16ul,
        "e_machine" / Int16ul,
        "e_version" / Int32ul,
        "e_entry" / Int64ul,
        "e_phoff" / Int64ul,
        "e_shoff" / Int64ul,
        "e_flags" / Int32ul,
        "e_ehsize" / Int16ul,
        "e_phentsize" / Int16ul,
        "e_phnum" / Int16ul,
        "e_shentsize" / Int16ul,
        "e_shnum" / Int16ul,
        "e_shstrndx" / Int16ul,
    ),
)


class Segment(NamedTuple):
    """A program header, `Elf64_Phdr`."""

    p_type: int
    p_flags: int
    p_offset: int
    p_vaddr: int
    p_paddr: int
    p_filesz: int
    p_memsz: int
    p_align: int


PHDR = Layout(
    "program header",
    Segment,
    Struct(
        "p_type" / Int32ul,
        "p_flags" / Int32ul,
        "p_offset" / Int64ul,
        "p_vaddr" / Int64ul,
        "p_paddr" / Int64ul,
        "p_filesz" / Int64ul,
        "p_memsz" / Int64ul,
        "p_align" / Int64ul,
    ),
)


class SectionHeader(NamedTuple):
    """A section's header, `Elf64_Shdr`."""

    sh_name: int
    sh_type: int
    sh_flags: int
    sh_addr: int
    sh_offset: int
    sh_size: int
    sh_link: int
    sh_info: int
    sh_addralign: int
    sh_entsize: int


SHDR = Layout(
    "section header",
    SectionHeader,
    Struct(
        "sh_name" / Int32ul,
        "sh_type" / Int32ul,
        "sh_flags" / Int64ul,
        "sh_addr" / Int64ul,
        "sh_offset" / Int64ul,
        "sh_size" / Int64ul,
        "sh_link" / Int32ul,
        "sh_info" / Int32ul,
        "sh_addralign" / Int64ul,
        "sh_entsize" / Int64ul,
    ),
)


class SymbolRecord(NamedTuple):
    """A row of a symbol table, `Elf64_Sym`."""

    st_name: int
    st_info: int
    st_other: int
    st_shndx: int
    st_value: int
    st_size: int


SYM = Layout(
    "symbol",
    SymbolRecord,
    Struct(
        "st_name" / Int32ul,
        "st_info" / Int8ul,
        "st_other" / Int8ul,
        "st_shndx" / Int16ul,
        "st_value" / Int64ul,
        "st_size" / Int64ul,
    ),
)

SHNDX = RawLayout("extended section index", Struct("shndx" / Int32ul))


class RelocationRecord(NamedTuple):
    """A relocation, `Elf64_Rela`, with `r_info` as its two halves."""

    r_offset: int
    r_type: int
    r_sym: int
    r_addend: int


RELA = Layout(
    "relocation",
    RelocationRecord,
    Struct("r_offset" / Int64ul, "r_type" / Int32ul, "r_sym" / Int32ul, "r_addend" / Int64sl),
)

# An entry of a RELR table, or a pointer.
XWORD = Layout("word", Number, Struct("value" / Int64ul))


class DynamicEntry(NamedTuple):
    """An entry of the dynamic section, `Elf64_Dyn`."""

    d_tag: int
    d_val: int


DYN = Layout("dynamic entry", DynamicEntry, Struct("d_tag" / Int64sl, "d_val" / Int64ul))
