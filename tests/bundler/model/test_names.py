import offbin
from offbin.bundler.model.names import family


def doubling(steps):
    """f(P<int,int>, P<that,that>, ...), each parameter twice as long as the one before."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1f1PIiiE" + "".join(f"S_IS{d}_S{d}_E" for d in digits[:steps])


def test_name_with_many_references_is_demangled():
    assert offbin.demangle("_Z1f1A" + "S_" * 40) == f"f({', '.join('A' * 41)})"
    assert offbin.demangle(doubling(10)).count("int") == 2**12 - 2


def test_name_that_stands_for_terabytes_stays_mangled():
    assert offbin.demangle(doubling(36)) == doubling(36)
    assert offbin.demangle("_Z1g1A" + "S_" * 40).startswith("g(A, A")


def test_family():
    assert family("void a::k<b<int>, 3>(float*, c<d>)") == "a::k<>"
    assert family("main::Fill") == "main::Fill"
