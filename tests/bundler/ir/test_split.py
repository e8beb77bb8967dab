"""Which entry points share an image, and what comes with them."""

import pytest

import offbin
from support.conditional import action, call, kernel, program, split, store
from support.ir import IR, defined, module_text, parse

pytestmark = pytest.mark.filterwarnings("error::offbin.OffbinWarning")

TEAMS = program(
    kernel("_Z3onev", attributes='"team"="red" "sycl-module-id"="a.cpp"'),
    kernel("two", attributes='"team"="blue" "sycl-module-id"="a.cpp"'),
    kernel("three", attributes='"team"="red" "sycl-module-id"="b.cpp"'),
    kernel("four"),
)
EXPORTED = {"linkage": "", "attributes": '"sycl-module-id"="a.cpp"'}


def groups(images):
    return sorted(" ".join(image.symbols) for image in images)


def holding(images, name):
    (image,) = (image for image in images if name in image.symbols)
    return parse(image)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("kernel", ["_Z3onev", "four", "three", "two"]),
        ("source", ["_Z3onev two", "four", "three"]),
        ("none", ["_Z3onev two three four"]),
        ("attribute:team", ["_Z3onev three", "four", "two"]),
        ("attribute:absent", ["_Z3onev two three four"]),
        (lambda entry: entry.name[0] == "t", ["_Z3onev four", "two three"]),
        (lambda entry: entry.demangled == "one()", ["_Z3onev", "two three four"]),
        (lambda entry: entry.attributes.get("team"), ["_Z3onev three", "four", "two"]),
        (lambda entry: (entry.source, entry.is_kernel), ["_Z3onev two", "four", "three"]),
    ],
)
def test_grouping(by, expected):
    assert groups(split(TEAMS, by)) == expected


@pytest.mark.parametrize("by", ["source", "attribute:team", lambda _: 0])
def test_no_grouping_joins_kernels_with_different_aspects(by):
    assert groups(split(program(kernel("a", uses=["fp64"]), kernel("b")), by)) == ["a", "b"]


def test_error_of_a_grouping_function_is_passed_on():
    with pytest.raises(KeyError, match="team"):
        split(TEAMS, lambda entry: entry.attributes["team"])


@pytest.mark.parametrize("spelling", ["sycl-module-id", "module-id"])
def test_both_spellings_name_the_source(spelling):
    sources = {"a": "x.cpp", "b": "y.cpp", "c": "x.cpp"}
    ir = program(*(kernel(k, attributes=f'"{spelling}"="{file}"') for k, file in sources.items()))
    assert groups(split(ir)) == ["a c", "b"]


@pytest.mark.parametrize(("exports", "expected"), [(False, ["k"]), (True, ["f", "k"])])
def test_exported_functions_are_entry_points_on_request(exports, expected):
    ir = program(kernel("k"), action("f", **EXPORTED), action("helper", linkage=""))
    assert groups(split(ir, "kernel", exports=exports)) == expected


CALLS_F = program(kernel("k", call("f")), "declare spir_func void @f(ptr addrspace(4))")


def test_inputs_are_linked_first():
    (image,) = split([CALLS_F, program(action("f", **EXPORTED), action("unused", linkage=""))])
    assert defined(parse(image).functions) == ["f", "k"]


def test_function_that_no_input_defines_is_warned_of():
    with pytest.warns(offbin.OffbinWarning, match="nothing defines f;"):
        split(CALLS_F)


def test_local_names_of_different_inputs_stay_apart():
    def source(name, value):
        return program(f"@v = internal addrspace(1) global i32 {value}", kernel(name, store("v")))

    images = split([source("a", 11), source("b", 22)], "kernel")
    for name, value in ("a", 11), ("b", 22):
        (variable,) = holding(images, name).global_variables
        assert f"global i32 {value}" in str(variable)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (program(kernel("k")), "multiply defined"),
        (program(kernel("other"), triple="nvptx64-nvidia-cuda"), "is for nvptx64"),
    ],
    ids=["same kernel", "other target"],
)
def test_inputs_that_do_not_link_are_refused(second, cause):
    with pytest.raises(offbin.UsageError, match=cause):
        split([program(kernel("k")), second])


@pytest.mark.parametrize("emit", ["bitcode", "text"])
def test_chain_of_aliases_goes_where_it_is_used(emit):
    ir = program(
        "@near = alias void (ptr addrspace(4)), ptr @far",
        "@far = alias void (ptr addrspace(4)), ptr @f",
        action("f", linkage=""),
        kernel("k", call("near")),
        kernel("other"),
    )
    images = split(ir, "kernel", emit=emit)
    assert defined(holding(images, "k").functions) == ["f", "k"]
    assert str(holding(images, "k")).count(" alias ") == 2
    assert " alias " not in str(holding(images, "other"))


