import pytest

from offbin.bundler.model.names import demangle
from offbin.formats.code.build_marks import unmarked_name, unmarked_text

ARCHITECTURES = "_".join(map(str, range(500, 1210, 30)))


def part(identifier):
    return f"{len(identifier)}{identifier}"


def in_namespace(identifier):
    """After an identifier that ends in a digit, before a length, and with a substitution."""
    return f"_ZN4lib2{part(identifier)}6detail1kEPNS1_1AES3_"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("CUB_300001_SM_800", "CUB_300001_SM_800_900_1200"),
        ("CUB_200200_750_NS", "CUB_200200_750_860_NS"),
        ("THRUST_300001_SM_800_NS", f"THRUST_300001_SM_{ARCHITECTURES}_NS"),
        ("CUB_300001_SM_800", "_V_300200_SM_750_1000"),
        ("ROCPRIM_400001_NS", "ROCPRIM_400200_NS"),
        ("_GLOBAL__N__c1a55ad4_4_a_cu_tab", "_GLOBAL__N__4731287a_4_a_cu_b60821ab_7074"),
        ("_INTERNAL_c1a55ad4_4_a_cu_d589cb60", "_INTERNAL_4731287a_4_a_cu_b60821ab"),
    ],
)
def test_builds_share_a_name_that_demangles(one, other):
    name = unmarked_name(in_namespace(one))
    assert name == unmarked_name(in_namespace(other)) == unmarked_name(name)
    scope = demangle(name).partition("::k(")[0]
    assert demangle(name) == f"{scope}::k({scope}::A*, {scope}::A*)"


@pytest.mark.parametrize("identifier", ["CUB_2", "CUB_300001_SM_800x", "A_V_300200_SM_750"])
def test_other_identifiers_stay(identifier):
    assert unmarked_name(in_namespace(identifier)) == in_namespace(identifier)


def test_sources_of_other_names_stay_apart():
    one, other = (in_namespace(f"_GLOBAL__N__c1a55ad4_4_{file}_cu_tab") for file in "ab")
    assert unmarked_name(one) != unmarked_name(other)


def test_static_name_of_relocatable_code():
    one, other = "_d15523a5_4_c_cu_d589cb60", "_4731287a_4_c_cu_tab_12"
    names = {unmarked_name(f"__nv_static_{len(s)}_{s}__Z2stPi") for s in (one, other)}
    assert list(map(demangle, names)) == ["st(int*)"]


def test_text_with_several_namespaces():
    names = [in_namespace(f"CUB_300001_SM_{list_}") for list_ in ("800", "800_900", "800")]
    assert unmarked_text(" ".join(names).encode()).decode().split() == [unmarked_name(names[0])] * 3
