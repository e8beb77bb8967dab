"""Names and strings that look like syntax, and IR text as people save it."""

import pytest

import offbin
from support.conditional import CPU, action, call, kernel, program, reached, reals, split, when
from support.ir import defined, parse

ODD = [
    "two words",
    'a"quote',
    "back\\slash",
    "f(x, y) {",
    "@decoy",
    "; !0 #0 %0 $c",
    " comdat",
    "x spir_kernel y",
    "define internal alias ",
    "\n}\n!0 = ",
    "grüße",
    "7",
    "llvm$x",
]
FORMS = ["bitcode", "text"]


def quoted(text):
    return '"' + "".join(f"\\{byte:02X}" for byte in text.encode()) + '"'


@pytest.mark.parametrize("emit", FORMS)
def test_odd_kernel_names_are_kept(emit):
    images = split(program(action("decoy"), *map(kernel, map(quoted, ODD))), "kernel", emit=emit)
    found = {tuple(image.symbols): defined(parse(image).functions) for image in images}
    assert found == {(name,): [name] for name in ODD}


@pytest.mark.parametrize("name", ODD)
def test_function_with_an_odd_name_goes_only_where_it_is_called(name):
    ir = program(
        f"${quoted(name)} = comdat any",
        action(quoted(name), linkage="linkonce_odr", attributes="comdat"),
        action("decoy"),
        kernel("k", call(quoted(name))),
        kernel("other"),
    )
    found = {i.symbols[0]: defined(parse(i).functions) for i in split(ir, "kernel")}
    assert found == {"k": sorted(["k", name]), "other": ["other"]}


@pytest.mark.parametrize("name", ODD)
def test_action_may_have_an_odd_name(name):
    images = split(program(kernel("k", when(CPU, quoted(name))), action(quoted(name))))
    assert reached([images[0], *reals(images)], "k") == {name}


@pytest.mark.parametrize("emit", FORMS)
@pytest.mark.parametrize(
    "text",
    [
        "@decoy",
        '" @decoy "',
        "\n}\ndefine void @decoy() {",
        "call void @llvm.lifetime.start.p0(ptr %x)",
        " nocreateundeforpoison, target_mem0: none",
        "@llvm.trap llvm$ \\5C",
        "declare void @llvm.masked.load",
    ],
)
def test_strings_are_neither_followed_nor_changed(text, emit):
    string = quoted(text)
    ir = program(
        f"@s = internal addrspace(1) constant [{len(text)} x i8] c{string}",
        action("decoy"),
        kernel(
            "k",
            f"store ptr addrspace(1) @s, ptr %closure, !note !{{!{string}}}",
            attributes=f'"note"={string}',
        ),
    )
    printed = "".join(
        "\\\\" if c == "\\" else c if c >= " " and c != '"' else f"\\{ord(c):02X}" for c in text
    )
    (module,) = map(parse, split(ir, emit=emit))
    assert defined(module.functions) == ["k"]
    for place in ('c"{}"', '!"{}"', '"note"="{}"'):
        # LLVM escapes a backslash in either of two ways.
        expected = place.format(printed)
        assert expected in str(module) or expected.replace("\\\\", "\\5C") in str(module)


def test_odd_attribute_values_reach_a_grouping_function():
    seen = []
    ir = program(*(kernel(f"k{n}", attributes=f'"a b"={quoted(v)}') for n, v in enumerate(ODD)))
    split(ir, lambda entry: seen.append(entry.attributes["a b"]))
    assert seen == ODD


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"], ids=["plain", "BOM"])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_byte_order_mark_and_line_ends_do_not_matter(mark, ending):
    ir = program("; a comment", kernel("k", call("f")), action("f")).rstrip()
    (image,) = split(mark + ir.replace(b"\n", ending))
    assert defined(parse(image).functions) == ["f", "k"]


def test_masked_access_is_refused_as_llvm_21_could_not_read_it():
    ir = program(
        "declare <2 x i32> @llvm.masked.load.v2i32.p0(ptr, <2 x i1>, <2 x i32>)",
        kernel("k"),
    )
    with pytest.raises(offbin.UnsupportedError, match=r"uses llvm\.masked\.load, which cannot"):
        split(ir)


def test_large_and_small_parts_of_one_batch_each_get_their_own_code():
    sizes = {f"k{number:02}": (1 << 20) + 1 if number in (4, 9) else 1 for number in range(32)}
    kernels = (kernel(name, attributes=f'"note"="{"x" * size}"') for name, size in sizes.items())
    images = split(program(*kernels), "kernel", emit="text")
    found = [(list(image.symbols), defined(parse(image).functions)) for image in images]
    assert found == [([name], [name]) for name in reversed(sizes)]


@pytest.mark.parametrize("emit", FORMS)
def test_part_has_only_the_numbered_types_that_it_needs(emit):
    types = [f"%{n} = type {{ [{n} x i8] }}\n%{n + 1} = type {{ %{n} }}" for n in range(0, 40, 2)]
    kernels = [kernel(f"k{n}", f"%value = alloca %{n + 1}") for n in range(0, 40, 2)]
    for image in split(program(*types, *kernels), "kernel", emit=emit):
        (name,) = image.symbols
        assert f"= type {{ [{name[1:]} x i8] }}" in str(parse(image))
        assert emit != "text" or image.payload.read().count(b" = type ") == 2
