"""The bound on a mangled name's growth, judged by LLVM's demangler."""

import pycxxfilt
import pytest

import offbin
from offbin.bundler.model import expansion
from offbin.bundler.model.expansion import is_within

DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
# Each form ends in a reference to LONG, which is found only if all parts before it are counted.
LONG = "400" + "x" * 400
FORMS = [
    f"_ZN1a1bIiE1cE{LONG}S2_",
    f"_ZNK1a1bEPKcRVi{LONG}S4_",
    f"_Z1fPU3AS1KfDv4_fA3_i{LONG}S3_",
    f"_Z1fPFviEM1aKFivE{LONG}S4_",
    f"_Z1fSt6vectorIiSaIiEESs{LONG}S2_",
    f"_Z1fIJifEEvDpRT_{LONG}S3_",
    f"_Z1fILi3EL1e2ELb1EEv{LONG}S1_",
    f"_Z1fIiEN1eIXaasr1aIT_EE1vgtstS1_Li4EEvE4typeE{LONG}S4_",
    f"_Z1fIiEDTcl1gfp_EET_{LONG}S2_",
    f"_Z1fITnN1a1bELi0EEv{LONG}S2_",
    f"_ZZ4mainENKUlR1hE_clES0_{LONG}S2_",
    f"_ZTSZ1fvE1kIDF16_{LONG}S0_E",
    f"_ZN1aB3tagC2E{LONG}S0_.cold",
]


@pytest.mark.parametrize("name", FORMS, ids=lambda name: name.replace(LONG, "LONG"))
def test_reference_counts_as_the_part_that_it_names(name):
    assert pycxxfilt.demangle(name).count("x" * 400) == 2
    assert not is_within(name, len(name) + 400)
    assert is_within(name, len(name) + 500)


@pytest.mark.parametrize(
    "name",
    [
        "_Z1f1PIiiE" + "".join(f"S_IS{d}_S{d}_E" for d in DIGITS),
        "_Z1f1A" + "".join(f"FS{d}_S{d}_E" for d in ["", *DIGITS]),
        "_Z1fIJEEvDp1PIT_E" + "".join(f"S0_IS{d}_S{d}_E" for d in DIGITS[2:]),
        "_Z1fIJ" + "i" * 4000 + "EEvDpFT_3000" + "x" * 3000 + "FS1_S1_EFS2_S2_EFS3_S3_EE",
        "_Z1fIJ" + "i" * 99 + "EEv" + "DpFT_" * 8 + "E" * 8,
        "_Z1f" + "P" * 9000 + "1A" + "".join(f"S{d}_" for d in DIGITS),
        "_Z1f1A" + "S_" * 40 + "999",
    ],
    ids=["templates", "functions", "empty pack", "long pack", "nested packs", "deep", "cut off"],
)
def test_name_that_is_not_known_to_be_harmless_stays_mangled(name):
    assert offbin.demangle(name) == name


def test_many_uses_of_one_substitution_add_up_and_do_not_multiply(monkeypatch):
    monkeypatch.setattr(expansion, "is_within", lambda *_: False)
    assert offbin.demangle("_Z1f1A" + "S_" * 99) == f"f({', '.join('A' * 100)})"