@pytest.mark.parametrize(("linkage", "elsewhere"), [("internal", []), ("", ["a", "b"])])
def test_variables_that_point_at_each_other_stay_together(linkage, elsewhere):
    ir = program(
        f"@a = {linkage} addrspace(1) global ptr addrspace(1) @b",
        f"@b = {linkage} addrspace(1) global ptr addrspace(1) @a",
        kernel("k", store("a")),
        kernel("other"),
    )
    images = split(ir, "kernel")
    assert defined(holding(images, "k").global_variables) == ["a", "b"]
    assert defined(holding(images, "other").global_variables) == elsewhere


@pytest.mark.parametrize(
    ("triple", "convention", "target"),
    [
        ("nvptx64-nvidia-cuda", "ptx_kernel", "nvptx64"),
        ("amdgcn-amd-amdhsa", "amdgpu_kernel", "amdgcn"),
    ],
)
def test_kernels_of_other_vendors_are_entry_points(triple, convention, target):
    body = "define void @f() {\nret void\n}\n" + "".join(
        f"define {convention} void @{name}() {{\ncall void @f()\nret void\n}}\n" for name in "ab"
    )
    images = split(f'target triple = "{triple}"\n{body}'.encode(), "kernel")
    assert sorted(defined(parse(image).functions) for image in images) == [["a", "f"], ["b", "f"]]
    assert {image.target for image in images} == {target}


def test_kernel_that_only_nvvm_annotations_name_is_an_entry_point():
    ir = b"""target triple = "nvptx64-nvidia-cuda"
        define void @k() { ret void }
        !nvvm.annotations = !{!0}
        !0 = !{ptr @k, !"kernel", i32 1}"""
    assert groups(split(ir)) == ["k"]


@pytest.mark.parametrize(
    "entities",
    [
        ["define spir_kernel void @k() !sycl_explicit_simd !{} {\nret void\n}"],
        [kernel("k", call("__esimd_fence")), "declare void @__esimd_fence(ptr addrspace(4))"],
        [kernel("k", call("_Z9__esimd_xv")), "declare void @_Z9__esimd_xv(ptr addrspace(4))"],
    ],
    ids=["kernel", "intrinsic", "mangled"],
)
def test_esimd_is_refused_by_name(entities):
    with pytest.raises(offbin.UnsupportedError, match="lowering of ESIMD"):
        split(program(*entities))


def test_esimd_that_no_kernel_reaches_is_harmless():
    unused = "define spir_func void @f() !sycl_explicit_simd !{} {\nret void\n}"
    assert groups(split(program(kernel("k"), unused))) == ["k"]


@pytest.mark.parametrize("name", ["split/app.bc", "../conditional/needs_fp16.O2.bc"])
@pytest.mark.filterwarnings("ignore:.*nothing defines")
def test_images_do_not_depend_on_the_number_of_jobs(name):
    one, three = (offbin.split(IR / name, "kernel", libraries=[], jobs=jobs) for jobs in (1, 3))
    assert [image.payload.read() for image in one] == [image.payload.read() for image in three]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "file"}, "choose kernel, source"),
        ({"by": "attribute:"}, "choose kernel, source"),
        ({"emit": "ptx"}, "choose bitcode, text"),
        ({"spec_constants": "fast"}, "native or emulation"),
        ({"device": "sm_9"}, "no device profile"),
        ({"ir": []}, "no IR"),
    ],
)
def test_impossible_request_is_refused(options, cause):
    with pytest.raises(offbin.UsageError, match=cause):
        split(**{"ir": TEAMS, **options})


def test_exported_function_behind_an_alias_is_copied_not_imported():
    ir = module_text("""
        @near = alias void (), ptr @f
        define spir_func void @f() "sycl-module-id"="a" { ret void }
        define spir_kernel void @k() { call spir_func void @near()
          ret void }""")
    (kernel,) = offbin.select(offbin.split(ir, "kernel", imports=True), kernel="k")
    assert defined(parse(kernel).functions) == ["f", "k"]


def test_alignment_that_the_spirv_back_end_would_spoil_is_refused(monkeypatch):
    monkeypatch.setattr("offbin.bundler.system.toolchain.find", lambda name: None)
    ir = "define spir_kernel void @k() {{\n  %tile = alloca i32, align {}\n  ret void\n}}"
    (image,) = offbin.split(module_text(ir.format(64)), emit="spirv")
    assert image.code == "spirv"
    with pytest.raises(offbin.UnsupportedError, match="aligned to 128 bytes"):
        offbin.split(module_text(ir.format(128)), emit="spirv")


def test_named_metadata_keeps_an_escaped_name():
    listed = '!caf\\C3\\A9.notes = !{!0}\n!0 = !{!"kept"}\n'
    (image,) = offbin.split(module_text("define spir_kernel void @k() { ret void }\n" + listed))
    assert "!caf\\C3\\A9.notes = !{" in str(parse(image))
