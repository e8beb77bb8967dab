"""ELF64 layouts and constants, under the names of <elf.h>."""

from construct import Bytes, Int8ul, Int16ul, Int32ul, Int64sl, Int64ul, Padding, Struct

from ..base.layout import Layout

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
NT_GNU_PROPERTY_TYPE_0 = 5

EHDR = Layout(
    "ELF header",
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

PHDR = Layout(
    "program header",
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

SHDR = Layout(
    "section header",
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

SYM = Layout(
    "symbol",
    Struct(
        "st_name" / Int32ul,
        "st_info" / Int8ul,
        "st_other" / Int8ul,
        "st_shndx" / Int16ul,
        "st_value" / Int64ul,
        "st_size" / Int64ul,
    ),
)

SHNDX = Layout("extended section index", Struct("shndx" / Int32ul))

# r_info is given as its two halves.
RELA = Layout(
    "relocation",
    Struct("r_offset" / Int64ul, "r_type" / Int32ul, "r_sym" / Int32ul, "r_addend" / Int64sl),
)

# An entry of a RELR table, or a pointer.
XWORD = Layout("word", Struct("value" / Int64ul))

DYN = Layout("dynamic entry", Struct("d_tag" / Int64sl, "d_val" / Int64ul))

NHDR = Layout("note", Struct("n_namesz" / Int32ul, "n_descsz" / Int32ul, "n_type" / Int32ul))

GNU_PROPERTY_NOTE = Layout(
    "GNU property note",
    Struct(
        "n_namesz" / Int32ul,
        "n_descsz" / Int32ul,
        "n_type" / Int32ul,
        "n_name" / Bytes(4),
        "pr_type" / Int32ul,
        "pr_datasz" / Int32ul,
        "pr_data" / Int32ul,
        Padding(4),
    ),
)
